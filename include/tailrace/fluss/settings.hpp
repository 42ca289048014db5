#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/fluss/transport.hpp"
#include "tailrace/options.hpp"

namespace tailrace::fluss {

/// The options that a catalog knows, beside those of io::storage.
inline constexpr std::array<std::string_view, 10> option_names = {
    "catalog-name",
    "default-database",
    "client.request-timeout",
    "client.security.protocol",
    "client.security.sasl.mechanism",
    "client.security.sasl.username",
    "client.security.sasl.password",
    "client.scanner.log.check-crc",
    "client.scanner.log.fetch.max-bytes-for-bucket",
    "client.scanner.io.tmpdir",
};

namespace detail {

using tailrace::detail::equal_ignoring_case;
using tailrace::detail::parse_integer;
using tailrace::detail::trim;

inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (auto const piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

/// A whole number and a unit. Each unit has its spellings, divided by `|`.
inline std::optional<std::int64_t> parse_quantity(
    std::string_view text, std::initializer_list<std::pair<std::string_view, std::int64_t>> units) {
  text = trim(text);
  auto const digits = std::min(text.find_first_not_of("0123456789"), text.size());
  auto const count = parse_integer(text.substr(0, digits));
  for (auto const& [spellings, scale] : units) {
    for (auto const& spelling : split(spellings, '|')) {
      if (!count || !equal_ignoring_case(spelling, trim(text.substr(digits)))) continue;
      if (*count <= std::numeric_limits<std::int64_t>::max() / 4 / scale) return *count * scale;
    }
  }
  return std::nullopt;
}

/// These take Fluss's spellings.
inline std::optional<std::int64_t> parse_millis(std::string_view text) {
  return parse_quantity(text, {{"|ms|milli|millis|millisecond|milliseconds", 1},
                               {"s|sec|secs|second|seconds", 1000},
                               {"m|min|minute|minutes", 60'000},
                               {"h|hour|hours", 3'600'000},
                               {"d|day|days", 86'400'000}});
}

inline std::optional<std::int64_t> parse_bytes(std::string_view text) {
  return parse_quantity(text, {{"|b|bytes", 1}, {"k|kb|kibibytes", 1 << 10}, {"m|mb|mebibytes", 1 << 20}});
}

/// `fluss://host:port`, or several `host:port` divided by commas. The scheme and the port may be left out.
inline std::vector<endpoint> parse_servers(std::string_view uri) {
  constexpr std::string_view scheme = "fluss://";
  if (uri.find('@') != std::string_view::npos) {
    fail<usage_error>("a Fluss address takes no login; use client.security.sasl.username and its password");
  }
  auto list = trim(uri);
  if (equal_ignoring_case(list.substr(0, scheme.size()), scheme)) list.remove_prefix(scheme.size());
  if (list.ends_with('/')) list.remove_suffix(1);
  std::vector<endpoint> servers;
  for (auto const& entry : split(list, ',')) {
    auto host = trim(entry);
    std::int64_t port = 9123;
    if (auto const colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
      port = parse_integer(host.substr(colon + 1)).value_or(0);
      host = host.substr(0, colon);
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (host.empty() || host.find_first_of("/? ") != std::string_view::npos || port < 1 || port > 65535) {
      servers.clear();
      break;
    }
    servers.push_back({std::string(host), static_cast<std::uint16_t>(port)});
  }
  if (servers.empty()) {
    fail<usage_error>("'{}' is not a Fluss address; give fluss://host:port", uri.substr(0, uri.find('?')));
  }
  return servers;
}

struct client_settings {
  std::chrono::milliseconds timeout{30'000};
  /// The token of SASL/PLAIN.
  std::optional<std::string> login;
  bool check_crc = true;
  std::int64_t fetch_bytes = 4 << 20;
  std::string temporary_folder;

  explicit client_settings(options const& given)
      : login(login_of(given)),
        check_crc(bool_option(given, "client.scanner.log.check-crc").value_or(true)),
        temporary_folder(text_option(given, "client.scanner.io.tmpdir").value_or("")) {
    if (auto const text = text_option(given, "client.request-timeout")) {
      timeout = std::chrono::milliseconds(parse_millis(*text).value_or(0));
      if (timeout.count() < 1 || timeout > std::chrono::days(1)) {
        fail<usage_error>("client.request-timeout is '{}'; give a time up to a day, such as 30s", *text);
      }
    }
    constexpr std::string_view fetch = "client.scanner.log.fetch.max-bytes-for-bucket";
    if (auto const text = text_option(given, fetch)) {
      fetch_bytes = parse_bytes(*text).value_or(0);
      if (fetch_bytes < 1 || fetch_bytes > 128 << 20) {
        fail<usage_error>("{} is '{}'; give a size up to 128mb, such as 4mb", fetch, *text);
      }
    }
  }

 private:
  static std::optional<std::string> login_of(options const& given) {
    auto const user = text_option(given, "client.security.sasl.username");
    auto const password = text_option(given, "client.security.sasl.password");
    auto const protocol = trim(
        text_option(given, "client.security.protocol").value_or(user || password ? "SASL" : "PLAINTEXT"));
    auto const mechanism = trim(text_option(given, "client.security.sasl.mechanism").value_or("PLAIN"));
    if (equal_ignoring_case(protocol, "PLAINTEXT")) return std::nullopt;
    if (!equal_ignoring_case(protocol, "SASL")) {
      fail<usage_error>("client.security.protocol is '{}'; give PLAINTEXT or SASL", protocol);
    }
    if (!equal_ignoring_case(mechanism, "PLAIN")) {
      fail<unsupported_error>("client.security.sasl.mechanism is '{}', but only PLAIN is supported",
                              mechanism);
    }
    if (!user || !password) {
      fail<usage_error>("a login needs both client.security.sasl.username and client.security.sasl.password");
    }
    if (user->find('\0') != std::string_view::npos || password->find('\0') != std::string_view::npos) {
      fail<usage_error>("a SASL user name or password cannot hold a NUL character");
    }
    return fmt::format("{0}{1}{0}{2}", '\0', *user, *password);
  }
};

}  // namespace detail
}  // namespace tailrace::fluss
