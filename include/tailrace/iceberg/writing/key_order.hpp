#pragma once

// Iceberg does not enforce keys, so of two live rows with one key the newer counts. A compaction moves rows
// past the files of other partitions. Ages do not tell how another writer ordered a commit's partitions, and
// format 1 has none, so this finds the files that must stay where they are for a known key.

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "tailrace/iceberg/read/file_reader.hpp"
#include "tailrace/iceberg/writing/context.hpp"

namespace tailrace::iceberg::detail::writing {

/// Calls `use(keys)` for each batch of a file's live rows.
template <class Use>
void read_keys(context const& write, file_task const& task, columnar::schema_ptr const& key, Use use) {
  file_reader const reader(write.files, task);
  for (int const group : reader.row_groups()) {
    for (auto batches = reader.read(group, key); auto const marked = batches.next();) {
      write.check_stop();
      use(columnar::encoded_keys(*keep(marked->rows, marked->live)));
    }
  }
}

/// Into how many shares so many keys must be divided, for each to fit a quarter of the budget.
inline std::uint64_t key_shares(context const& write, std::int64_t rows, std::int64_t bytes_each) {
  return static_cast<std::uint64_t>(
      (rows / std::max(write.chosen.memory_budget / 4 / bytes_each, batch_rows)) + 1);
}

/// For each of `tasks`, which are oldest first, whether another partition has the next row of one of its
/// keys. Compares hashes, so it may see a twin too many, but never too few. Keys that do not fit the budget
/// at once are read several times, a share at a time.
inline std::vector<bool> find_newer_twins(context const& write, std::span<file_task const> tasks,
                                          columnar::schema_ptr const& key) {
  using sighting = std::pair<std::uint64_t, std::size_t>;
  std::map<std::vector<value>, std::size_t, values_less> numbers;
  std::vector<std::size_t> partitions;
  std::int64_t rows = 0;
  for (auto const& each : tasks) {
    partitions.push_back(numbers.emplace(partition_key(each.file()), numbers.size()).first->second);
    rows += each.file().record_count;
  }
  auto const shares = key_shares(write, rows, sizeof(sighting));
  std::vector<bool> twins(tasks.size());
  for (std::uint64_t share = 0; share < shares; ++share) {
    std::vector<sighting> seen;
    std::mutex mutex;
    auto const look_at = [&](std::size_t file) {
      read_keys(write, tasks[file], key, [&](columnar::encoded_keys const& keys) {
        std::scoped_lock const lock(mutex);
        for (std::size_t row = 0; row < keys.size(); ++row) {
          if (keys.share(row, shares) == share) seen.emplace_back(keys.hash(row), file);
        }
      });
    };
    columnar::parallel_for(tasks.size(), look_at, write.threads());
    std::ranges::sort(seen);
    // Keeping each row behind the next one with its key keeps them all in order.
    for (std::size_t i = 1; i < seen.size(); ++i) {
      auto const older = seen[i - 1].second;
      auto const newer = seen[i].second;
      if (seen[i - 1].first == seen[i].first && partitions[older] != partitions[newer]) twins[older] = true;
    }
  }
  return twins;
}

}  // namespace tailrace::iceberg::detail::writing
