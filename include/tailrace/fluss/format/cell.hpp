#pragma once

// One value as the row formats hold it, and how each of them lays it out.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tailrace/fluss/format/bytes.hpp"
#include "tailrace/fluss/format/schema.hpp"

namespace tailrace::fluss::detail {

struct cell {
  /// Text, a long decimal in big-endian order, or a nested value.
  std::string_view bytes;
  /// An integer, a short decimal, a time in milliseconds, or the bits of a float.
  std::int64_t number = 0;
  std::int32_t nanos = 0;
  bool valid = false;
};

inline cell number_cell(std::int64_t number, std::int32_t nanos = 0) { return {{}, number, nanos, true}; }
inline cell bytes_cell(std::string_view bytes) { return {bytes, 0, 0, true}; }

inline bool bit_at(std::string_view bits, std::size_t index) {
  return (static_cast<std::uint8_t>(bits[index / 8]) >> index % 8 & 1) != 0;
}

/// The size of a value in an array's fixed part.
constexpr int slot_bytes(storage stored) {
  if (stored == storage::int8) return 1;
  if (stored == storage::int16) return 2;
  return stored == storage::int32 || stored == storage::float32 ? 4 : 8;
}

inline cell take_fixed(storage stored, std::string_view& rest) {
  switch (slot_bytes(stored)) {
    case 1:
      return number_cell(take<std::int8_t>(rest));
    case 2:
      return number_cell(take<std::int16_t>(rest));
    case 4:
      return number_cell(take<std::int32_t>(rest));
    default:
      return number_cell(take<std::int64_t>(rest));
  }
}

inline cell take_compacted(data_type const& type, std::string_view& rest) {
  switch (type.stored) {
    case storage::int32:
      return number_cell(static_cast<std::int32_t>(take_varint(rest)));
    case storage::int64:
      return number_cell(static_cast<std::int64_t>(take_varint(rest)));
    case storage::millis_and_nanos: {
      auto const millis = static_cast<std::int64_t>(take_varint(rest));
      return number_cell(millis, static_cast<std::int32_t>(take_varint(rest)));
    }
    case storage::bytes:
    case storage::padded:
      return bytes_cell(take(rest, static_cast<std::int32_t>(take_varint(rest))));
    default:
      return take_fixed(type.stored, rest);
  }
}

/// An indexed row has room for the length of each value whose size varies.
inline std::int64_t size_list_bytes(record_format format, std::span<data_type const> types) {
  return format == record_format::indexed ? 4 * std::ranges::count(types, storage::bytes, &data_type::stored)
                                          : 0;
}

/// `sizes` holds the lengths of the row's variable-size values that are not null.
inline cell take_indexed(data_type const& type, std::string_view& sizes, std::string_view& rest) {
  switch (type.stored) {
    case storage::millis_and_nanos: {
      auto const millis = take<std::int64_t>(rest);
      return number_cell(millis, take<std::int32_t>(rest));
    }
    case storage::bytes:
      return bytes_cell(take(rest, take<std::int32_t>(sizes)));
    case storage::padded: {
      auto const bytes = take(rest, type.width);
      return bytes_cell(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
    }
    default:
      return take_fixed(type.stored, rest);
  }
}

/// Appends the elements of an array, which both formats lay out alike: a count, null bits, a slot for each
/// element, and then what does not fit a slot. Those values must not overlap, so that nesting cannot multiply
/// the input.
inline void append_elements(data_type const& element, std::string_view array, std::vector<cell>& cells) {
  std::string_view rest = array;
  std::int64_t const count = take<std::uint32_t>(rest);
  auto const nulls = take(rest, (count + 31) / 32 * 4);
  auto slots = take(rest, count * slot_bytes(element.stored));
  std::int64_t used = std::ssize(array) - std::ssize(rest);
  auto const outside = [&](std::int64_t at, std::int64_t size) {
    if (at < used) fail<data_error>("the values of an array overlap");
    used = at + size;
    return piece(array, at, size);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    auto const slot = slots;
    cell value = take_fixed(element.stored, slots);
    auto const high = value.number >> 32;
    auto const low = static_cast<std::int32_t>(value.number);
    if (bit_at(nulls, i)) {
      value = {};
    } else if (element.stored == storage::millis_and_nanos) {
      value = number_cell(load<std::int64_t>(outside(high, 8)), low);
    } else if (element.stored == storage::bytes || element.stored == storage::padded) {
      // The top bit marks up to seven bytes that lie in the slot itself.
      value = bytes_cell(value.number < 0 ? piece(slot.substr(0, 7), 0, slot[7] & 0x7F) : outside(high, low));
    }
    cells.push_back(value);
  }
}

}  // namespace tailrace::fluss::detail
