#pragma once

// A record batch as the log stores it.

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <crc32c/crc32c.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/fluss/format/arrow_records.hpp"
#include "tailrace/fluss/format/row_records.hpp"

namespace tailrace::fluss::detail {

/// Borrows the bytes that it was parsed from.
struct log_batch {
  offset begin = 0;
  /// A batch with no rows still takes one offset.
  offset end = 0;
  timestamp time{};
  std::int64_t rows = 0;
  std::int16_t schema_id = 0;
  bool append_only = false;
  std::uint32_t crc = 0;
  /// What `crc` covers.
  std::string_view covered;
  std::string_view payload;

  bool crc_holds() const { return crc32c::Crc32c(covered.data(), covered.size()) == crc; }
};

/// The size of the batch at the front of `bytes`, unless too few of them are there to tell.
inline std::optional<std::int64_t> batch_size(std::string_view bytes) {
  constexpr std::int64_t prefix = 12;
  if (std::ssize(bytes) < prefix) return std::nullopt;
  std::int64_t const size = prefix + load<std::int32_t>(bytes, 8);
  if (size < 48 || size > max_frame_bytes) fail<data_error>("it claims a size of {} bytes", size);
  return size;
}

/// Removes one batch from the front of `bytes`, unless they end within it.
inline std::optional<log_batch> take_batch(std::string_view& bytes) {
  auto const size = batch_size(bytes);
  if (!size || *size > std::ssize(bytes)) return std::nullopt;
  auto rest = take(bytes, *size);
  log_batch batch{.begin = take<std::int64_t>(rest)};
  take(rest, 4);
  auto const magic = take<std::uint8_t>(rest);
  if (magic > 2) fail<data_error>("its format is {}, where 0 to 2 are known", magic);
  batch.time = from_epoch_millis(take<std::int64_t>(rest));
  if (magic == 2) take(rest, 4);  // The leader's epoch.
  batch.crc = take<std::uint32_t>(rest);
  batch.covered = rest;
  batch.schema_id = take<std::int16_t>(rest);
  batch.append_only = (take<std::uint8_t>(rest) & 1) != 0;
  std::int64_t const offsets = std::int64_t{take<std::int32_t>(rest)} + 1;
  take(rest, 12);  // The writer and its sequence number.
  batch.rows = take<std::int32_t>(rest);
  if (magic > 0) take(rest, take<std::int32_t>(rest));  // Statistics.
  batch.payload = rest;
  if (offsets < 1 || (batch.rows != 0 && batch.rows != offsets) || batch.begin < 0 ||
      batch.begin > std::numeric_limits<offset>::max() - offsets) {
    fail<data_error>("it claims {} rows and {} offsets from {}", batch.rows, offsets, batch.begin);
  }
  batch.end = batch.begin + offsets;
  return batch;
}

/// The positions of the columns that a server was asked for, ascending; empty for all.
using projection = std::vector<std::int64_t>;

/// Gives `wanted` from a walk over the columns that were stored. One that was added later is all null.
template <class Columns>
columnar::batch select_columns(Columns& walk, arrow::Schema const& stored, projection const& sent,
                               columnar::schema_ptr const& wanted, std::int64_t rows) {
  arrow::ArrayDataVector columns(wanted->num_fields());
  auto missing = columns.size();
  for (int i = 0; i < stored.num_fields() && missing > 0; ++i) {
    auto const& field = *stored.field(i);
    int const place = wanted->GetFieldIndex(field.name());
    if (!sent.empty() && !std::ranges::binary_search(sent, i)) {
      if (place >= 0) fail<usage_error>("column '{}' was not among those pushed down", field.name());
    } else if (place < 0) {
      walk.skip(*field.type());
    } else {
      columns[place] = walk.next(field.type());
      --missing;
    }
  }
  allowance padding;
  for (int i = 0; i < wanted->num_fields(); ++i) {
    auto const& field = *wanted->field(i);
    if (!columns[i]) {
      padding.spend(rows * std::max(field.type()->byte_width(), 4));
      columns[i] = columnar::unwrap(arrow::MakeArrayOfNull(field.type(), rows))->data();
    }
    if (!field.nullable() && columns[i]->GetNullCount() > 0) {
      fail<data_error>("column '{}' is NOT NULL but holds a null", field.name());
    }
  }
  return arrow::RecordBatch::Make(wanted, rows, std::move(columns));
}

inline columnar::batch decode_rows(record_format format, row_schema const& stored,
                                   std::vector<row_cursor> rows, columnar::schema_ptr const& wanted) {
  allowance memory;
  auto const count = std::ssize(rows);
  row_columns walk(format, stored.types, std::move(rows), memory);
  return select_columns(walk, *stored.arrow, {}, wanted, count);
}

/// Sets the kinds from Fluss's change types: append, +I, -U, +U and -D.
inline void set_kinds(columnar::change_batch& changes, std::string_view types) {
  static_assert(change_kind::insert == change_kind{0} && change_kind::update_before == change_kind{1} &&
                change_kind::update_after == change_kind{2} && change_kind::remove == change_kind{3});
  std::uint8_t highest = 0;
  for (char const type : types) highest = std::max(highest, static_cast<std::uint8_t>(type));
  if (highest > 4) fail<data_error>("it holds the unknown change type {}", highest);
  if (highest <= 1) return;
  changes.kinds = columnar::unwrap(arrow::AllocateBuffer(std::ssize(types)));
  std::ranges::transform(types, changes.kinds->mutable_data(),
                         [](char type) { return static_cast<std::uint8_t>(type == 0 ? 0 : type - 1); });
}

/// The rows [first, first + count) of a batch that has them. Throws data_error if it is corrupt.
inline columnar::change_batch decode_batch(log_batch const& batch, record_format format,
                                           row_schema const& stored, projection const& sent,
                                           columnar::schema_ptr const& wanted, std::int64_t first,
                                           std::int64_t count) {
  columnar::change_batch changes;
  auto rest = batch.payload;
  if (format == record_format::arrow) {
    if (!batch.append_only) set_kinds(changes, piece(take(rest, batch.rows), first, count));
    arrow_columns walk(rest, batch.rows);
    changes.rows = select_columns(walk, *stored.arrow, sent, wanted, batch.rows);
    if (count != batch.rows) changes.rows = changes.rows->Slice(first, count);
    return changes;
  }
  std::string types;
  std::vector<row_cursor> rows;
  for (std::int64_t i = 0; i < first + count; ++i) {
    auto record = take(rest, take<std::int32_t>(rest));
    auto const type = take<char>(record);
    if (i < first) continue;
    types.push_back(type);
    rows.emplace_back(format, stored.types, record);
  }
  set_kinds(changes, types);
  changes.rows = decode_rows(format, stored, std::move(rows), wanted);
  return changes;
}

}  // namespace tailrace::fluss::detail
