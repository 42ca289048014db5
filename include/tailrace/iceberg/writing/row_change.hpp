#pragma once

// The second pass of an update, delete or merge: from the rows that change to the files that a commit swaps.

#include <optional>
#include <vector>

#include "tailrace/iceberg/writing/copy_order.hpp"
#include "tailrace/iceberg/writing/delete_writer.hpp"
#include "tailrace/iceberg/writing/find_edits.hpp"
#include "tailrace/iceberg/writing/rewrite.hpp"
#include "tailrace/iceberg/writing/updated_rows.hpp"

namespace tailrace::iceberg::detail::writing {

/// Removes the deletes that point into this data file alone.
inline void remove_own_deletes(table_change& change, file_task const& of) {
  for (auto const& each : of.deletes.positions) {
    if (referenced_path(each->file())) change.removed.push_back(removal_of(*each));
  }
}

enum class copied_rows : std::uint8_t {
  keep_place,
  /// As `keep_place`, but a small table that is rewritten whole has nothing left to stay older than, and
  /// becomes one file. That holds only if no other commit comes first, so committing may throw
  /// overtaken_error.
  keep_order,
  /// For a table whose commits have no order within them. Copies and new rows then share their files.
  join_new,
};

/// One attempt, for one thread.
class row_change {
 public:
  /// `operation` names the table's properties that apply: update, delete or merge. `source` may be null.
  row_change(context& write, std::string_view operation, std::vector<bound_clause> const& clauses,
             merge_source const* source)
      : write_(write),
        mode_(write.mode(operation)),
        rules_(clauses, source, write.has_lineage()),
        change_(write.change_after_reading(operation, rules_.filter(write.metadata().current_schema()))),
        touched_(edit_finder(write, rules_).find(*change_.conflict_filter)) {}

  matcher const& rules() const { return rules_; }

  /// Writes the files. The change lacks only its summary.
  table_change write(copied_rows copies = copied_rows::keep_place) {
    bool const copies_any =
        mode_ == write_mode::copy_on_write && !std::ranges::all_of(touched_, &file_edits::emptied);
    bool const minds_order =
        copies_any && (copies != copied_rows::join_new || write_.metadata().format_version == 1);
    change_.must_come_next = minds_order && copies == copied_rows::keep_order && fits_one_file();
    keeps_place_ = minds_order && !change_.must_come_next && copies_may_keep_place(write_);
    bool const moves_copies = copies_any && !keeps_place_ && !change_.must_come_next;
    if (moves_copies && minds_order) {
      touched_ = with_rest_of_commits(write_, touched_);
    } else if (!minds_order) {
      // Files of one partition are rewritten together.
      std::ranges::stable_sort(touched_, values_less{},
                               [](file_edits const& each) { return partition_key(each.task.file()); });
    }
    bool const needs_ages =
        moves_copies || (copies_any && std::ranges::any_of(touched_, holds_older_rows, &file_edits::task));
    rewriter_.emplace(write_, &rules_,
                      touched_.empty() ? row_history() : row_history(write_.metadata(), needs_ages));
    for (auto const& each : touched_) plan(each);
    plan_source();
    std::vector<data_file> deletes;
    auto const write_deletes = write_.has_lineage() ? write_deletion_vectors : write_position_files;
    columnar::parallel_for(deletes_.empty() ? 1 : 2, [&](std::size_t half) {
      if (half == 0) return write_rows();
      deletes = write_deletes(write_.factory, deletes_);
    });
    add_files(change_, std::move(deletes));
    return std::move(change_);
  }

  /// Once written.
  merge_summary summary() const {
    auto counts = rules_.summary();
    counts.copied = rewriter_->copied();
    return counts;
  }

 private:
  /// Small files are joined up to this size, and larger ones stay apart, so that the next change of a few
  /// rows has no more to rewrite than this one.
  static constexpr std::int64_t job_rows = 4 * batch_rows;

  struct job {
    std::vector<group_work> groups;
    std::vector<std::size_t> source_chunks;
    /// If set, the groups are of neighbouring files up to this one, whose place their copies take.
    tracked_file const* original = nullptr;
  };

  bool fits_one_file() const {
    std::int64_t rows = 0;
    for (auto const& each : touched_) rows += each.task.file().record_count;
    auto const& spec = write_.metadata().default_spec();
    auto const is_of_the_one_partition = [&](file_edits const& each) {
      return spec.unpartitioned() && each.task.file().spec_id == spec.id;
    };
    // The summary spares most writes a look at the manifests.
    return rows <= job_rows && std::ranges::all_of(touched_, is_of_the_one_partition) &&
           summary_count(*write_.head(), "total-data-files") == std::ssize(touched_) &&
           live_files(write_.files, *write_.head()).size() == touched_.size();
  }

