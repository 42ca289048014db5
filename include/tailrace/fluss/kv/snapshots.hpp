#pragma once

// Which KV snapshots the cluster has, and which of them gives a bucket's state at an offset.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tailrace/fluss/kv/snapshot_files.hpp"
#include "tailrace/fluss/log/positions.hpp"

namespace tailrace::fluss::detail {

/// The default is the empty state before the first change.
struct kv_snapshot {
  std::optional<std::int64_t> id;
  /// It holds the changes before this offset.
  offset at = origin;
  std::vector<snapshot_file> files;
};

/// Without their files. One request serves a partition.
inline std::vector<kv_snapshot> newest_snapshots(table_client& table, std::span<bucket const> shards) {
  std::map<partition_id, std::map<std::int64_t, kv_snapshot>> known;
  std::vector<kv_snapshot> found;
  for (auto const& shard : shards) {
    auto const [partition, is_new] = known.try_emplace(shard.partition);
    if (is_new) {
      auto request = message_writer().nested(1, table.path());
      if (shard.partition) request.text(2, shard.partition_name);
      auto const answer =
          table.servers().ask(api::latest_kv_snapshots, request, table.name(), error_code::no_partition);
      // The request goes by name, so it may be answered for a successor of the table or the partition.
      if (answer.outcome.ok() && answer.fields.number(1) == table.descriptor()->id &&
          answer.fields.find_number(2) == shard.partition) {
        for (auto const& entry : answer.fields.repeated(3)) {
          if (entry.find_number(2))
            partition->second[entry.number(1)] = {entry.number(2), entry.number(3), {}};
        }
      }
    }
    found.push_back(partition->second[shard.number]);
  }
  return found;
}

/// Nothing if the cluster has retired it.
inline std::optional<kv_snapshot> describe_snapshot(table_client& table, bucket const& shard,
                                                    std::int64_t id) {
  message_writer request;
  request.number(1, table.descriptor()->id).number(2, shard.partition).number(3, shard.number).number(4, id);
  auto const answer =
      table.servers().ask(api::kv_snapshot_metadata, request, table.name(), error_code::no_kv_snapshot);
  if (!answer.outcome.ok()) return std::nullopt;
  kv_snapshot snapshot{id, answer.fields.number(1), {}};
  for (auto const& file : answer.fields.repeated(2)) {
    snapshot.files.push_back({std::string(file.text(1)), std::string(file.text(2))});
  }
  return snapshot;
}

/// Those before `newest`, newest first. No call lists them, but their ids rise by one for each try at a
/// snapshot.
inline std::vector<kv_snapshot> older_snapshots(table_client& table, bucket const& shard,
                                                kv_snapshot const& newest) {
  constexpr int most_failed_tries = 4;
  std::vector<kv_snapshot> found;
  int misses = 0;
  for (auto id = newest.id.value_or(0) - 1; id >= 0 && misses < most_failed_tries; --id) {
    auto snapshot = describe_snapshot(table, shard, id);
    misses = snapshot ? 0 : misses + 1;
    if (snapshot) found.push_back(*std::move(snapshot));
  }
  return found;
}

/// Whether the changelog holds the rows that changes replaced, so that it can be undone.
inline bool reversible(table_descriptor const& table) { return !table.has("table.changelog.image", "wal"); }

inline std::vector<offset> oldest_key_states(std::shared_ptr<table_client> const& table,
                                             std::span<shard_offset const> stops) {
  auto const shards = buckets_of(stops);
  auto const retained = horizons(table, stops);
  std::vector<offset> found;
  for (std::size_t i = 0; i < stops.size(); ++i) {
    offset const earliest = retained[i].earliest;
    offset oldest = earliest;
    if (earliest != origin && !reversible(*table->descriptor())) {
      auto const newest = newest_snapshots(*table, {&shards[i], 1})[0];
      oldest = std::min(newest.at, stops[i].at);
      for (auto const& older : older_snapshots(*table, shards[i], newest)) {
        if (older.at >= earliest) oldest = std::min(oldest, older.at);
      }
    }
    found.push_back(oldest);
  }
  return found;
}

}  // namespace tailrace::fluss::detail
