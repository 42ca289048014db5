#pragma once

#include <atomic>
#include <mutex>
#include <optional>

namespace tailrace::iceberg::detail {

/// A value that the first thread to need it makes. If that throws, the next one tries again.
template <class T>
class lazy {
 public:
  template <class Make>
  T const& get(Make make) const {
    std::scoped_lock const lock(mutex_);
    if (!value_) value_.emplace(make());
    is_made_ = true;
    return *value_;
  }

  /// Does not wait for a thread that is making it.
  bool is_made() const { return is_made_; }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
  mutable std::atomic<bool> is_made_ = false;
};

}  // namespace tailrace::iceberg::detail
