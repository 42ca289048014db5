#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/fluss/kv/state_reader.hpp"
#include "tailrace/fluss/log/reader.hpp"

namespace tailrace::fluss {
namespace detail {

/// Some offsets of a log table or, of a key table, the state at `to`.
struct state_range {
  std::shared_ptr<table_client> table;
  bucket shard;
  offset from = origin;
  offset to = origin;
  projection columns;
};

[[noreturn]] inline void refuse_lake(table_client const& table, std::string_view what) {
  fail<unsupported_error>(
      "{}: {} only in its data lake, which is not read; read the lake's table, or give a start time to read "
      "what Fluss still holds",
      table.name(), what);
}

/// The rows that a log still holds in a range. Those that have expired are no longer part of the table,
/// unless a lake has them.
class log_state_reader {
 public:
  log_state_reader(state_range const& range, columnar::schema_ptr columns)
      : range_(range),
        columns_(std::move(columns)),
        log_(range.table, range.shard, range.from, range.to, range.columns) {}

  std::optional<columnar::change_batch> next() {
    while (range_.from != range_.to) {
      auto const batch = log_.next();
      if ((!batch || batch->begin != range_.from) && range_.table->descriptor()->lake_enabled()) {
        refuse_lake(*range_.table, fmt::format("offset {} of bucket {} is", range_.from, range_.shard));
      }
      range_.from = batch ? batch->end : range_.to;
      if (batch && batch->rows() > 0) return batch->decode(columns_);
    }
    return std::nullopt;
  }

 private:
  state_range range_;
  columnar::schema_ptr columns_;
  log_reader log_;
};

}  // namespace detail

/// A fetched record batch, a stretch of a log table, or the state of a key table's bucket. It is its own only
/// slice.
class part {
 public:
  class reader {
   public:
    std::optional<columnar::change_batch> next() {
      if (log_) return log_->next();
      if (keys_) return keys_->next();
      return std::exchange(decoded_, std::nullopt);
    }

   private:
    friend part;
    std::optional<columnar::change_batch> decoded_;
    std::unique_ptr<detail::log_state_reader> log_;
    std::unique_ptr<detail::key_state_reader> keys_;
  };

  explicit part(detail::stored_batch batch) : content_(std::move(batch)) {}
  explicit part(detail::state_range range) : content_(std::move(range)) {}

  std::int64_t row_count() const {
    if (auto const* batch = std::get_if<detail::stored_batch>(&content_)) return batch->rows();
    auto const& range = std::get<detail::state_range>(content_);
    return range.to - range.from;
  }

  std::array<part, 1> slices() const { return {*this}; }

  reader read(columnar::schema_ptr const& columns) const {
    reader rows;
    if (row_count() == 0) return rows;
    if (auto const* batch = std::get_if<detail::stored_batch>(&content_)) {
      rows.decoded_ = batch->decode(columns);
    } else if (auto const& range = std::get<detail::state_range>(content_);
               range.table->descriptor()->keyed()) {
      rows.keys_ = std::make_unique<detail::key_state_reader>(range.table, range.shard, range.to, columns);
    } else {
      rows.log_ = std::make_unique<detail::log_state_reader>(range, columns);
    }
    return rows;
  }

 private:
  std::variant<detail::stored_batch, detail::state_range> content_;
};

/// A record batch, or a bucket's state.
class commit {
 public:
  commit(commit_info info, std::vector<part> parts) : info_(info), parts_(std::move(parts)) {}

  commit_info info() const { return info_; }
  std::vector<part> const& parts() const { return parts_; }

 private:
  commit_info info_;
  std::vector<part> parts_;
};

namespace detail {

struct commit_reader {
  log_reader log;
  commit_kind kind;

  std::optional<commit> next() {
    auto batch = log.next();
    if (!batch) return std::nullopt;
    commit_info const info{batch->begin, batch->end, batch->whole.time, kind};
    std::vector<part> parts;
    if (batch->rows() > 0) parts.emplace_back(*std::move(batch));
    return commit(info, std::move(parts));
  }
};

}  // namespace detail
}  // namespace tailrace::fluss
