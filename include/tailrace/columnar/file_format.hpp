#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "tailrace/options.hpp"

namespace tailrace::columnar {

/// `table` is aligned text for people, and `arrow` is the IPC format.
enum class file_format : std::uint8_t { table, csv, jsonl, arrow, parquet };

/// The format that a name or a file extension stands for, in any letter case.
constexpr std::optional<file_format> format_named(std::string_view name) {
  constexpr auto names = std::to_array<std::pair<std::string_view, file_format>>({
      {"table", file_format::table},
      {"csv", file_format::csv},
      {"tsv", file_format::csv},
      {"jsonl", file_format::jsonl},
      {"ndjson", file_format::jsonl},
      {"json", file_format::jsonl},
      {"arrow", file_format::arrow},
      {"arrows", file_format::arrow},
      {"feather", file_format::arrow},
      {"ipc", file_format::arrow},
      {"parquet", file_format::parquet},
      {"pq", file_format::parquet},
  });
  for (auto const& [known, format] : names) {
    if (tailrace::detail::equal_ignoring_case(name, known)) return format;
  }
  return std::nullopt;
}

constexpr std::string_view extension_of(std::string_view path) {
  auto const dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? std::string_view{} : path.substr(dot + 1);
}

}  // namespace tailrace::columnar
