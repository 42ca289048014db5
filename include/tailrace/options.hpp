#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"

namespace tailrace {

/// Settings by their upstream names. A value is checked only when something asks for it.
using options = std::map<std::string, std::string, std::less<>>;

namespace detail {

constexpr std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  auto const first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

/// The whole of `text` as a decimal integer, or nothing.
inline std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  auto const [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace detail

/// The view is valid for as long as `settings` is unchanged.
inline std::optional<std::string_view> text_option(options const& settings, std::string_view name) {
  auto const found = settings.find(name);
  if (found == settings.end()) return std::nullopt;
  return found->second;
}

/// Throws usage_error unless the value is true or false, in any letter case.
inline std::optional<bool> bool_option(options const& settings, std::string_view name) {
  auto const text = text_option(settings, name);
  if (!text) return std::nullopt;
  if (detail::equal_ignoring_case(detail::trim(*text), "true")) return true;
  if (detail::equal_ignoring_case(detail::trim(*text), "false")) return false;
  fail<usage_error>("{} is '{}'; give true or false", name, *text);
}

/// Throws usage_error unless the value is a whole number of at least `minimum`.
inline std::optional<std::int64_t> integer_option(options const& settings, std::string_view name,
                                                  std::int64_t minimum = 0) {
  auto const text = text_option(settings, name);
  if (!text) return std::nullopt;
  auto const value = detail::parse_integer(detail::trim(*text));
  if (!value || *value < minimum) {
    fail<usage_error>("{} is '{}'; give a whole number of at least {}", name, *text, minimum);
  }
  return value;
}

}  // namespace tailrace
