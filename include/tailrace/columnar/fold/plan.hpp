#pragma once

// What a read does to rows on their way into a fold, and on their way out.

#include <array>

#include "tailrace/columnar/filter.hpp"
#include "tailrace/columnar/fold/tape.hpp"
#include "tailrace/columnar/keys/encoded_keys.hpp"
#include "tailrace/log/fold_rules.hpp"

namespace tailrace::columnar::detail::fold {

inline data_ptr change_types(block const& changes) {
  std::array<std::array<char, 16>, 4> names{};
  std::array<std::int32_t, 4> lengths{};
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    auto const name = format_as(static_cast<change_kind>(kind));
    std::ranges::copy(name, names[kind].begin());
    lengths[kind] = static_cast<std::int32_t>(name.size());
  }
  auto const kind_at = [kinds = changes.kinds ? changes.kinds->data() : nullptr,
                        kind = static_cast<std::size_t>(changes.kind)](std::size_t row) -> std::size_t {
    return kinds != nullptr ? kinds[row] % 4 : kind;
  };
  return make_strings(
      arrow::utf8(), changes.size(), [&](std::size_t row) { return lengths[kind_at(row)]; },
      [&](std::size_t row, std::uint8_t* out) { std::memcpy(out, &names[kind_at(row)], sizeof names[0]); });
}

inline data_ptr commit_times(block const& changes, std::shared_ptr<arrow::DataType> type) {
  auto times = changes.times;
  if (!times) {
    times = allocate(8 * changes.size());
    std::fill_n(times->mutable_data_as<std::int64_t>(), changes.size(), epoch_millis(changes.time));
  }
  return arrow::ArrayData::Make(std::move(type), changes.rows->num_rows(), {nullptr, std::move(times)}, 0);
}

/// Immutable, and shared by all threads of a read.
struct read_plan {
  reading as = reading::rows;
  table_info info;
  limits room;
  key_share share;

  schema_ptr all;
  /// Null if there is no key.
  schema_ptr key;
  /// What the result shows of the source's columns, in its order, and the result's own schema.
  schema_ptr shown;
  schema_ptr output;
  /// What `finish` needs, and what `sift` does.
  schema_ptr needed;
  schema_ptr sifted;

  /// The conditions that may go before a fold, and the others.
  std::optional<bound_filter> early;
  std::optional<bound_filter> late;
  std::vector<comparison> pruning;

  /// Whether whole rows may have to be compared.
  bool may_cancel() const { return !info.append_only && !(info.enforces_key && key); }

  /// Whether commits can be kept and read again. The others hold what was fetched.
  bool is_replayable() const { return !info.offsets_count_rows; }

  /// Unset where every row of a state counts.
  std::optional<keyed_state> keyed() const {
    if (!key || as == reading::changes) return std::nullopt;
    return keyed_state{key, room.budget, room.stop};
  }

  /// The columns that enter a fold.
  schema_ptr folded() const { return may_cancel() ? all : key ? united(all, needed, key) : needed; }

  /// Appends `columns` of the rows that are in the share and pass the early filter.
  void sift(block const& changes, schema_ptr const& columns, std::vector<block>& to) const {
    if (!early && share.count == 1) return to.push_back(project(changes, columns));
    auto const passes = early ? early->mask(*changes.rows) : nullptr;
    row_list rows = rows_where(changes.size(), [&](auto row) { return !passes || passes->Value(row); });
    if (share.count > 1 && !rows.empty()) {
      encoded_keys const keys(*project(changes, key ? key : all).rows);
      keep_if(rows, [&](auto row) { return std::cmp_equal(keys.share(row, share.count), share.index); });
    }
    append_rows(to, project(changes, columns), rows);
  }

  /// Appends the result's rows for changes that are final. No update may be cut in two.
  void finish(std::vector<block> blocks, std::vector<batch>& to) const {
    join_small(blocks);
    std::vector<block> left;
    for (block& next : blocks) apply_late_filter(std::move(next), left);
    for (block const& next : left) {
      auto columns = next.rows->column_data();
      if (as != reading::rows) {
        columns.push_back(change_types(next));
        columns.push_back(commit_times(next, output->fields().back()->type()));
      }
      to.push_back(arrow::RecordBatch::Make(output, next.rows->num_rows(), std::move(columns)));
    }
  }

 private:
  void apply_late_filter(block changes, std::vector<block>& to) const {
    auto const mask = late ? late->mask(*changes.rows) : nullptr;
    auto const passes = [&](std::size_t row) { return !mask || mask->Value(static_cast<std::int64_t>(row)); };
    changes = project(changes, shown);
    std::size_t const size = changes.size();
    if (as == reading::rows) {
      if (!mask && !changes.kinds) {
        if (is_addition(changes.kind)) to.push_back(std::move(changes));
        return;
      }
      return append_rows(to, changes, rows_where(size, [&](auto row) {
                           return passes(row) && is_addition(changes.kind_at(row));
                         }));
    }
    if (as == reading::net) {
      if (mask || changes.kinds) {
        changes.set_kinds([&](auto row) { return fold_rules::net_kind(changes.kind_at(row), passes(row)); });
      }
      changes.kind = fold_rules::unpaired(changes.kind);
    }
    if (as == reading::net || !mask) return to.push_back(std::move(changes));
    changes.set_kinds([&](std::size_t row) {
      auto const kind = changes.kind_at(row);
      bool const is_first = kind == change_kind::update_before;
      std::size_t const partner = is_first ? row + 1 : row - 1;
      bool const is_paired =
          kind == fold_rules::paired(kind) && partner < size &&
          changes.kind_at(partner) == (is_first ? change_kind::update_after : change_kind::update_before);
      return fold_rules::filtered(kind, true, !is_paired || passes(partner)).value_or(kind);
    });
    append_rows(to, changes, rows_where(size, passes));
  }
};

using plan_ptr = std::shared_ptr<read_plan const>;

/// Appends some of a result's batches, and returns whether more may follow.
using producer = std::function<bool(std::vector<batch>&)>;

}  // namespace tailrace::columnar::detail::fold
