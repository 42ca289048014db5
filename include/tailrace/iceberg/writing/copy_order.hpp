#pragma once

// A rewrite must not make the rows that it only copies newer than other rows with their key. So a copy takes
// the place of its original: the same partition, data sequence number and position in the manifests.

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/iceberg/writing/find_edits.hpp"

namespace tailrace::iceberg::detail::writing {

/// False if an equality delete that spared a file's rows could reach their copies, had those the old number,
/// since the copies lack a dropped column that it compares.
inline bool copies_may_keep_place(context const& write) {
  auto const& table = write.metadata();
  auto const is_dropped = [&](std::int32_t id) {
    return find_field(table.current_schema().fields, id) == nullptr;
  };
  return table.schemas.size() == 1 ||
         std::ranges::none_of(all_deletes(write.files, *write.head()), [&](removed_file const& each) {
           return std::ranges::any_of(each.file.equality_ids, is_dropped);
         });
}

/// Copies that cannot keep their place keep their age, which orders commits but not the files of one. So this
/// adds to `touched` the later files of the same commits, to be copied too. Oldest first.
inline std::vector<file_edits> with_rest_of_commits(context const& write,
                                                    std::span<file_edits const> touched) {
  std::map<std::string_view, file_edits const*> edits;
  for (auto const& each : touched) edits.emplace(each.task.file().path, &each);
  std::vector<file_edits> all;
  std::int64_t newest_moved = -1;
  for (auto const& task : live_files(write.files, *write.head())) {
    if (auto const found = edits.find(task.file().path); found != edits.end()) {
      all.push_back(*found->second);
      if (all.back().emptied) continue;
    } else if (oldest_row(*task.data) <= newest_moved) {
      file_reader const reader(write.files, task);
      all.push_back({task, reader, std::vector<group_edits>(reader.row_group_count())});
    } else {
      continue;
    }
    newest_moved = task.data->sequence_number();
  }
  return all;
}

/// Tells whether copies of two files may share one. The manifests are read when that is first in doubt.
class neighbours {
 public:
  explicit neighbours(context const& write) : write_(write) {}

  bool may_join(tracked_file const& first, tracked_file const& second) {
    if (first.sequence_number() != second.sequence_number() || !same_partition(first.file(), second.file())) {
      return false;
    }
    if (places_.empty()) {
      planner const plan(write_.files, file_filter());
      for (std::size_t place = 0; auto const& each : plan.live(*write_.head()))
        places_.emplace(each.file().path, place++);
    }
    return places_.at(first.file().path) + 1 == places_.at(second.file().path);
  }

 private:
  context const& write_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace tailrace::iceberg::detail::writing