  bool fits_last_job(tracked_file const* original) {
    if (change_.must_come_next) return !jobs_.empty();
    if (jobs_.empty() || sizes_.back() >= job_rows) return false;
    tracked_file const* const last = jobs_.back().original;
    if (last == nullptr || original == nullptr) return last == original;
    return neighbours_.may_join(*last, *original);
  }

  void plan(file_edits const& file) {
    bool const replaced = mode_ == write_mode::copy_on_write || file.emptied;
    if (replaced) {
      change_.removed.push_back(removal_of(*file.task.data));
      remove_own_deletes(change_, file.task);
    } else {
      plan_deletes(file);
    }
    bool const copies = replaced && !file.emptied;
    tracked_file const* const original = copies && keeps_place_ ? file.task.data.get() : nullptr;
    bool opened = false;
    for (int group = 0; std::cmp_less(group, file.groups.size()); ++group) {
      auto const& edits = file.groups[group];
      if (!copies && edits.replacements.empty()) continue;
      if (!std::exchange(opened, true) && !fits_last_job(original)) open_job();
      jobs_.back().original = original;
      jobs_.back().groups.push_back({&*file.reader, group, &edits, copies});
      // Reading a row that is not written costs a fraction of writing one.
      sizes_.back() +=
          copies ? file.reader->row_count(group)
                 : std::max<std::int64_t>(file.reader->row_count(group) / 8, edits.removed.cardinality());
    }
  }

  void plan_deletes(file_edits const& file) {
    auto& positions = deletes_.emplace_back(file_deletes{&file.task.file(), {}}).positions;
    for (auto const& group : file.groups) positions |= group.removed;
    change_.referenced.push_back(file.task.file());
    if (!write_.has_lineage()) return;
    positions |= file.reader->dead_positions();
    remove_own_deletes(change_, file.task);
  }

  void plan_source() {
    if (!rules_.has_source_rows()) return;
    auto const& source = *rules_.source();
    std::int64_t total = 0;
    for (std::size_t chunk = 0; chunk < source.store().size(); ++chunk)
      total += std::ssize(source.key_numbers(chunk));
    // Each job of a partitioned table would make a file in every partition.
    auto const shares =
        write_.metadata().default_spec().unpartitioned() ? static_cast<std::int64_t>(write_.threads()) : 1;
    for (std::size_t chunk = 0; chunk < source.store().size(); ++chunk) {
      if (chunk == 0 || sizes_.back() >= std::max(job_rows, total / shares)) open_job();
      jobs_.back().source_chunks.push_back(chunk);
      sizes_.back() += std::ssize(source.key_numbers(chunk));
    }
  }

  void open_job() {
    jobs_.emplace_back();
    sizes_.push_back(0);
  }

  /// Whether the rows that a job updates must come after those that it copies.
  bool holds_back_updates(std::size_t number) const {
    return jobs_[number].original != nullptr || (change_.must_come_next && number == 0);
  }

  void write_rows() {
    if (jobs_.empty()) return;
    row_history const& history = rewriter_->history();
    data_layout const layout(write_.metadata(), history);
    updated_rows fresh(write_, layout, sizes_);
    auto written =
        write_.write_jobs(layout, sizes_, [&](std::size_t i, data_writer& out, std::size_t threads) {
          if (jobs_[i].original != nullptr) out.stand_in_for(*jobs_[i].original);
          if (holds_back_updates(i)) {
            rewriter_->run(jobs_[i].groups, out, threads,
                           [&](columnar::batch const& rows) { fresh.write(i, rows, threads); });
            return fresh.end(i, change_.must_come_next ? &out : nullptr);
          }
          rewriter_->run(jobs_[i].groups, out, threads);
          for (auto const chunk : jobs_[i].source_chunks) {
            write_.check_stop();
            rules_.source_rows(chunk,
                               [&](columnar::batch const& rows, std::span<std::int64_t const> row_ids) {
                                 out.write(history.begin(rows, row_ids));
                               });
          }
        });
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      if (holds_back_updates(i)) {
        add_files(change_, std::move(written[i]), jobs_[i].original);
      } else {
        fresh.add(i, std::move(written[i]));
      }
    }
    std::move(fresh).finish(change_);
  }

  context& write_;
  write_mode mode_;
  matcher rules_;
  table_change change_;
  std::optional<rewriter> rewriter_;
  neighbours neighbours_{write_};
  std::vector<file_edits> touched_;
  bool keeps_place_ = false;
  std::vector<job> jobs_;
  std::vector<std::int64_t> sizes_;
  std::vector<file_deletes> deletes_;
};

}  // namespace tailrace::iceberg::detail::writing
