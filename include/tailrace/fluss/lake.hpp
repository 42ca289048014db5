#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tailrace/fluss/commit.hpp"
#include "tailrace/fluss/pruning.hpp"

namespace tailrace::fluss::detail {

/// A partition that Fluss has dropped lives on in a table's lake, so a full read without it would be short.
class lake_guard {
 public:
  void forget() {
    std::scoped_lock const lock(mutex_);
    lake_only_.reset();
  }

  /// Asks once after each `forget`.
  void require_all_partitions(table_client& table, std::span<columnar::comparison const> filter) {
    auto const descriptor = table.descriptor();
    if (!descriptor->lake_enabled() || descriptor->partition_key.empty()) return;
    std::scoped_lock const lock(mutex_);
    if (!lake_only_) lake_only_ = lake_only_partitions(table);
    for (auto const& name : *lake_only_) {
      if (name.empty()) refuse_lake(table, "a dropped partition is");
      if (partition_may_match(*descriptor, name, filter))
        refuse_lake(table, fmt::format("partition {} is", name));
    }
  }

 private:
  /// A name is empty where the server does not give it.
  static std::set<std::string> lake_only_partitions(table_client& table) {
    auto const snapshot = table.servers().ask(api::lake_snapshot, message_writer().nested(1, table.path()),
                                              table.name(), error_code::no_lake_snapshot);
    std::set<std::string> names;
    if (!snapshot.outcome.ok()) return names;
    std::set<partition_id> live;
    for (auto const& shard : table.buckets()) live.insert(shard.partition);
    for (auto const& entry : snapshot.fields.repeated(3)) {
      if (!live.contains(entry.find_number(1)) && entry.find_number(3).value_or(0) > 0) {
        names.emplace(entry.find_text(4).value_or(""));
      }
    }
    return names;
  }

  std::mutex mutex_;
  std::optional<std::set<std::string>> lake_only_;
};

}  // namespace tailrace::fluss::detail
