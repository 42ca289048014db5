#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "tailrace/time/timestamp.hpp"

namespace tailrace::http {

template <class T>
struct expiring {
  T value;
  /// Unset for a value that does not expire.
  std::optional<timestamp> expires;
};

/// A credential that is fetched on first use, and again once nine tenths of its life have passed or five
/// minutes of it are left, whichever is later. Copies share it, and may be used from several threads.
template <class T>
class refreshing {
 public:
  /// `fetch` runs on one thread at a time. What it throws reaches the caller of `get`.
  explicit refreshing(std::function<expiring<T>()> fetch) : state_(std::make_shared<state>()) {
    state_->fetch = std::move(fetch);
  }

  T get() const {
    std::scoped_lock const lock(state_->mutex);
    if (!state_->value || now() >= state_->renew_at) {
      auto fetched = state_->fetch();
      state_->value = std::move(fetched.value);
      state_->renew_at = fetched.expires ? renewal_time(*fetched.expires) : timestamp::max();
    }
    return *state_->value;
  }

  /// Forgets a value that a server refused, unless another thread has already replaced it.
  void reject(T const& refused) const {
    std::scoped_lock const lock(state_->mutex);
    if (state_->value == refused) state_->value.reset();
  }

 private:
  struct state {
    std::function<expiring<T>()> fetch;
    std::mutex mutex;
    std::optional<T> value;
    timestamp renew_at{};
  };

  static timestamp renewal_time(timestamp expires) {
    timestamp const fetched = now();
    if (expires <= fetched) return fetched;
    return expires - std::min<std::chrono::milliseconds>((expires - fetched) / 10, std::chrono::minutes{5});
  }

  std::shared_ptr<state> state_;
};

using bearer_token = refreshing<std::string>;

inline bearer_token fixed_token(std::string token) {
  return bearer_token([token = std::move(token)] { return expiring<std::string>{token, std::nullopt}; });
}

}  // namespace tailrace::http
