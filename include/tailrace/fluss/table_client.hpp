#pragma once

// What the cluster knows of one table: its schemas, its buckets and who leads them.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/fluss/bucket.hpp"
#include "tailrace/fluss/format/schema.hpp"
#include "tailrace/fluss/remote_storage.hpp"
#include "tailrace/fluss/wire/cluster.hpp"

namespace tailrace::fluss::detail {

inline constexpr std::int64_t max_buckets = std::int64_t{1} << 22;

struct route {
  endpoint leader;
  /// Of the bucket's partition. From 1.0 on, a server refuses a request that has it wrong.
  std::int64_t bucket_count = 0;
};

/// Shared by all copies of a table, and by its readers.
class table_client {
 public:
  table_client(std::shared_ptr<cluster> servers, std::shared_ptr<remote_storage> files,
               std::string const& database, std::string const& table)
      : servers_(std::move(servers)),
        files_(std::move(files)),
        name_(database + '.' + table),
        path_(message_writer().text(1, database).text(2, table)) {
    servers_->retrying(name_, [&](deadline limit) { load_table_routes(limit); });
  }

  cluster& servers() const { return *servers_; }
  remote_storage& files() const { return *files_; }
  std::string const& name() const { return name_; }
  message_writer const& path() const { return path_; }

  /// As of the last `reload`.
  std::shared_ptr<table_descriptor const> descriptor() const {
    std::scoped_lock const lock(mutex_);
    return descriptor_;
  }

  /// Throws not_found_error if the table was dropped, even if another now has its name.
  void reload() {
    auto const info = servers_->ask(api::table_info, message_writer().nested(1, path_), name_);
    adopt(info.fields, {.id = 1, .schema_id = 2, .json = 3, .created = 4, .modified = 5});
  }

  std::shared_ptr<row_schema const> schema(std::int64_t id) {
    {
      std::scoped_lock const lock(mutex_);
      if (auto const found = schemas_.find(id); found != schemas_.end()) return found->second;
    }
    auto const answer =
        servers_->ask(api::table_schema, message_writer().nested(1, path_).number(2, id), name_);
    auto version = parse_schema(answer.fields.text(2));
    require_compatible(*version, *descriptor()->schema);
    std::scoped_lock const lock(mutex_);
    return schemas_.emplace(id, std::move(version)).first->second;
  }

  /// Asks afresh for the partitions. They come oldest first.
  std::vector<bucket> buckets() {
    auto const table = descriptor();
    std::vector<bucket> all;
    auto const add = [&](std::string const& name, partition_id id, std::int64_t count) {
      if (count < 1 || count > max_buckets - std::ssize(all)) {
        fail<data_error>("{} has no buckets, or more than {}", name_, max_buckets);
      }
      for (std::int64_t number = 0; number < count; ++number) all.push_back({name, id, number});
    };
    if (table->partition_key.empty()) {
      add("", std::nullopt, table->bucket_count);
      return all;
    }
    auto const listed = servers_->ask(api::list_partitions, message_writer().nested(1, path_), name_);
    for (auto const& partition : listed.fields.repeated(1)) {
      add(partition_name(partition.nested(2), *table), partition.number(1),
          partition.find_number(4).value_or(table->bucket_count));
    }
    std::ranges::stable_sort(all, {}, &bucket::partition);
    return all;
  }

  /// Looks up, in one request, the leaders of those that have none on record.
  void find_leaders(std::span<bucket const> shards, deadline limit) {
    std::set<partition_id> unknown;
    {
      std::scoped_lock const lock(mutex_);
      for (auto const& shard : shards) {
        if (!dropped_.contains(shard.partition) && !routes_.contains({shard.partition, shard.number})) {
          unknown.insert(shard.partition);
        }
      }
    }
    if (unknown.erase(std::nullopt) > 0) load_table_routes(limit);
    if (!unknown.empty()) load_partition_routes(unknown, limit);
  }

  /// After `find_leaders`. Nothing if the partition was dropped; transient_error if it has no leader.
  std::optional<route> route_to(bucket const& shard) const {
    std::scoped_lock const lock(mutex_);
    if (dropped_.contains(shard.partition)) return std::nullopt;
    auto const found = routes_.find({shard.partition, shard.number});
    if (found == routes_.end()) fail<transient_error>("bucket {} has no leader", shard);
    return found->second;
  }

  void forget_leader(bucket const& shard) {
    std::scoped_lock const lock(mutex_);
    routes_.erase({shard.partition, shard.number});
  }

  /// The highest end seen so far. A new leader's may be lower for a moment, though it has all that was
  /// committed.
  offset raise_head(bucket const& shard, offset end) {
    std::scoped_lock const lock(mutex_);
    offset& head = heads_[{shard.partition, shard.number}];
    return head = std::max(head, end);
  }

 private:
  struct descriptor_tags {
    int id, schema_id, json, created, modified;
  };

