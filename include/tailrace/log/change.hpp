#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "tailrace/time/timestamp.hpp"

namespace tailrace {

enum class change_kind : std::uint8_t { insert, update_before, update_after, remove };

constexpr bool is_addition(change_kind kind) {
  return kind == change_kind::insert || kind == change_kind::update_after;
}

/// The spelling in the `_change_type` column.
constexpr std::string_view format_as(change_kind kind) {
  switch (kind) {
    case change_kind::insert:
      return "insert";
    case change_kind::update_before:
      return "update_before";
    case change_kind::update_after:
      return "update_after";
    case change_kind::remove:
      break;
  }
  return "delete";
}

/// One row-level change, with the time of the commit that made it.
template <class Row>
struct change {
  using row_type = Row;

  change_kind kind = change_kind::insert;
  Row row{};
  timestamp time{};

  friend constexpr bool operator==(change const&, change const&) = default;
};

}  // namespace tailrace

template <>
struct fmt::formatter<tailrace::change_kind> : fmt::formatter<std::string_view> {
  auto format(tailrace::change_kind kind, fmt::format_context& out) const {
    return fmt::formatter<std::string_view>::format(format_as(kind), out);
  }
};
