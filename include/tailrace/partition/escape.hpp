#pragma once

// How partition keys and values are spelt in folder names. The rules are Paimon's, which are Hive's plus `}`.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace tailrace {

namespace detail {

constexpr bool needs_path_escape(char c) {
  auto const byte = static_cast<unsigned char>(c);
  return byte < 0x20 || byte == 0x7F ||
         std::string_view("\"#%'*/:=?\\{}[]^").find(c) != std::string_view::npos;
}

constexpr int hex_digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  if (c >= 'A' && c <= 'F') return c - 'A' + 10;
  if (c >= 'a' && c <= 'f') return c - 'a' + 10;
  return -1;
}

}  // namespace detail

inline std::string escape_path_name(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  escaped.reserve(text.size());
  for (char const c : text) {
    if (detail::needs_path_escape(c)) {
      auto const byte = static_cast<unsigned char>(c);
      escaped += {'%', digits[byte / 16], digits[byte % 16]};
    } else {
      escaped += c;
    }
  }
  return escaped;
}

/// Each `%XX` is one character from U+0000 to U+00FF, given in UTF-8. Any other `%` stands for itself.
inline std::string unescape_path_name(std::string_view name) {
  std::string text;
  text.reserve(name.size());
  for (std::size_t at = 0; at < name.size(); ++at) {
    int const high = name[at] == '%' && at + 2 < name.size() ? detail::hex_digit_value(name[at + 1]) : -1;
    int const low = high < 0 ? -1 : detail::hex_digit_value(name[at + 2]);
    if (low < 0) {
      text += name[at];
      continue;
    }
    int const code = (high * 16) + low;
    if (code < 0x80) {
      text += static_cast<char>(code);
    } else {
      text += {static_cast<char>(0xC0 + (code / 64)), static_cast<char>(0x80 + (code % 64))};
    }
    at += 2;
  }
  return text;
}

/// Whether no writer, however eagerly it escapes, spells this text in a second way.
constexpr bool has_one_path_spelling(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  });
}

/// Staging folders, markers and checksums: never data.
constexpr bool is_hidden_name(std::string_view name) {
  return name.starts_with('_') || name.starts_with('.');
}

/// Empty or only white space, by Java's definition, which takes in Unicode's spaces that allow a line break.
constexpr bool is_blank(std::string_view text) {
  constexpr std::string_view narrow = " \t\n\v\f\r\x1C\x1D\x1E\x1F";
  constexpr std::string_view wide =
      "\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200A\u2028\u2029\u205F\u3000";
  while (!text.empty()) {
    bool const is_narrow = narrow.find(text.front()) != std::string_view::npos;
    if (!is_narrow) {
      auto const at = text.size() < 3 ? std::string_view::npos : wide.find(text.substr(0, 3));
      if (at == std::string_view::npos || at % 3 != 0) return false;
    }
    text.remove_prefix(is_narrow ? 1 : 3);
  }
  return true;
}

}  // namespace tailrace