  static std::string partition_name(message const& spec, table_descriptor const& table) {
    auto const pairs = spec.repeated(1);
    std::string name;
    for (auto const& column : table.partition_key) {
      auto const found = std::ranges::find(pairs, column, [](message const& pair) { return pair.text(1); });
      if (found == pairs.end()) fail<data_error>("a partition has no value for '{}'", column);
      name.append(found->text(2)).push_back('$');
    }
    name.pop_back();
    return name;
  }

  void require_compatible(row_schema const& one, row_schema const& other) const {
    if (compatible(*one.arrow, *other.arrow)) return;
    fail<unsupported_error>("{}: a column was dropped, renamed or retyped; only added ones are supported",
                            name_);
  }

  void adopt(message const& fields, descriptor_tags tags) {
    auto const json = fields.text(tags.json);
    std::scoped_lock const lock(mutex_);
    if (descriptor_ && descriptor_->id != fields.number(tags.id)) {
      fail<not_found_error>("table {} was dropped and made again; open it again to read the new one", name_);
    }
    if (descriptor_ && (json == json_ || fields.number(tags.schema_id) < descriptor_->schema_id)) return;
    auto table = std::make_shared<table_descriptor>(parse_descriptor(json));
    table->id = fields.number(tags.id);
    table->schema_id = fields.number(tags.schema_id);
    table->created = from_epoch_millis(fields.number(tags.created));
    table->modified = from_epoch_millis(fields.number(tags.modified));
    if (descriptor_) require_compatible(*table->schema, *descriptor_->schema);
    schemas_[table->schema_id] = table->schema;
    descriptor_ = std::move(table);
    json_ = json;
  }

  void record_leaders(message const& metadata, partition_id partition, std::vector<message> const& leaders,
                      std::int64_t bucket_count) {
    std::map<std::int64_t, endpoint> nodes;
    for (auto const& node : metadata.repeated(2)) {
      servers_->remember(
          nodes[node.number(1)] = {std::string(node.text(2)), static_cast<std::uint16_t>(node.number(3))});
    }
    std::scoped_lock const lock(mutex_);
    for (auto const& entry : leaders) {
      auto const node = nodes.find(entry.find_number(2).value_or(-1));
      if (node != nodes.end()) routes_[{partition, entry.number(1)}] = {node->second, bucket_count};
    }
  }

  void load_table_routes(deadline limit) {
    auto const about_table = message_writer().nested(1, path_);
    auto const answer = servers_->ask_any(api::metadata, about_table, limit);
    if (answer.outcome.code != error_code::unknown) answer.outcome.check(name_);
    if (!answer.outcome.ok() || !answer.fields.find_text(3)) {
      // This call gives no reason for a table that is missing or hidden from the caller; the next one does.
      servers_->ask_any(api::table_info, about_table, limit).checked(name_);
      fail<transient_error>("the table has no metadata ({})", answer.outcome.text);
    }
    auto const table = answer.fields.nested(3);
    adopt(table, {.id = 2, .schema_id = 3, .json = 4, .created = 6, .modified = 7});
    record_leaders(answer.fields, std::nullopt, table.repeated(5), descriptor()->bucket_count);
  }

  void load_partition_routes(std::set<partition_id> const& partitions, deadline limit) {
    std::vector<std::int64_t> ids;
    for (auto const id : partitions) ids.push_back(id.value_or(0));
    auto const answer =
        servers_->ask_any(api::metadata, message_writer().nested(1, path_).packed(3, ids), limit);
    if (answer.outcome.code == error_code::no_partition || answer.outcome.code == error_code::unknown) {
      note_dropped(partitions, limit);
      throw transient_error(answer.outcome.text);
    }
    answer.outcome.check(name_);
    if (answer.fields.find_text(3)) {
      adopt(answer.fields.nested(3), {.id = 2, .schema_id = 3, .json = 4, .created = 6, .modified = 7});
    }
    for (auto const& partition : answer.fields.repeated(4)) {
      record_leaders(answer.fields, partition.number(3), partition.repeated(4),
                     partition.find_number(5).value_or(descriptor()->bucket_count));
    }
  }

  /// One missing partition fails a request for many, and a server's cache may lag; the listing does not.
  void note_dropped(std::set<partition_id> partitions, deadline limit) {
    auto const about_table = message_writer().nested(1, path_);
    auto const listed = servers_->ask_any(api::list_partitions, about_table, limit).checked(name_);
    for (auto const& partition : listed.fields.repeated(1)) partitions.erase(partition.number(1));
    load_table_routes(limit);
    std::scoped_lock const lock(mutex_);
    dropped_.merge(partitions);
  }

  std::shared_ptr<cluster> servers_;
  std::shared_ptr<remote_storage> files_;
  std::string name_;
  message_writer path_;
  mutable std::mutex mutex_;
  std::string json_;
  std::shared_ptr<table_descriptor const> descriptor_;
  std::map<std::int64_t, std::shared_ptr<row_schema const>> schemas_;
  std::map<std::pair<partition_id, std::int64_t>, route> routes_;
  std::map<std::pair<partition_id, std::int64_t>, offset> heads_;
  std::set<partition_id> dropped_;
};

}  // namespace tailrace::fluss::detail
