#pragma once

#include <fmt/format.h>

#include <charconv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace::http {

/// Names and values, in order: headers, a query or a form.
using fields = std::vector<std::pair<std::string, std::string>>;

/// Percent-encodes text so that it stays one path segment, query name or query value.
inline std::string encode(std::string_view text) {
  bool const is_dot_segment = text == "." || text == "..";
  std::string encoded;
  for (char const c : text) {
    bool const unreserved = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                            c == '-' || c == '_' || c == '~' || (c == '.' && !is_dot_segment);
    if (unreserved) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

/// Undoes `encode`. A `%` that two hexadecimal digits do not follow stands for itself.
inline std::string decode(std::string_view text) {
  std::string decoded;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = 0;
    bool const escaped = text.size() >= 3 && text.front() == '%' &&
                         std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escaped ? static_cast<char>(byte) : text.front();
    if (escaped) text.remove_prefix(2);
  }
  return decoded;
}

/// A query string without its `?`, or the body of an application/x-www-form-urlencoded request.
inline std::string encode_form(fields const& form) {
  std::string encoded;
  for (auto const& [name, value] : form) {
    encoded += fmt::format("{}{}={}", encoded.empty() ? "" : "&", encode(name), encode(value));
  }
  return encoded;
}

/// The URL without its login, query and fragment, any of which may hold a secret.
inline std::string printable(std::string_view url) {
  auto const scheme_end = url.find("://");
  auto const scheme = url.substr(0, scheme_end == std::string_view::npos ? 0 : scheme_end + 3);
  url.remove_prefix(scheme.size());
  url = url.substr(0, url.find_first_of("?#"));
  if (auto const login_end = url.rfind('@'); login_end != std::string_view::npos) {
    url.remove_prefix(login_end + 1);
  }
  return fmt::format("{}{}", scheme, url);
}

}  // namespace tailrace::http
