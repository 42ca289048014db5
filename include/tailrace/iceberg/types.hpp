#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/options.hpp"

namespace tailrace::iceberg {

enum class type_id : std::uint8_t {
  boolean,
  int32,
  int64,
  float32,
  float64,
  date,
  time,
  timestamp,
  timestamptz,
  timestamp_ns,
  timestamptz_ns,
  string,
  uuid,
  binary,
  unknown,
  variant,
  decimal,
  fixed,
  geometry,
  geography,
  structure,
  list,
  map,
};

struct field;

struct type {
  type_id id = type_id::unknown;
  /// The digits of a decimal, or the bytes of a fixed.
  std::int32_t width = 0;
  std::int32_t scale = 0;
  /// What follows the name of a geometry or geography, such as "(srid:3857)".
  std::string parameters;
  /// A struct's fields, a list's `element`, or a map's `key` and `value`.
  std::vector<field> fields;

  bool nested() const { return id >= type_id::structure; }
  bool floating() const { return id == type_id::float32 || id == type_id::float64; }
};

struct field {
  std::int32_t id = 0;
  std::string name;
  iceberg::type type;
  bool required = false;
  std::string doc;
  /// As JSON text; empty if there is none.
  std::string initial_default;
  std::string write_default;
};

struct schema {
  std::int32_t id = 0;
  std::vector<field> fields;
  std::vector<std::int32_t> identifier_field_ids;
};

/// Types may nest this deep.
inline constexpr int max_type_depth = 100;

/// The ids that the format reserves.
namespace reserved_id {
inline constexpr std::int32_t position = 2147483645;
inline constexpr std::int32_t delete_file_path = 2147483546;
inline constexpr std::int32_t delete_position = 2147483545;
inline constexpr std::int32_t row_id = 2147483540;
inline constexpr std::int32_t last_updated_sequence_number = 2147483539;
}  // namespace reserved_id

/// The fields that lead to the one with this id, outermost first and itself last; empty if there is none.
inline std::vector<field const*> path_to(std::span<field const> fields, std::int32_t id) {
  for (field const& candidate : fields) {
    if (candidate.id == id) return {&candidate};
    if (auto path = path_to(candidate.type.fields, id); !path.empty()) {
      path.insert(path.begin(), &candidate);
      return path;
    }
  }
  return {};
}

/// The field with this id at any depth, or null.
inline field const* find_field(std::span<field const> fields, std::int32_t id) {
  for (field const& candidate : fields) {
    if (candidate.id == id) return &candidate;
    if (field const* found = find_field(candidate.type.fields, id)) return found;
  }
  return nullptr;
}

/// The one of these fields that has exactly this name, or null.
inline field const* find_field(std::span<field const> fields, std::string_view name) {
  auto const found = std::ranges::find(fields, name, &field::name);
  return found == fields.end() ? nullptr : &*found;
}

inline std::int32_t highest_field_id(std::span<field const> fields) {
  std::int32_t highest = 0;
  for (field const& each : fields) highest = std::max({highest, each.id, highest_field_id(each.type.fields)});
  return highest;
}

namespace detail {

/// In the order of type_id.
inline constexpr std::array<std::string_view, 23> type_names = {
    "boolean",     "int",          "long",           "float",     "double", "date",   "time",    "timestamp",
    "timestamptz", "timestamp_ns", "timestamptz_ns", "string",    "uuid",   "binary", "unknown", "variant",
    "decimal",     "fixed",        "geometry",       "geography", "struct", "list",   "map"};

inline std::int32_t type_parameter(std::string_view text, std::int32_t low, std::int32_t high,
                                   std::string_view whole) {
  auto const number = tailrace::detail::parse_integer(tailrace::detail::trim(text));
  if (!number || *number < low || *number > high) fail<data_error>("'{}' is not a valid type", whole);
  return static_cast<std::int32_t>(*number);
}

}  // namespace detail

/// A primitive type as metadata spells it; "struct", "list" or "map" for the others.
inline std::string format_as(type const& of) {
  if (of.id == type_id::decimal) return fmt::format("decimal({}, {})", of.width, of.scale);
  if (of.id == type_id::fixed) return fmt::format("fixed[{}]", of.width);
  return std::string(detail::type_names.at(static_cast<std::size_t>(of.id))) + of.parameters;
}

/// Throws unsupported_error for a name that formats 1 to 3 do not have.
inline type parse_primitive(std::string_view text) {
  auto const name = text.substr(0, text.find_first_of("(["));
  auto const rest = text.substr(name.size());
  auto const* const found = std::ranges::find_if(detail::type_names, [&](std::string_view known) {
    return tailrace::detail::equal_ignoring_case(known, tailrace::detail::trim(name));
  });
  type parsed{.id = static_cast<type_id>(found - detail::type_names.begin())};
  if (parsed.nested() || (parsed.id < type_id::decimal && !rest.empty())) {
    fail<unsupported_error>("the type '{}' is not one of Iceberg formats 1 to 3", text);
  }
  auto const inside = rest.size() < 2 ? std::string_view{} : rest.substr(1, rest.size() - 2);
  if (parsed.id == type_id::decimal) {
    auto const comma = inside.find(',');
    parsed.width = detail::type_parameter(inside.substr(0, comma), 1, 38, text);
    parsed.scale =
        detail::type_parameter(comma == std::string_view::npos ? "" : inside.substr(comma + 1), 0, 38, text);
  } else if (parsed.id == type_id::fixed) {
    parsed.width = detail::type_parameter(inside, 0, 1 << 24, text);
  } else {
    parsed.parameters = rest;
  }
  return parsed;
}

}  // namespace tailrace::iceberg
