#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tailrace/fluss/log/list_offsets.hpp"
#include "tailrace/fluss/log/segment_reader.hpp"

namespace tailrace::fluss::detail {

/// What the batches of one reply share.
struct batch_origin {
  std::string table;
  bucket shard;
  buffer_ptr bytes;
  record_format format = record_format::arrow;
  projection columns;

  [[noreturn]] void corrupt(offset at, std::string_view why) const {
    fail<data_error>("{}: the batch at offset {} of bucket {} is corrupt: {}", table, at, shard, why);
  }
};

/// The offsets [begin, end) of a fetched batch, not yet decoded.
struct stored_batch {
  std::shared_ptr<batch_origin const> source;
  /// Null if it has no rows.
  std::shared_ptr<row_schema const> schema;
  log_batch whole;
  offset begin = 0;
  offset end = 0;

  std::int64_t rows() const { return whole.rows == 0 ? 0 : end - begin; }

  /// There must be rows.
  columnar::change_batch decode(columnar::schema_ptr const& columns) const {
    try {
      return decode_batch(whole, source->format, *schema, source->columns, columns, begin - whole.begin,
                          rows());
    } catch (data_error const& cause) {
      source->corrupt(whole.begin, cause.what());
    }
  }
};

/// What a reader does on finding that Fluss no longer holds its next offset.
enum class on_expiry : std::uint8_t { skip, stop };

/// Gives a bucket's batches in [from, to), from its server or from remote storage. It holds one reply and has
/// the next in flight. Replies start small, since a window may end at any batch, and grow to the set limit.
class log_reader {
 public:
  log_reader(std::shared_ptr<table_client> table, bucket shard, offset from, offset to,
             projection columns = {}, on_expiry expiry = on_expiry::skip)
      : table_(std::move(table)),
        shard_(std::move(shard)),
        columns_(std::move(columns)),
        expiry_(expiry),
        next_(from),
        to_(to) {
    if (from < 0 || from > to) {
      fail<history_error>("{}: bucket {} ends at offset {}, and does not reach {}; its log was cut back",
                          table_->name(), shard_, to, from);
    }
    if (next_ < to_) send(table_->servers().attempt_limit());
  }

  std::optional<stored_batch> next() {
    while (ready_.empty()) {
      if (next_ >= to_) return std::nullopt;
      if (segment_ || !segments_.empty()) {
        read_remote();
      } else {
        table_->servers().retrying(table_->name(), [&](deadline limit) { read_server(limit); });
      }
    }
    stored_batch batch = std::move(ready_.front());
    ready_.pop_front();
    // A projected batch keeps the checksum of the whole one.
    if (table_->servers().settings().check_crc && batch.source->columns.empty() && !batch.whole.crc_holds()) {
      batch.source->corrupt(batch.whole.begin, "its checksum does not match");
    }
    if (batch.rows() > 0) batch.schema = table_->schema(batch.whole.schema_id);
    return batch;
  }

 private:
  static constexpr std::int64_t least_bytes = 4 << 10;
  static constexpr std::int64_t first_bytes = 32 << 10;

  std::int64_t fetch_bytes() const {
    auto const offsets = static_cast<double>(to_ - next_);
    double const left = offsets == 1 ? 0 : bytes_per_offset_ * offsets * 1.1;
    auto const size = std::min(
        {left, static_cast<double>(ramp_), static_cast<double>(table_->servers().settings().fetch_bytes)});
    return std::max(least_bytes, static_cast<std::int64_t>(size));
  }

  void send(deadline limit) { in_flight_.emplace(*table_, shard_, next_, fetch_bytes(), columns_, limit); }

  /// Queues the whole batches among `records`, and gives how many bytes they take.
  std::int64_t accept(buffer_ptr owner, std::string_view records, projection const& columns) {
    auto const source = std::make_shared<batch_origin const>(
        batch_origin{table_->name(), shard_, std::move(owner), table_->descriptor()->log_format(), columns});
    auto rest = records;
    std::int64_t offsets = 0;
    try {
      for (std::optional<offset> last_end; next_ < to_;) {
        auto const batch = take_batch(rest);
        if (!batch) break;
        if (batch->begin > next_ || batch->begin != last_end.value_or(batch->begin)) {
          fail<data_error>("it claims the offset {}", batch->begin);
        }
        last_end = batch->end;
        offsets += batch->end - batch->begin;
        if (batch->end <= next_) continue;
        ready_.push_back({source, nullptr, *batch, next_, std::min(batch->end, to_)});
        next_ = ready_.back().end;
      }
      if (offsets == 0) fail<data_error>("it is cut short");
    } catch (data_error const& cause) {
      // The read may end before it comes to the bad batch.
      if (ready_.empty()) source->corrupt(next_, cause.what());
      segment_.reset();
      segments_.clear();
    }
    auto const used = std::ssize(records) - std::ssize(rest);
    bytes_per_offset_ = static_cast<double>(used) / static_cast<double>(offsets);
    ramp_ = std::min(4 * std::max(ramp_, used), max_frame_bytes);
    return used;
  }

