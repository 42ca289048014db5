#pragma once

// The first pass of an update, delete or merge: which rows go, read from as few columns as will tell.

#include <optional>
#include <vector>

#include "tailrace/iceberg/read/file_reader.hpp"
#include "tailrace/iceberg/writing/context.hpp"
#include "tailrace/iceberg/writing/matcher.hpp"

namespace tailrace::iceberg::detail::writing {

/// A data file that loses at least one row.
struct file_edits {
  file_task task;
  /// Unset if the file is dropped unread.
  std::optional<file_reader> reader;
  /// One for each row group.
  std::vector<group_edits> groups;
  /// No live row is left in it.
  bool emptied = false;
};

inline live_rows only_live(marked_batch const& marked) {
  live_rows found{marked.rows, static_cast<std::uint32_t>(marked.first_position), {}};
  if (!marked.live) return found;
  found.rows = keep(marked.rows, marked.live);
  found.places.reserve(found.rows->num_rows());
  arrow::internal::VisitSetBitRunsVoid(marked.live->values()->data(), 0, marked.live->length(),
                                       [&](std::int64_t first, std::int64_t length) {
                                         for (auto row = first; row < first + length; ++row)
                                           found.places.push_back(static_cast<std::uint32_t>(row));
                                       });
  return found;
}

class edit_finder {
 public:
  edit_finder(context const& write, matcher& rules) : write_(write), rules_(rules) {
    arrow::FieldVector fields = write.columns->fields();
    if (write.has_lineage()) fields.push_back(to_arrow(row_id_field()));
    std::erase_if(fields, [&](auto const& each) { return !rules.reads(each->name()); });
    columns_ = arrow::schema(std::move(fields));
  }

  /// Oldest file first. `filter` holds for every row that matters.
  std::vector<file_edits> find(std::span<columnar::comparison const> filter) const {
    if (write_.head() == nullptr) return {};
    auto tasks = live_files(write_.files, *write_.head(), filter);
    std::erase_if(tasks,
                  [&](file_task const& each) { return !rules_.may_match(file_facts{this, &each.file()}); });
    auto const threads = write_.threads();
    std::vector<std::optional<file_edits>> found(tasks.size());
    columnar::parallel_for(
        tasks.size(),
        [&](std::size_t i) { found[i] = examine(tasks[i], tasks.size() < 4 * threads ? threads : 1); },
        write_.factory.local() ? threads
                               : std::clamp<std::size_t>(write_.chosen.memory_budget >> 26, 1, 4 * threads));
    std::vector<file_edits> touched;
    for (auto& each : found) {
      if (each) touched.push_back(*std::move(each));
    }
    return touched;
  }

 private:
  struct file_facts {
    columnar::column_facts operator()(std::string const& name) const {
      return facts_of(*file, *find_field(finder->write_.metadata().current_schema().fields, name));
    }

    edit_finder const* finder;
    data_file const* file;
  };

  std::optional<file_edits> examine(file_task const& task, std::size_t threads) const {
    write_.check_stop();
    if (task.deletes.equalities.empty() && rules_.deletes_all(file_facts{this, &task.file()})) {
      auto const dead = deleted_positions(write_.files, task.file(), task.deletes).cardinality();
      auto const live = task.file().record_count - static_cast<std::int64_t>(dead);
      if (live <= 0) return std::nullopt;
      rules_.count_unread(live);
      return file_edits{.task = task, .emptied = true};
    }
    file_reader const reader(write_.files, task);
    if (!std::in_range<std::uint32_t>(reader.first_row(reader.row_group_count()))) {
      fail<unsupported_error>("{} has 2^32 rows or more, so its rows cannot be changed", task.file().path);
    }
    auto groups = reader.row_groups();
    auto const skipped = std::erase_if(groups, [&](int group) {
      return !rules_.may_match([&](std::string const& name) {
        return reader.facts(group, *write_.columns->GetFieldByName(name));
      });
    });
    file_edits edits{task, reader, std::vector<group_edits>(reader.row_group_count())};
    columnar::parallel_for(
        groups.size(),
        [&](std::size_t i) {
          for (auto batches = reader.read(groups[i], columns_); auto const marked = batches.next();) {
            write_.check_stop();
            rules_.match(only_live(*marked), edits.groups[groups[i]]);
          }
          edits.groups[groups[i]].removed.runOptimize();
        },
        threads);
    if (std::ranges::all_of(edits.groups, [](group_edits const& each) { return each.removed.isEmpty(); }))
      return std::nullopt;
    edits.emptied = skipped == 0 && std::ranges::all_of(edits.groups, [](group_edits const& each) {
                      return std::cmp_equal(each.removed.cardinality(), each.live);
                    });
    return edits;
  }

  context const& write_;
  matcher& rules_;
  columnar::schema_ptr columns_;
};

}  // namespace tailrace::iceberg::detail::writing
