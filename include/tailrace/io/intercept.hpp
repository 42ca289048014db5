#pragma once

// The seam through which a test watches, delays or breaks each I/O call of the process.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

namespace tailrace::io {

enum class operation : std::uint8_t {
  read,  ///< A whole file, or a range of an open one.
  open,
  stat,
  list,
  make_folder,
  create,
  write,
  close,
  sync,  ///< A file or a folder.
  rename,
  link,  ///< The step at which an exclusive write appears.
  remove,
  catalog_read,
  catalog_write,  ///< The step at which a catalog's entry changes.
};

/// Local locations come as bare paths.
struct call {
  operation what = operation::read;
  std::string_view location;
  /// The new name, for rename and link.
  std::string_view target;
};

/// What is to go wrong with a call. The default is nothing.
struct fault {
  /// An errno to fail with.
  int error = 0;
  /// The call takes effect before it fails, as when a reply is lost.
  bool after_effect = false;
  /// A read gives half its bytes, in silence. A write stores half its bytes, and fails.
  bool truncate = false;
};

/// Called before each I/O call, on that call's thread. It may sleep.
using interceptor = std::function<fault(call const&)>;

namespace detail {

struct interception {
  std::atomic<bool> active = false;
  std::mutex mutex;
  std::shared_ptr<interceptor const> current;

  static interception& instance() {
    static interception only;
    return only;
  }

  std::shared_ptr<interceptor const> exchange(std::shared_ptr<interceptor const> next) {
    std::scoped_lock const lock(mutex);
    active = next != nullptr;
    return std::exchange(current, std::move(next));
  }
};

inline bool intercepting() { return interception::instance().active.load(std::memory_order_relaxed); }

inline fault consult(call const& next) {
  if (!intercepting()) return {};
  auto& state = interception::instance();
  std::unique_lock lock(state.mutex);
  auto const current = state.current;
  lock.unlock();
  return current ? (*current)(next) : fault{};
}

}  // namespace detail

/// Sends every I/O call of the process through `f` while it lives. A call under way may outlast it, so `f`
/// should own its state.
class scoped_interceptor {
 public:
  explicit scoped_interceptor(interceptor f)
      : previous_(detail::interception::instance().exchange(std::make_shared<interceptor>(std::move(f)))) {}
  scoped_interceptor(scoped_interceptor const&) = delete;
  scoped_interceptor& operator=(scoped_interceptor const&) = delete;
  ~scoped_interceptor() { detail::interception::instance().exchange(std::move(previous_)); }

 private:
  std::shared_ptr<interceptor const> previous_;
};

}  // namespace tailrace::io
