#pragma once

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/iceberg/lazy.hpp"

namespace tailrace::iceberg::detail {

/// One commit after another may delete a few rows of the same row group. This keeps such groups decoded, for
/// as long as there is room. Threads may share it.
class decoded_groups {
 public:
  using batches = std::vector<columnar::batch>;

  explicit decoded_groups(std::int64_t bytes) : room_(bytes) {}

  /// The batches that `next()` gives before a null. Null if there is no room for them, or if this is the
  /// first call with that name, since it may be the only one.
  template <class Next>
  std::shared_ptr<batches const> find(std::string const& name, Next next) {
    std::unique_lock lock(mutex_);
    if (room_ <= 0 && !groups_.contains(name)) return nullptr;
    auto const [group, is_new] = groups_.try_emplace(name);
    lock.unlock();
    if (!is_new) return group->second.get([&] { return decode(next); });
    room_ -= std::ssize(name);
    return nullptr;
  }

 private:
  /// The room that a group wastes by not fitting is not given back, so that is done only once.
  template <class Next>
  std::shared_ptr<batches const> decode(Next& next) {
    batches all;
    while (room_ > 0) {
      columnar::batch rows = next();
      if (!rows) return std::make_shared<batches const>(std::move(all));
      room_ -= arrow::util::TotalBufferSize(*rows);
      all.push_back(std::move(rows));
    }
    return nullptr;
  }

  std::atomic<std::int64_t> room_;
  std::mutex mutex_;
  std::map<std::string, lazy<std::shared_ptr<batches const>>> groups_;
};

}  // namespace tailrace::iceberg::detail
