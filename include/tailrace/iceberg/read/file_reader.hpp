#pragma once

// Reads the rows of a file_task by row group. Scans and row-level writes share this.

#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/util/bitmap_ops.h>

#include "tailrace/iceberg/plan/decoded_groups.hpp"
#include "tailrace/iceberg/read/deletes.hpp"

namespace tailrace::iceberg {

/// Physical rows, and which of them belong to the task.
struct marked_batch {
  columnar::batch rows;
  /// The position in the file of the first row.
  std::int64_t first_position = 0;
  /// Has no nulls and no offset. Null if every row is live.
  std::shared_ptr<arrow::BooleanArray> live;

  columnar::batch live_rows() const {
    if (!live) return rows;
    auto const count = live->true_count();
    if (count == 0 || rows->num_columns() == 0) return rows->Slice(0, count);
    arrow::compute::ExecContext context(columnar::buffer_pool());
    return columnar::unwrap(arrow::compute::Filter(rows, live, arrow::compute::FilterOptions(), &context))
        .record_batch();
  }
};

/// A cheap handle that threads may share. Making one reads the file's footer and its position deletes.
class file_reader {
  struct state {
    file_task task;
    stored_file file;
    position_set dead;
    /// Of `task.only_deleted_by`, without those in `dead`.
    position_set wanted;
  };

 public:
  /// The batches of one row group.
  class batches {
   public:
    std::optional<marked_batch> next() {
      std::int64_t rows = 0;
      auto arrays = kept_ ? next_kept(rows) : source_.next(rows);
      if (!arrays) return std::nullopt;
      std::int64_t const first = std::exchange(position_, position_ + rows);
      auto const wanted = static_cast<std::size_t>(columns_->num_fields());
      auto live = mark(std::span(*arrays).subspan(wanted), first, rows);
      arrays->resize(wanted);
      return marked_batch{arrow::RecordBatch::Make(columns_, rows, std::move(*arrays)), first,
                          std::move(live)};
    }

   private:
    friend file_reader;
    using key_arrays = std::span<std::shared_ptr<arrow::Array> const>;

    std::optional<arrow::ArrayVector> next_kept(std::int64_t& rows) {
      if (taken_ == kept_->size()) return std::nullopt;
      rows = (*kept_)[taken_]->num_rows();
      return (*kept_)[taken_++]->columns();
    }

    /// `keys` are the columns of each equality group, those of `only_deleted_by` first.
    std::shared_ptr<arrow::BooleanArray> mark(key_arrays keys, std::int64_t first, std::int64_t rows) const {
      file_task const& task = state_->task;
      if (task.deletes.empty() && !task.only_deleted_by && !task.passed_over) return nullptr;
      auto const buffer = columnar::unwrap(arrow::AllocateEmptyBitmap(rows, columnar::buffer_pool()));
      std::uint8_t* const bits = buffer->mutable_data();
      auto const mark_equal = [&](delete_set const& deletes, bool to) {
        for (auto const& group : deletes.equalities) {
          auto const width = group->field_ids.size();
          detail::mark_equal_rows(state_->file.files(), *group, task.data->sequence_number(),
                                  keys.first(width), bits, to);
          keys = keys.subspan(width);
        }
      };
      if (task.only_deleted_by) {
        detail::mark_positions(state_->wanted, first, rows, bits, true);
        mark_equal(*task.only_deleted_by, true);
      } else {
        arrow::bit_util::SetBitsTo(bits, 0, rows, true);
      }
      detail::mark_positions(state_->dead, first, rows, bits, false);
      if (arrow::internal::CountSetBits(bits, 0, rows) > 0) mark_equal(task.deletes, false);
      if (arrow::internal::CountSetBits(bits, 0, rows) == rows) return nullptr;
      return std::make_shared<arrow::BooleanArray>(rows, buffer);
    }

    std::shared_ptr<state const> state_;
    columnar::schema_ptr columns_;
    std::int64_t position_ = 0;
    stored_file::batches source_;
    /// If set, it stands in for `source_`.
    std::shared_ptr<detail::decoded_groups::batches const> kept_;
    std::size_t taken_ = 0;
  };

  file_reader(table_files const& files, file_task const& task)
      : file_reader(files, task, deleted_positions(files, task.file(), task.deletes)) {}

  /// Nothing, without opening the data file, if positions alone show that the task has no row.
  static std::optional<file_reader> unless_empty(table_files const& files, file_task const& task) {
    auto dead = deleted_positions(files, task.file(), task.deletes);
    if (task.only_deleted_by && task.only_deleted_by->equalities.empty() &&
        deleted_positions(files, task.file(), *task.only_deleted_by).isSubset(dead)) {
      return std::nullopt;
    }
    return file_reader(files, task, std::move(dead));
  }

