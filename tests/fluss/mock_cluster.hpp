#pragma once

// A cluster in memory, behind the transport seam, for faults and for what only Fluss 1.0 sends.

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "fluss/mock_batch.hpp"
#include "tailrace/fluss/catalog.hpp"

namespace mock {

using fluss::api;
using fluss::detail::error_code;
using fluss::detail::message;
using fluss::detail::message_writer;

struct bucket {
  std::vector<batch> log;
  /// Offsets below these have expired, are only in a lake, or are only in `remote_folder`.
  offset earliest = 0;
  offset lake_only = 0;
  offset remote_only = 0;
  std::string remote_folder;
  std::int64_t leader = 0;
  /// As after a restart with an empty last segment.
  bool forgot_stamps = false;

  [[nodiscard]] offset end() const { return log.empty() ? 0 : log.back().end(); }
  batch& write(std::int64_t millis, std::vector<record> records) {
    return log.emplace_back(batch{end(), millis, std::move(records)});
  }
  [[nodiscard]] std::string remote_bytes() const {
    std::string bytes;
    for (auto const& each : log) bytes += each.begin < remote_only ? each.bytes() : "";
    return bytes;
  }
};

struct partition {
  std::string day;
  std::vector<bucket> buckets;
};

struct request {
  api key{};
  std::string body;
  /// The node that was asked: -1 for the coordinator.
  int node = 0;
};

enum class fault : std::uint8_t {
  none,
  fail_to_send,
  lose_reply,
  truncate_reply,
  stay_silent,
  retriable_error
};

/// Change it only while no read runs, or from `on_request`.
class cluster {
 public:
  static constexpr std::int64_t whole_table = -1;

  std::int64_t table_id = 5;
  bool keyed = false;
  std::int64_t default_buckets = 1;
  nlohmann::json properties = nlohmann::json::object();
  std::map<std::int64_t, partition> partitions;
  /// Partitions that the lake has, by id.
  std::map<std::int64_t, std::string> in_lake;
  std::int64_t clock = 1'000'000'000;
  std::string login;
  std::int64_t lowest_fetch_version = 0;
  bool refuses_projection = false;
  /// Replies are given newest first.
  bool reorders = false;
  message_writer storage_token;
  std::vector<request> requests;
  std::function<fault(request const&)> on_request = [](request const&) { return fault::none; };

  explicit cluster(std::size_t buckets = 1) : default_buckets(static_cast<std::int64_t>(buckets)) {
    partitions[whole_table].buckets.resize(buckets);
  }

  bucket& operator[](std::size_t number) { return partitions.at(whole_table).buckets.at(number); }

  partition& add_partition(std::int64_t id, std::string day, std::size_t buckets = 1) {
    partitions.erase(whole_table);
    return partitions[id] = {std::move(day), std::vector<bucket>(buckets)};
  }

  [[nodiscard]] std::int64_t count(api key) const { return std::ranges::count(requests, key, &request::key); }

  fluss::transport network() {
    return [this](fluss::endpoint const& server, fluss::deadline) {
      return std::make_unique<line>(*this, server.port - 10);
    };
  }
  fluss::catalog catalog(options const& settings = {}) {
    return fluss::catalog("fluss://mock:9", settings, network());
  }
  fluss::table open(options const& settings = {}) { return catalog(settings).open("db.t"); }

 private:
  struct refusal {
    error_code code;
  };

  class line final : public fluss::connection {
   public:
    line(cluster& owner, int node) : owner_(&owner), node_(node) {}

    void send(std::string_view frame, fluss::deadline /*limit*/) override {
      std::scoped_lock const lock(owner_->mutex_);
      auto const key = fluss::detail::big_endian(fluss::detail::load<std::int32_t>(frame, 4)) >> 16;
      request const asked{static_cast<api>(key), std::string(frame.substr(12)), node_};
      owner_->requests.push_back(asked);
      fault const trouble = owner_->on_request(asked);
      if (trouble == fault::fail_to_send) throw fluss::transient_error("broken pipe");
      silent_ = silent_ || trouble == fault::stay_silent;
      if (silent_ || cut_) return;
      std::string rest = std::string(1, '\0').append(frame.substr(8, 4));
      try {
        if (trouble == fault::retriable_error) throw refusal{error_code::timeout};
        rest += owner_->answer(asked, logged_in_).bytes();
      } catch (refusal const& no) {
        rest[0] = 1;
        rest += message_writer()
                    .number(1, static_cast<int>(no.code))
                    .text(2, "refused\n\tat a stack frame")
                    .bytes();
      }
      std::string reply;
      append(reply, fluss::detail::big_endian(static_cast<std::int32_t>(rest.size())));
      reply += rest;
      cut_ = trouble == fault::lose_reply || trouble == fault::truncate_reply;
      if (cut_) reply.resize(trouble == fault::lose_reply ? 0 : reply.size() / 2);
      replies_.insert(owner_->reorders ? replies_.begin() : replies_.end(), reply);
    }

