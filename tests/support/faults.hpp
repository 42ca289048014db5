#pragma once

// Fault injection over io::storage: a sweep of every I/O call, a call log, and a power cut.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tailrace/io/call.hpp"

namespace support {

/// The process's descriptors that are open on something under `folder`.
inline int open_files_under(std::filesystem::path const& folder) {
  int count = 0;
  for (auto const& link : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    count += std::filesystem::read_symlink(link, gone).native().starts_with(folder.native()) ? 1 : 0;
  }
  return count;
}

enum class fault_kind : std::uint8_t {
  fail,        ///< One call fails with EIO.
  lost_reply,  ///< One call that changes something takes effect, then fails.
  truncate,    ///< One read or write is cut in half.
  delay,       ///< One call is slow.
  full_disk,   ///< From one call on, all that needs space fails.
  outage,      ///< From one call on, everything fails.
};

inline std::vector<fault_kind> const all_faults{fault_kind::fail,      fault_kind::lost_reply,
                                                fault_kind::truncate,  fault_kind::delay,
                                                fault_kind::full_disk, fault_kind::outage};

inline bool applies(fault_kind kind, tailrace::io::operation what) {
  using enum tailrace::io::operation;
  switch (kind) {
    case fault_kind::lost_reply:
      return what == close || what == rename || what == link || what == remove || what == catalog_write;
    case fault_kind::truncate:
      return what == read || what == write;
    case fault_kind::full_disk:
      return what == make_folder || what == create || what == write || what == link || what == catalog_write;
    default:
      return true;
  }
}

/// Breaks the call numbered `index`, from 0, among those to which `kind` applies.
class injected_fault {
 public:
  injected_fault(fault_kind kind, int index)
      : guard_([kind, index, state = state_](tailrace::io::call const& call) -> tailrace::io::fault {
          if (!applies(kind, call.what)) return {};
          auto const number = state->calls++;
          bool const lasting = kind == fault_kind::full_disk || kind == fault_kind::outage;
          if (number < index || (number > index && !lasting)) return {};
          if (number == index) {
            std::scoped_lock const lock(state->mutex);
            state->victim = fmt::format("{} {}", tailrace::io::detail::verb(call.what), call.location);
          }
          if (kind == fault_kind::delay) std::this_thread::sleep_for(std::chrono::milliseconds(5));
          if (kind == fault_kind::delay || kind == fault_kind::truncate) {
            return {.truncate = kind == fault_kind::truncate};
          }
          return {kind == fault_kind::full_disk ? ENOSPC : EIO, kind == fault_kind::lost_reply};
        }) {}

  /// The call that was broken; empty if there were too few.
  std::string victim() const {
    std::scoped_lock const lock(state_->mutex);
    return state_->victim;
  }

 private:
  struct shared {
    std::atomic<int> calls = 0;
    std::mutex mutex;
    std::string victim;
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
  tailrace::io::scoped_interceptor guard_;
};

struct outcome {
  fault_kind kind = fault_kind::fail;
  bool failed = false;
  /// The failure was a commit_unknown_error.
  bool unknown = false;
  std::string message;
};

/// For each kind of fault and each I/O call in turn: `state = prepare()`, `operate(state)` under the fault,
/// and `verify(state, outcome)` without it. Only a tailrace::error may come out, and none for a mere delay
/// or for the last run of each kind, in which nothing is broken. Returns the number of faults injected.
template <class Prepare, class Operate, class Verify>
int sweep_faults(Prepare prepare, Operate operate, Verify verify,
                 std::vector<fault_kind> const& kinds = all_faults) {
  int injected = 0;
  for (auto const kind : kinds) {
    for (int index = 0;; ++index, ++injected) {
      auto state = prepare();
      outcome result{kind};
      std::string victim;
      {
        injected_fault const fault(kind, index);
        try {
          operate(state);
        } catch (tailrace::error const& failure) {
          bool const unknown = dynamic_cast<tailrace::commit_unknown_error const*>(&failure) != nullptr;
          result = {kind, true, unknown, failure.what()};
        }
        victim = fault.victim();
      }
      INFO(fmt::format("fault kind {} at call {} ({}): {}", static_cast<int>(kind), index, victim,
                       result.message));
      if (victim.empty() || kind == fault_kind::delay) CHECK_FALSE(result.failed);
      verify(state, result);
      if (victim.empty()) break;
    }
  }
  return injected;
}

/// Notes every I/O call while it lives.
class call_log {
 public:
  call_log()
      : guard_([state = state_](tailrace::io::call const& call) {
          std::scoped_lock const lock(state->mutex);
          state->calls.emplace_back(call.what, call.location);
          return tailrace::io::fault{};
        }) {}

