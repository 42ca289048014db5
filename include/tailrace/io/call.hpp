#pragma once

// What the local and S3 stores share: their entries, their errors, and the way a call meets the interceptor.

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "tailrace/io/intercept.hpp"
#include "tailrace/io/location.hpp"

namespace tailrace::io {

struct entry {
  /// Relative to the folder that was listed.
  std::string name;
  /// Of what a link points to.
  bool is_folder = false;
  bool is_link = false;
  /// -1 where a listing was not asked for sizes.
  std::int64_t size = -1;
  /// Of a file. Known whenever its size is.
  std::chrono::sys_seconds modified{};
};

struct list_options {
  /// Also lists what lies in subfolders, as `a/b/c`. Links to folders are not entered.
  bool recursive = false;
  /// Costs a call for each local file.
  bool sizes = false;
};

/// Spare capacity behind the bytes of a file that was read whole, for parsers that read ahead.
inline constexpr std::size_t read_padding = 64;

/// The largest file that is read whole.
inline constexpr std::int64_t max_whole_read = std::int64_t{1} << 31;

namespace detail {

constexpr std::string_view verb(operation what) {
  switch (what) {
    case operation::read:
    case operation::catalog_read:
      return "read";
    case operation::open:
      return "open";
    case operation::stat:
      return "look up";
    case operation::list:
      return "list";
    case operation::make_folder:
    case operation::create:
    case operation::link:
      return "create";
    case operation::sync:
      return "sync";
    case operation::rename:
      return "rename";
    case operation::remove:
      return "remove";
    default:
      return "write";
  }
}

[[noreturn]] inline void fail_call(operation what, std::string_view location, int number = errno) {
  auto const message =
      fmt::format("cannot {} {}: {}", verb(what), location, std::generic_category().message(number));
  if (number == ENOENT) throw missing_file_error(message);
  throw io_error(message);
}

/// Runs one I/O call under the interceptor. `act` may take a bool, which tells it to truncate.
template <class Act>
auto perform(call const& next, Act act) {
  auto const planned = consult(next);
  auto const run = [&] {
    if constexpr (std::is_invocable_v<Act&, bool>) {
      return act(planned.truncate);
    } else {
      return act();
    }
  };
  if (planned.error == 0) return run();
  if (planned.after_effect) static_cast<void>(run());
  fail_call(next.what, next.location, planned.error);
}

inline std::string buffer_for(std::string_view location, std::int64_t size) {
  if (size > max_whole_read) {
    fail<data_error>("{} has {} bytes, past the limit of 2 GiB for a file of its kind", location, size);
  }
  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(size) + read_padding);
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

}  // namespace detail
}  // namespace tailrace::io