    void receive(std::span<char> bytes, fluss::deadline limit) override {
      std::unique_lock lock(owner_->mutex_);
      if (current_.empty() && !replies_.empty()) {
        current_ = replies_.front();
        replies_.pop_front();
      }
      if (current_.size() < bytes.size()) {
        bool const waits = silent_;
        lock.unlock();
        if (waits) std::this_thread::sleep_until(limit);
        throw fluss::transient_error(waits ? "the server did not answer in time" : "connection reset");
      }
      current_.erase(0, current_.copy(bytes.data(), bytes.size()));
    }

   private:
    cluster* owner_;
    int node_;
    std::deque<std::string> replies_;
    std::string current_;
    bool logged_in_ = false;
    bool silent_ = false;
    bool cut_ = false;
  };

  [[nodiscard]] bool partitioned() const { return !partitions.contains(whole_table); }

  [[nodiscard]] std::string table_json() const {
    auto json =
        nlohmann::json::parse(R"({"schema": {"columns": [{"name": "id", "data_type": {"type": "BIGINT"}},
        {"name": "value", "data_type": {"type": "STRING"}}, {"name": "day", "data_type": {"type": "STRING"}}]}})");
    if (keyed) json["schema"]["primary_key"] = partitioned() ? std::vector{"id", "day"} : std::vector{"id"};
    if (partitioned()) json["partition_key"] = {"day"};
    json["bucket_count"] = default_buckets;
    json["properties"] = properties;
    return json.dump();
  }

  static message_writer& add_leaders(message_writer& out, int tag, partition const& of) {
    for (std::int64_t number = 0; auto const& each : of.buckets) {
      out.nested(tag, message_writer().number(1, number++).number(2, each.leader));
    }
    return out;
  }

  static std::vector<int> unpack(std::string_view list) {
    std::vector<int> values;
    while (!list.empty()) values.push_back(static_cast<int>(fluss::detail::take_varint(list)));
    return values;
  }

  static void require_table(message const& asked, error_code otherwise) {
    if (asked.nested(1).text(1) != "db" || asked.nested(1).text(2) != "t") throw refusal{otherwise};
  }

  message_writer metadata(message const& asked) {
    require_table(asked, error_code::unknown);
    message_writer out;
    for (int node = 0; node < 2; ++node) {
      out.nested(2, message_writer().number(1, node).text(2, "mock").number(3, 10 + node));
    }
    auto table =
        message_writer().number(2, table_id).number(3, 1).text(4, table_json()).number(6, 1).number(7, 1);
    out.nested(3, partitioned() ? table : add_leaders(table, 5, partitions[whole_table]));
    for (int const id : unpack(asked.find_text(3).value_or(""))) {
      if (!partitions.contains(id)) throw refusal{error_code::no_partition};
      auto entry = message_writer().number(3, id).number(5, std::ssize(partitions[id].buckets));
      out.nested(4, add_leaders(entry, 4, partitions[id]));
    }
    return out;
  }

  bucket& led(int node, std::int64_t table, std::optional<std::int64_t> id, std::int64_t number,
              std::optional<std::int64_t> routing_count) {
    auto const found = partitions.find(id.value_or(whole_table));
    if (table != table_id || found == partitions.end()) throw refusal{error_code::unknown_bucket};
    if (routing_count != std::ssize(found->second.buckets)) throw refusal{error_code::stale_bucket_count};
    if (found->second.buckets.at(number).leader != node) throw refusal{error_code::not_leader};
    return found->second.buckets.at(number);
  }

  [[nodiscard]] offset lookup(bucket const& in, message const& asked) const {
    if (asked.number(2) == 0) return in.earliest;
    if (asked.number(2) == 1) return in.end();
    if (asked.number(6) > clock) throw refusal{error_code::invalid_timestamp};
    auto const found = std::ranges::find_if(in.log, [&](batch const& each) {
      return each.begin >= std::max(in.earliest, in.lake_only) && each.millis >= asked.number(6);
    });
    if (found == in.log.end() || in.forgot_stamps) return in.end();
    return found->begin < in.remote_only ? in.earliest : found->begin;
  }

  message_writer list_offsets(message const& asked, int node) {
    message_writer out;
    for (int const number : unpack(asked.text(5))) {
      auto entry = message_writer().number(1, number);
      try {
        entry.number(
            4, lookup(led(node, asked.number(3), asked.find_number(4), number, asked.find_number(7)), asked));
      } catch (refusal const& no) {
        entry.number(2, static_cast<int>(no.code));
      }
      out.nested(1, entry);
    }
    return out;
  }

  void read(bucket const& from, offset at, std::size_t limit, std::vector<int> const& columns,
            message_writer& out) const {
    if (at < from.earliest || at > from.end()) throw refusal{error_code::offset_out_of_range};
    if (refuses_projection && !columns.empty()) throw refusal{error_code::invalid_projection};
    out.number(5, from.end());
    if (at < from.lake_only) return;
    if (at < from.remote_only) {
      auto const segment = message_writer()
                               .text(1, "segment")
                               .number(2, 0)
                               .number(3, from.remote_only)
                               .number(4, std::ssize(from.remote_bytes()));
      out.nested(7, message_writer().text(1, from.remote_folder).nested(3, segment));
      return;
    }
    std::string records;
    for (auto const& each : from.log) {
      if (each.end() <= at || records.size() >= limit) continue;
      records += each.bytes(columns);
      if (each.begin <= at) limit = std::max(limit, records.size());
    }
    out.text(8, records.substr(0, limit));
  }

  message_writer fetch(message const& asked, int node) {
    auto const table = asked.nested(3);
    auto const of = table.nested(4);
    auto entry = message_writer().number(2, of.number(2));
    try {
      read(led(node, table.number(1), of.find_number(1), of.number(2), of.find_number(5)), of.number(3),
           of.number(4), unpack(table.find_text(3).value_or("")), entry);
    } catch (refusal const& no) {
      entry.number(3, static_cast<int>(no.code));
    }
    return message_writer().nested(1, message_writer().number(1, table_id).nested(2, entry));
  }

  message_writer answer(request const& call, bool& logged_in) {
    message const asked(call.body);
    message_writer out;
    if (call.key == api::api_versions) {
      for (int key = 1000; key < 1040; ++key) {
        auto const lowest = static_cast<api>(key) == api::fetch_log ? lowest_fetch_version : 0;
        out.nested(1, message_writer().number(1, key).number(2, lowest).number(3, 3));
      }
      return out;
    }
    if (call.key == api::authenticate) logged_in = asked.text(2) == login;
    if (!login.empty() && !logged_in) throw refusal{error_code::login_denied};
    switch (call.key) {
      case api::metadata:
        return metadata(asked);
      case api::table_info:
        require_table(asked, error_code::no_table);
        return out.number(1, table_id).number(2, 1).text(3, table_json()).number(4, 1).number(5, 1);
      case api::list_partitions:
        for (auto const& [id, each] : partitions) {
          auto const spec = message_writer().nested(1, message_writer().text(1, "day").text(2, each.day));
          out.nested(1, message_writer().number(1, id).nested(2, spec).number(4, std::ssize(each.buckets)));
        }
        return out;
      case api::list_offsets:
        return list_offsets(asked, call.node);
      case api::fetch_log:
        return fetch(asked, call.node);
      case api::latest_kv_snapshots:
        return out.number(1, table_id);
      case api::lake_snapshot:
        for (auto const& [id, day] : in_lake)
          out.nested(3, message_writer().number(1, id).number(3, 1).text(4, day));
        return out;
      case api::storage_token:
        return storage_token;
      default:
        return out;
    }
  }

  std::mutex mutex_;
};

using ids = std::vector<std::int64_t>;

inline ids ids_of(columnar::result rows) {
  ids found;
  for (auto const& rows_batch : rows) {
    auto const& column = static_cast<arrow::Int64Array const&>(*rows_batch->GetColumnByName("id"));
    found.insert(found.end(), column.raw_values(), column.raw_values() + column.length());
  }
  std::ranges::sort(found);
  return found;
}

inline ids range(std::int64_t begin, std::int64_t end) {
  ids all;
  while (begin < end) all.push_back(begin++);
  return all;
}

/// Batch i has the one id i, and the stamp 100 + i.
inline void fill(bucket& log, std::int64_t batches, std::int64_t first = 0) {
  for (auto const i : range(first, first + batches)) log.write(100 + i, {{i}});
}

inline timestamp at(std::int64_t millis) { return from_epoch_millis(millis); }

}  // namespace mock
