#pragma once

// What the copies of a table handle share: the newest version seen, and the logs worked out from it.

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "tailrace/iceberg/plan/branch_log.hpp"

namespace tailrace::iceberg::detail {

class table_state {
 public:
  explicit table_state(std::shared_ptr<table_pointer const> pointer)
      : pointer_(std::move(pointer)), files_(pointer_->load(nullptr)) {}

  std::shared_ptr<table_pointer const> const& pointer() const { return pointer_; }

  table_files files() const {
    std::scoped_lock const lock(mutex_);
    return files_;
  }

  /// Parses nothing unless the table has moved on.
  table_files refresh() {
    // One at a time, so that a slow load cannot put back an older version.
    std::scoped_lock const loading(load_mutex_);
    table_files const known = files();
    table_version loaded = pointer_->load(&known.version());
    if (loaded.metadata->uuid != known.metadata().uuid && !known.metadata().uuid.empty()) {
      fail<history_error>("{} was dropped and made again since it was opened; open it again",
                          pointer_->name());
    }
    return replace(std::move(loaded));
  }

  void adopt(table_version version) {
    std::scoped_lock const loading(load_mutex_);
    replace(std::move(version));
  }

  /// The log of a ref in the version `at`.
  std::shared_ptr<branch_log const> log(table_files const& at, std::string const& ref) {
    std::scoped_lock const lock(mutex_);
    if (at.version().metadata != files_.version().metadata) return log_of(at, at.metadata().head(ref), ref);
    auto& kept = logs_[ref];
    if (!kept) kept = log_of(at, at.metadata().head(ref), ref);
    return kept;
  }

  std::shared_ptr<branch_log const> log_of(table_files const& at, snapshot const* head,
                                           std::string_view ref) const {
    return std::make_shared<branch_log const>(at, head, ref, roots_);
  }

  /// A scan pins a head, and may run again after that has expired. Remembering the last heads tells such an
  /// id from one that was mistyped.
  void remember_head(offset head) {
    std::scoped_lock const lock(mutex_);
    if (!heads_.empty() && heads_.back() == head) return;
    if (heads_.size() == 4096) heads_.pop_front();
    heads_.push_back(head);
  }

  bool was_head(offset id) const {
    std::scoped_lock const lock(mutex_);
    return std::ranges::find(heads_, id) != heads_.end();
  }

 private:
  table_files replace(table_version version) {
    std::scoped_lock const lock(mutex_);
    if (version.metadata != files_.version().metadata) logs_.clear();
    files_ = files_.at(std::move(version));
    return files_;
  }

  std::shared_ptr<table_pointer const> pointer_;
  std::shared_ptr<root_finder> roots_ = std::make_shared<root_finder>();
  std::mutex load_mutex_;
  mutable std::mutex mutex_;
  table_files files_;
  std::map<std::string, std::shared_ptr<branch_log const>> logs_;
  std::deque<offset> heads_;
};

}  // namespace tailrace::iceberg::detail
