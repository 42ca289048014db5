#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "tailrace/fluss/format/encode.hpp"
#include "tailrace/fluss/kv/snapshots.hpp"
#include "tailrace/log/pull_view.hpp"
#include "tailrace/views/merge_changelog.hpp"

namespace tailrace::fluss::detail {

/// The changes that lead from the state at one offset to that at another, as a snapshot would store them.
/// Going back, they are the undoing of each key's first change.
class kv_changelog {
 public:
  kv_changelog(std::shared_ptr<table_client> const& table, bucket const& shard,
               std::shared_ptr<table_descriptor const> descriptor, offset from, offset to)
      : subject_(fmt::format("{}: the state of bucket {} at offset {}", table->name(), shard, to)),
        descriptor_(std::move(descriptor)),
        keys_(*descriptor_),
        rows_(descriptor_->kv_format()),
        undo_(from > to),
        expected_(std::min(from, to)),
        end_(std::max(from, to)),
        log_(table, shard, expected_, end_) {}

  std::optional<change<kv_row>> next() {
    while (true) {
      if ((!batch_.rows || row_ == batch_.rows->num_rows()) && !load()) return std::nullopt;
      auto const row = row_++;
      auto kind = batch_.kinds ? static_cast<change_kind>(batch_.kinds->data()[row]) : batch_.kind;
      if (!undo_ && !fold_rules::decides_key(kind)) continue;
      keys_.encode(key_columns_, row, bytes_);
      if (undo_) {
        if (!undone_.insert(bytes_).second) continue;
        if (kind == change_kind::update_after) fail<history_error>("{} lies within an update", subject_);
        kind = is_addition(kind) ? change_kind::remove : change_kind::insert;
      }
      auto const key_size = bytes_.size();
      append(bytes_, static_cast<std::int16_t>(descriptor_->schema_id));
      if (is_addition(kind))
        rows_.append_row(descriptor_->schema->types, batch_.rows->column_data(), row, bytes_);
      auto owner = std::make_shared<std::string const>(bytes_);
      std::string_view const both = *owner;
      return change<kv_row>{kind, {both.substr(0, key_size), both.substr(key_size), std::move(owner)}};
    }
  }

 private:
  bool load() {
    while (expected_ != end_) {
      auto const batch = log_.next();
      if (!batch || batch->begin != expected_) {
        fail<history_error>("{} can no longer be had, since its changelog has expired; read a later one",
                            subject_);
      }
      expected_ = batch->end;
      if (batch->rows() == 0) continue;
      batch_ = batch->decode(descriptor_->schema->arrow);
      key_columns_ = keys_.select(*batch_.rows);
      row_ = 0;
      return true;
    }
    return false;
  }

  std::string subject_;
  std::shared_ptr<table_descriptor const> descriptor_;
  key_encoder keys_;
  row_encoder rows_;
  bool undo_;
  offset expected_;
  offset end_;
  log_reader log_;
  columnar::change_batch batch_;
  arrow::ArrayDataVector key_columns_;
  std::int64_t row_ = 0;
  std::string bytes_;
  std::unordered_set<std::string> undone_;
};

/// A bucket's live rows at an offset, in the order of their encoded keys: a KV snapshot merged with the
/// changelog between the two. The snapshot is streamed, and one row is held for each key that the changelog
/// touches.
class key_state_reader {
 public:
  key_state_reader(std::shared_ptr<table_client> table, bucket shard, offset at, columnar::schema_ptr columns)
      : table_(std::move(table)),
        shard_(std::move(shard)),
        at_(at),
        columns_(std::move(columns)),
        descriptor_(table_->descriptor()),
        keys_(*descriptor_) {
    if (at_ == origin) {
      start({});
      return;
    }
    // The cluster retires a snapshot when it takes another, which may be while this one is being copied.
    for (int tries = 1;; ++tries) {
      try {
        start_from_best();
        return;
      } catch (io_error const&) {
        if (tries == 3 || !copying_) throw;
      }
    }
  }
  key_state_reader(key_state_reader const&) = delete;
  key_state_reader& operator=(key_state_reader const&) = delete;
  ~key_state_reader() = default;