  std::vector<std::string> locations(tailrace::io::operation what) const {
    std::scoped_lock const lock(state_->mutex);
    std::vector<std::string> found;
    for (auto const& [each, location] : state_->calls) {
      if (each == what) found.push_back(location);
    }
    return found;
  }

 private:
  struct shared {
    std::mutex mutex;
    std::vector<std::pair<tailrace::io::operation, std::string>> calls;
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
  tailrace::io::scoped_interceptor guard_;
};

/// Follows what local writes have been synced. From the call numbered `index` on, all I/O fails.
class power_cut {
 public:
  explicit power_cut(int index = INT32_MAX)
      : guard_([index, state = state_](tailrace::io::call const& call) -> tailrace::io::fault {
          std::scoped_lock const lock(state->mutex);
          if (state->calls++ >= index) return state->reached = true, tailrace::io::fault{EIO};
          state->follow(call);
          return {};
        }) {}

  bool reached() const {
    std::scoped_lock const lock(state_->mutex);
    return state_->reached;
  }

  /// Empties the files whose bytes were not synced. With `names`, also drops what no synced folder names.
  void lose_unsynced(bool names = true) const {
    std::scoped_lock const lock(state_->mutex);
    std::error_code gone;
    for (auto const& path : state_->bytes) std::filesystem::resize_file(path, 0, gone);
    if (!names) return;
    for (auto const& path : state_->names) std::filesystem::remove_all(path, gone);
  }

 private:
  struct shared {
    std::mutex mutex;
    int calls = 0;
    bool reached = false;
    std::set<std::string> bytes;
    std::set<std::string> names;

    void follow(tailrace::io::call const& call) {
      using enum tailrace::io::operation;
      std::string const path(call.location);
      std::string const target(call.target);
      bool const moves = call.what == rename || (call.what == link && !std::filesystem::exists(target));
      if ((call.what == create || call.what == make_folder) && !std::filesystem::exists(path))
        names.insert(path);
      if (call.what == create) bytes.insert(path);
      if (moves && !std::filesystem::exists(target)) names.insert(target);
      if (moves && bytes.contains(path)) bytes.insert(target);
      if (call.what == sync) {
        bytes.erase(path);
        std::erase_if(names, [&](auto const& name) { return tailrace::io::parent(name) == path; });
      }
    }
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
  tailrace::io::scoped_interceptor guard_;
};

/// For each I/O call in turn: `prepare()`, `operate()` with the power cut at that call, and then, with all
/// that was not synced lost, `verify(whether operate returned)`. In the last run the cut comes after the end.
template <class Prepare, class Operate, class Verify>
void sweep_power_cuts(Prepare prepare, Operate operate, Verify verify) {
  for (bool const names_too : {false, true}) {
    for (int step = 0, reached = 1; reached != 0; ++step) {
      INFO("power cut at call ", step, ", names lost: ", names_too);
      prepare();
      bool reported = false;
      {
        power_cut const cut(step);
        try {
          operate();
          reported = true;
        } catch (tailrace::error const&) {
          CHECK(cut.reached());
        }
        reached = cut.reached() ? 1 : 0;
        cut.lose_unsynced(names_too);
      }
      verify(reported);
    }
  }
}

}  // namespace support
