#pragma once

#include <cstdint>
#include <string_view>

#include "tailrace/options.hpp"

namespace tailrace {

enum class write_mode : std::uint8_t {
  copy_on_write,  ///< Rewrites each file that holds a changed row.
  merge_on_read,  ///< Notes which rows are gone, and leaves their files as they are.
};

enum class isolation_level : std::uint8_t {
  serializable,  ///< Also fails if rows that it might have matched were added meanwhile.
  snapshot,      ///< Fails only if rows that it changes were changed meanwhile.
};

constexpr std::string_view format_as(write_mode mode) {
  return mode == write_mode::copy_on_write ? "copy-on-write" : "merge-on-read";
}

constexpr std::string_view format_as(isolation_level level) {
  return level == isolation_level::serializable ? "serializable" : "snapshot";
}

namespace detail {

template <class Choice>
Choice parse_either(std::string_view text, std::string_view name, Choice first, Choice second) {
  if (equal_ignoring_case(trim(text), format_as(first))) return first;
  if (equal_ignoring_case(trim(text), format_as(second))) return second;
  fail<usage_error>("{} is '{}'; give {} or {}", name, text, format_as(first), format_as(second));
}

}  // namespace detail

/// Takes any letter case. `name` is the setting that the usage_error blames.
inline write_mode parse_write_mode(std::string_view text, std::string_view name = "the write mode") {
  return detail::parse_either(text, name, write_mode::copy_on_write, write_mode::merge_on_read);
}

inline isolation_level parse_isolation_level(std::string_view text,
                                             std::string_view name = "the isolation level") {
  return detail::parse_either(text, name, isolation_level::serializable, isolation_level::snapshot);
}

}  // namespace tailrace