  std::optional<columnar::change_batch> next() {
    constexpr std::size_t most_rows = 32 << 10;
    constexpr std::size_t most_bytes = 8 << 20;
    bytes_.clear();
    ends_.clear();
    try {
      for (; cursor_ != std::default_sentinel && ends_.size() < 2 * most_rows && bytes_.size() < most_bytes;
           ++cursor_) {
        kv_row const& row = *cursor_;
        ends_.push_back(bytes_.append(row.key).size());
        ends_.push_back(bytes_.append(row.value).size());
      }
      if (ends_.empty()) return std::nullopt;
      return columnar::change_batch{decode()};
    } catch (data_error const& cause) {
      corrupt(cause);
    }
  }

 private:
  using merged = decltype(views::merge_changelog(std::declval<pull_view<local_snapshot::reader>>(),
                                                 std::declval<pull_view<kv_changelog>>(), &kv_row::key));

  [[noreturn]] void corrupt(data_error const& cause) const {
    fail<data_error>("{}: the state of bucket {} is corrupt: {}", table_->name(), shard_, cause.what());
  }

  void start_from_best() {
    copying_ = false;
    auto const newest = newest_snapshots(*table_, {&shard_, 1})[0];
    if (!newest.id) return start({});
    if (newest.at <= at_ || reversible(*descriptor_)) {
      try {
        return start(newest);
      } catch (history_error const&) {
        if (newest.at <= at_) throw;
      }
    }
    auto const older = older_snapshots(*table_, shard_, newest);
    auto const usable = std::ranges::find_if(older, [&](kv_snapshot const& each) { return each.at <= at_; });
    start(usable == older.end() ? kv_snapshot{} : *usable);
  }

  void start(kv_snapshot const& base) {
    pull_view<kv_changelog> changes(std::in_place, table_, shard_, descriptor_, base.at, at_);
    std::shared_ptr<local_snapshot const> copy;
    if (base.id) {
      copying_ = true;
      auto const described = describe_snapshot(*table_, shard_, *base.id);
      if (!described)
        fail<io_error>("{}: KV snapshot {} of bucket {} is gone", table_->name(), *base.id, shard_);
      try {
        copy = std::make_shared<local_snapshot>(table_->files(), described->files,
                                                table_->servers().settings().temporary_folder);
      } catch (data_error const& cause) {
        corrupt(cause);
      }
      copying_ = false;
    }
    check_keys_ = base.id && base.at != at_;
    merged_.emplace(views::merge_changelog(pull_view<local_snapshot::reader>(std::in_place, std::move(copy)),
                                           std::move(changes), &kv_row::key));
    cursor_ = merged_->begin();
  }

  std::string_view stored(std::size_t index) const {
    auto const begin = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(bytes_).substr(begin, ends_[index] - begin);
  }

  columnar::batch decode() {
    auto const format = descriptor_->kv_format();
    std::vector<row_cursor> rows;
    rows.reserve(ends_.size() / 2);
    for (std::size_t i = 1; i < ends_.size(); i += 2) {
      auto value = stored(i);
      auto const id = take<std::int16_t>(value);
      auto& schema = schemas_[id];
      if (!schema) schema = table_->schema(id);
      rows.emplace_back(format, schema->types, value);
    }
    if (check_keys_) check_keys(*decode_rows(format, *descriptor_->schema, rows, keys_.columns()));
    return decode_rows(format, *descriptor_->schema, std::move(rows), columns_);
  }

  /// The merge is right only if a row gives back the key that it is stored under.
  void check_keys(arrow::RecordBatch const& keys) const {
    std::string key;
    for (std::int64_t row = 0; row < keys.num_rows(); ++row) {
      keys_.encode(keys.column_data(), row, key);
      if (key == stored(2 * static_cast<std::size_t>(row))) continue;
      fail<unsupported_error>(
          "{}: the KV snapshot cannot be merged with the changelog, since its keys are in an unknown "
          "encoding or "
          "finer than their types; read.optimized=true reads the snapshot alone",
          table_->name());
    }
  }

  std::shared_ptr<table_client> table_;
  bucket shard_;
  offset at_;
  columnar::schema_ptr columns_;
  std::shared_ptr<table_descriptor const> descriptor_;
  key_encoder keys_;
  std::map<std::int16_t, std::shared_ptr<row_schema const>> schemas_;
  bool copying_ = false;
  bool check_keys_ = false;
  std::optional<merged> merged_;
  merged::iterator cursor_;
  /// The keys and values of the next batch, by turns, and where each ends.
  std::string bytes_;
  std::vector<std::size_t> ends_;
};

}  // namespace tailrace::fluss::detail