  file_task const& task() const { return state_->task; }
  /// The rows that position deletes or a vector remove.
  position_set const& dead_positions() const { return state_->dead; }
  int row_group_count() const { return parquet().row_group_count(); }
  std::int64_t first_row(int group) const { return parquet().first_row(group); }
  std::int64_t row_count(int group) const { return parquet().row_count(group); }

  void require_short_positions() const {
    if (std::in_range<std::uint32_t>(parquet().row_count())) return;
    fail<unsupported_error>(
        "{} has more than 2^32 rows, of which some must be left out, so it cannot be read", parquet().name());
  }

  /// What is known of a top-level column, dead rows included.
  columnar::column_facts facts(int group, arrow::Field const& column) const {
    return state_->file.facts(group, column);
  }

  /// The row groups that may hold a live row which passes every test.
  std::vector<int> row_groups(std::span<field_test const> tests = {}) const {
    arrow::FieldVector columns;
    for (field_test const& each : tests) columns.push_back(to_arrow(each.column));
    std::vector<int> wanted;
    for (int group = 0; group < row_group_count(); ++group) {
      auto const passes = [&](field_test const& each, auto const& column) {
        return columnar::may_match(each.test, facts(group, *column));
      };
      if (may_have_rows(group) &&
          std::equal(tests.begin(), tests.end(), columns.begin(), columns.end(), passes))
        wanted.push_back(group);
    }
    return wanted;
  }

  /// `columns` are made by `to_arrow` from top-level fields of the table, `row_id_field()` or
  /// `last_updated_field()`.
  batches read(int group, columnar::schema_ptr columns, detail::decoded_groups* decoded = nullptr) const {
    arrow::FieldVector fields = columns->fields();
    auto const add_keys = [&](delete_set const& deletes) {
      for (auto const& each : deletes.equalities) {
        std::ranges::move(detail::equality_columns(state_->file.files().metadata(), each->field_ids),
                          std::back_inserter(fields));
      }
    };
    if (task().only_deleted_by) add_keys(*task().only_deleted_by);
    add_keys(task().deletes);
    batches made;
    made.state_ = state_;
    made.columns_ = std::move(columns);
    made.position_ = first_row(group);
    if (decoded != nullptr && task().only_deleted_by) made.kept_ = kept(group, fields, *decoded);
    if (!made.kept_) made.source_ = state_->file.read(group, fields);
    return made;
  }

 private:
  file_reader(table_files const& files, file_task const& task, position_set dead) {
    auto wanted = task.only_deleted_by ? deleted_positions(files, task.file(), *task.only_deleted_by) - dead
                                       : position_set();
    if (task.passed_over) dead |= *task.passed_over;
    state_ = std::make_shared<state const>(
        state{task, stored_file(files, task.data), std::move(dead), std::move(wanted)});
    if (!task.deletes.empty() || task.only_deleted_by) require_short_positions();
  }

  columnar::parquet_file const& parquet() const { return state_->file.parquet(); }

  std::shared_ptr<detail::decoded_groups::batches const> kept(int group, arrow::FieldVector const& fields,
                                                              detail::decoded_groups& decoded) const {
    auto const schema = arrow::schema(fields);
    // Top-level ids are not enough: an equality delete reads a struct with only the member that it compares.
    auto const name = fmt::format("{} {} {} {}", group, task().data->sequence_number(), task().file().path,
                                  schema->ToString(/*show_metadata=*/true));
    std::optional<stored_file::batches> source;
    return decoded.find(name, [&]() -> columnar::batch {
      if (!source) source = state_->file.read(group, fields);
      std::int64_t rows = 0;
      auto arrays = source->next(rows);
      return arrays ? arrow::RecordBatch::Make(schema, rows, std::move(*arrays)) : nullptr;
    });
  }

  bool may_have_rows(int group) const {
    auto const within = [&](position_set const& positions) {
      return static_cast<std::int64_t>(roaring::api::roaring_bitmap_range_cardinality(
          &positions.roaring, static_cast<std::uint64_t>(first_row(group)),
          static_cast<std::uint64_t>(first_row(group + 1))));
    };
    auto const& only = task().only_deleted_by;
    if (only && only->equalities.empty()) return within(state_->wanted) > 0;
    return within(state_->dead) < row_count(group);
  }

  std::shared_ptr<state const> state_;
};

}  // namespace tailrace::iceberg
