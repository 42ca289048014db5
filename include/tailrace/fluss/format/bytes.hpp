#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"

namespace tailrace::fluss::detail {

static_assert(std::endian::native == std::endian::little, "Fluss's records are read in place");

/// The most that one reply may hold, and so one stored batch.
inline constexpr std::int64_t max_frame_bytes = std::int64_t{256} << 20;
/// The most that the chosen columns of one batch may decode to.
inline constexpr std::int64_t max_decoded_bytes = std::int64_t{1} << 30;

/// Throws data_error unless the range lies within `bytes`.
inline std::string_view piece(std::string_view bytes, std::int64_t at, std::int64_t size) {
  if (at < 0 || size < 0 || at > std::ssize(bytes) || size > std::ssize(bytes) - at) [[unlikely]] {
    fail<data_error>("{} bytes at {} lie outside the {} that are there", size, at, bytes.size());
  }
  return {bytes.data() + at, static_cast<std::size_t>(size)};
}

/// A little-endian value at any alignment.
template <class T>
T load(std::string_view bytes, std::int64_t at = 0) {
  T value;
  std::memcpy(&value, piece(bytes, at, sizeof value).data(), sizeof value);
  return value;
}

template <class T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<char const*>(&value), sizeof value);
}

/// These remove what they read from the front of `rest`.
inline std::string_view take(std::string_view& rest, std::int64_t size) {
  auto const front = piece(rest, 0, size);
  rest.remove_prefix(front.size());
  return front;
}

template <class T>
T take(std::string_view& rest) {
  return load<T>(take(rest, sizeof(T)));
}

inline std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    auto const byte = take<std::uint8_t>(rest);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail<data_error>("a varint is longer than 10 bytes");
}

inline void append_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

}  // namespace tailrace::fluss::detail