  void read_server(deadline limit) {
    if (!in_flight_) {
      ramp_ = first_bytes;
      send(limit);
    }
    fetch sent = *std::move(in_flight_);
    in_flight_.reset();
    fetched answer = sent.wait(limit);
    if (answer.found == fetched::result::projection_refused) {
      columns_.clear();
    } else if (answer.found != fetched::result::held) {
      next_ = answer.found == fetched::result::partition_dropped || expiry_ == on_expiry::stop
                  ? to_
                  : oldest_held(answer.found, limit);
    } else if (!answer.segments.empty()) {
      segments_ = std::move(answer.segments);
      asked_at_ = next_;
    } else {
      accept(std::move(answer.owner), answer.records, columns_);
      if (ready_.empty()) fail<transient_error>("bucket {} gave no batch at offset {}", shard_, next_);
      if (next_ < to_) send(limit);
    }
  }

  offset oldest_held(fetched::result found, deadline limit) {
    if (found == fetched::result::out_of_range) {
      auto const earliest =
          offset_lookup(*table_, {&shard_, 1}, offset_kind::earliest).attempt(limit)[0].value_or(to_);
      if (earliest <= next_) fail<transient_error>("offset {} of bucket {} is out of range", next_, shard_);
      return std::min(earliest, to_);
    }
    // The earliest offset that the server reports counts the lake's rows, so search.
    offset gone = next_;
    offset held = to_;
    while (held - gone > 1) {
      offset const middle = gone + (held - gone) / 2;
      auto const probe = fetch(*table_, shard_, middle, 1, {}, limit).wait(limit).found;
      if (probe == fetched::result::out_of_range) throw transient_error("a segment is moving");
      (probe == fetched::result::held ? held : gone) = middle;
    }
    return held;
  }

  void read_remote() {
    try {
      if (segment_ || open_segment()) {
        auto bytes = segment_->read(fetch_bytes());
        std::string_view const records(*bytes);
        auto const used = accept(std::move(bytes), records, {});
        if (segment_) segment_->consume(used);
        if (segment_ && segment_->exhausted()) segment_.reset();
        if (segment_ && next_ < to_) segment_->read_ahead(fetch_bytes());
      }
      if (!segment_ && segments_.empty() && next_ == asked_at_) {
        fail<io_error>("its remote segments end before offset {}", next_);
      }
      if (!ready_.empty()) remote_failures_ = 0;
    } catch (auth_error const&) {
      if (!ask_again()) throw;
    } catch (io_error const& cause) {
      if (ask_again()) return;
      fail<io_error>("{}: cannot read bucket {} from remote storage: {}", table_->name(), shard_,
                     cause.what());
    }
  }

  /// A segment, or the keys to it, may have expired since the server gave them.
  bool ask_again() {
    segment_.reset();
    segments_.clear();
    return ++remote_failures_ < 3;
  }

  bool open_segment() {
    while (!segments_.empty() && segments_.front().end <= next_) segments_.pop_front();
    if (segments_.empty()) return false;
    remote_segment const segment = segments_.front();
    segments_.pop_front();
    if (segment.begin > next_) fail<io_error>("no segment holds offset {}", next_);
    segment_.emplace(table_->files().for_location(segment.location), segment);
    return true;
  }

  std::shared_ptr<table_client> table_;
  bucket shard_;
  projection columns_;
  on_expiry expiry_;
  /// The first offset that is not yet in `ready_`.
  offset next_;
  offset to_;
  std::deque<stored_batch> ready_;
  std::optional<fetch> in_flight_;
  std::int64_t ramp_ = first_bytes;
  double bytes_per_offset_ = first_bytes;
  std::deque<remote_segment> segments_;
  std::optional<segment_reader> segment_;
  offset asked_at_ = 0;
  int remote_failures_ = 0;
};

}  // namespace tailrace::fluss::detail
