#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tailrace/fluss/table_client.hpp"

namespace tailrace::fluss::detail {

enum class offset_kind : std::uint8_t { earliest, latest, by_time };

/// Looks up one offset in each of some buckets, with one request for each partition and leader, all in flight
/// at once. It has no answer for a dropped partition, or for a time in the server's future.
class offset_lookup {
 public:
  offset_lookup(table_client& table, std::span<bucket const> shards, offset_kind kind,
                std::optional<std::int64_t> millis = std::nullopt)
      : table_(&table),
        shards_(shards),
        kind_(kind),
        millis_(millis),
        answers_(shards.size()),
        done_(shards.size()) {}

  /// Asks for what is still unanswered, and throws transient_error if some of it stays so.
  std::vector<std::optional<offset>> attempt(deadline limit) {
    failure_ = nullptr;
    table_->find_leaders(shards_, limit);
    std::map<std::pair<partition_id, endpoint>, request> requests;
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      if (done_[i]) continue;
      guarded([&] {
        auto const way = table_->route_to(shards_[i]);
        done_[i] = !way;
        if (!way) return;
        auto& group = requests[{shards_[i].partition, way->leader}];
        group.bucket_count = way->bucket_count;
        group.places[shards_[i].number] = i;
      });
    }
    for (auto& entry : requests)
      guarded([&] { send(entry.first.first, entry.first.second, entry.second, limit); });
    for (auto& entry : requests) guarded([&] { collect(entry.second, limit); });
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      if (done_[i]) continue;
      table_->forget_leader(shards_[i]);
      if (!failure_) failure_ = std::make_exception_ptr(transient_error("a server left a bucket unanswered"));
    }
    if (failure_) std::rethrow_exception(failure_);
    return answers_;
  }

 private:
  struct request {
    std::int64_t bucket_count = 0;
    /// From a bucket's number to its place among the shards.
    std::map<std::int64_t, std::size_t> places;
    std::optional<pending_reply> sent;
  };

  template <class Step>
  void guarded(Step step) {
    try {
      step();
    } catch (transient_error const&) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void send(partition_id partition, endpoint const& leader, request& group, deadline limit) {
    std::vector<std::int64_t> numbers;
    for (auto const& place : group.places) numbers.push_back(place.first);
    message_writer body;
    body.number(1, -1)
        .number(2, static_cast<int>(kind_))
        .number(3, table_->descriptor()->id)
        .number(4, partition);
    body.packed(5, numbers).number(6, millis_).number(7, group.bucket_count);
    group.sent.emplace(table_->servers().start(leader, api::list_offsets, body, limit));
  }

  void collect(request& group, deadline limit) {
    if (!group.sent) return;
    auto const answer = group.sent->wait(limit).checked(table_->name());
    for (auto const& entry : answer.fields.repeated(1)) {
      auto const place = group.places.find(entry.number(1));
      if (place == group.places.end()) continue;
      guarded([&] {
        if (auto const outcome = verdict::in(entry, 2);
            !millis_ || outcome.code != error_code::invalid_timestamp) {
          outcome.check(table_->name());
          answers_[place->second] = entry.number(4);
          if (entry.number(4) < 0) throw transient_error("a server does not know an offset yet");
        }
        done_[place->second] = true;
      });
    }
  }

  table_client* table_;
  std::span<bucket const> shards_;
  offset_kind kind_;
  std::optional<std::int64_t> millis_;
  std::vector<std::optional<offset>> answers_;
  std::vector<bool> done_;
  std::exception_ptr failure_;
};

inline std::vector<std::optional<offset>> list_offsets(table_client& table, std::span<bucket const> shards,
                                                       offset_kind kind,
                                                       std::optional<std::int64_t> millis = std::nullopt) {
  offset_lookup lookup(table, shards, kind, millis);
  return table.servers().retrying(table.name(), [&](deadline limit) { return lookup.attempt(limit); });
}

}  // namespace tailrace::fluss::detail
