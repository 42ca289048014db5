#pragma once

// What a backend of Arrow batches adds to the concepts of log/source.hpp.

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "tailrace/log/change.hpp"
#include "tailrace/scan/range_reader.hpp"

namespace tailrace::columnar {

using batch = std::shared_ptr<arrow::RecordBatch>;
using schema_ptr = std::shared_ptr<arrow::Schema>;

struct change_batch {
  batch rows;
  /// The kind of every row, unless `kinds` is set.
  change_kind kind = change_kind::insert;
  /// One change_kind, as a byte, for each row.
  std::shared_ptr<arrow::Buffer> kinds;
};

enum class comparator : std::uint8_t { eq, ne, lt, le, gt, ge, in, is_null, not_null };

/// A test of one top-level column. `values` are not null and have the column's type: one for a comparison,
/// any number for `in`, none for the null tests.
struct comparison {
  std::string column;
  comparator op = comparator::eq;
  std::vector<std::shared_ptr<arrow::Scalar>> values;
};

/// Says that only the newest row of each key is wanted from a state, and of a key's rows the fold takes the
/// last. A backend whose parts are not quite in order of age must leave out the rows that would wrongly win.
struct keyed_state {
  schema_ptr key;
  std::int64_t memory_budget = 0;
  std::stop_token stop;
};

/// What a backend may use to read less. The reader filters again, so a backend may ignore any of it.
struct pushdown {
  /// No later read asks for a column outside these.
  schema_ptr columns;
  /// A row that fails any of these is not wanted. Shards, parts and slices with no wanted row may be left
  /// out.
  std::vector<comparison> filter;
  /// The memory in which the source may keep what it would otherwise read again.
  std::int64_t cache_bytes = 0;
  std::optional<keyed_state> keyed;
};

/// The unit of parallel work, such as a row group. `read(columns)` gives a reader of change_batch whose rows
/// have exactly that schema: some top-level fields of the source's, or none. It may be called again, on any
/// thread, and gives the same rows in the same order whatever the columns.
template <class S>
concept slice = std::copy_constructible<S> && requires(S const& s, schema_ptr const& columns) {
  { s.read(columns).next() } -> std::same_as<std::optional<change_batch>>;
};

/// `slices()` may open the file, and gives its slices in order.
template <class P>
concept batch_part = part<P> && requires(P const& p) {
  { p.slices() } -> std::ranges::random_access_range;
  requires slice<std::ranges::range_value_t<decltype(p.slices())>>;
};

/// `schema()` and `key()` are as of the last `heads()`; the key is empty if the table has none.
/// `narrow(pushdown)` gives a copy that may read less, and whose part numbers hold only for that filter.
/// Such a source also has `query()`, which gives `columnar::query(schema(), key())`.
template <class S>
concept batch_source = source<S> && batch_part<part_t<S>> && requires(S const& s, pushdown const& hints) {
  { s.schema() } -> std::convertible_to<schema_ptr>;
  { s.key() } -> std::convertible_to<std::vector<std::string>>;
  { s.narrow(hints) } -> std::same_as<S>;
};

}  // namespace tailrace::columnar
