#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/fluss/format/log_batch.hpp"
#include "tailrace/fluss/table_client.hpp"

namespace tailrace::fluss::detail {

struct remote_segment {
  std::string location;
  offset begin = 0;
  offset end = 0;
  std::int64_t size = 0;
  /// Where to start reading, which may be before the batch that was asked for.
  std::int64_t position = 0;
};

struct fetched {
  enum class result : std::uint8_t {
    /// There are `records` or `segments`.
    held,
    /// The offset is below the watermark, but the server gave nothing: only a lake has it.
    in_lake,
    /// It has expired, or its segment is just moving to remote storage.
    out_of_range,
    partition_dropped,
    projection_refused,
  };

  result found = result::held;
  buffer_ptr owner;
  /// They begin with the batch that holds the offset, and may end within a later one.
  std::string_view records;
  std::deque<remote_segment> segments;
};

/// One fetch from one bucket, sent when it is made. The first batch comes whole, whatever its size.
class fetch {
 public:
  fetch(table_client& table, bucket shard, offset at, std::int64_t max_bytes, projection const& columns,
        deadline limit)
      : table_(&table), shard_(std::move(shard)), at_(at), projected_(!columns.empty()) {
    try {
      table.find_leaders({&shard_, 1}, limit);
      auto const way = table.route_to(shard_);
      if (!way) return;
      message_writer of_bucket;
      of_bucket.number(1, shard_.partition).number(2, shard_.number).number(3, at).number(4, max_bytes);
      of_bucket.number(5, way->bucket_count);
      message_writer of_table;
      of_table.number(1, table.descriptor()->id)
          .number(2, projected_ ? 1 : 0)
          .packed(3, columns)
          .nested(4, of_bucket);
      auto const body = message_writer().number(1, -1).number(2, max_bytes).nested(3, of_table);
      sent_.emplace(table.servers().start(way->leader, api::fetch_log, body, limit));
    } catch (transient_error const&) {
      failure_ = std::current_exception();
    }
  }

  /// Call it once. After a transient_error, the next fetch looks for the leader again.
  fetched wait(deadline limit) {
    try {
      if (failure_) std::rethrow_exception(failure_);
      if (!sent_) return {.found = fetched::result::partition_dropped};
      return interpret(sent_->wait(limit).checked(table_->name()));
    } catch (transient_error const&) {
      table_->forget_leader(shard_);
      throw;
    }
  }

 private:
  fetched interpret(reply const& answer) const {
    using enum fetched::result;
    auto const entry = answer.fields.nested(1).nested(2);
    if (entry.number(2) != shard_.number) fail<data_error>("a Fluss server answered for the wrong bucket");
    auto const outcome = verdict::in(entry, 3);
    if (outcome.code == error_code::offset_out_of_range) return {.found = out_of_range};
    // A column that is newer than a stored batch is refused, by more than one code.
    if (projected_ &&
        (outcome.code == error_code::invalid_projection || outcome.code == error_code::unknown)) {
      return {.found = projection_refused};
    }
    outcome.check(table_->name());
    if (entry.find_text(7)) return {.segments = segments_in(entry.nested(7))};
    auto const records = entry.find_text(8).value_or("");
    if (!records.empty()) return {.owner = answer.bytes, .records = records};
    if (projected_) return {.found = projection_refused};
    if (entry.find_number(5).value_or(0) > at_) return {.found = in_lake};
    // A new leader's watermark takes a moment to catch up.
    fail<transient_error>("the log of bucket {} ends before offset {}", shard_, at_);
  }

  std::deque<remote_segment> segments_in(message const& remote) const {
    std::deque<remote_segment> segments;
    for (auto const& each : remote.repeated(3)) {
      segments.push_back(
          {.location = fmt::format("{}/{}/{:020}.log", remote.text(1), each.text(1), each.number(2)),
           .begin = each.number(2),
           .end = each.number(3),
           .size = each.number(4),
           .position = segments.empty() ? remote.find_number(4).value_or(0) : 0});
    }
    if (segments.empty() || segments.front().begin > at_ || segments.back().end <= at_) {
      fail<transient_error>("no remote segment of bucket {} holds offset {}", shard_, at_);
    }
    return segments;
  }

  table_client* table_;
  bucket shard_;
  offset at_;
  bool projected_;
  std::optional<pending_reply> sent_;
  std::exception_ptr failure_;
};

}  // namespace tailrace::fluss::detail
