#pragma once

// Splits choose their keys by these hashes, so they take no seed and are the same in every process.

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tailrace::columnar {

namespace detail {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint64_t odd_golden = 0x9e3779b97f4a7c15;
inline constexpr std::uint64_t odd_root2 = 0x6a09e667f3bcc909;
inline constexpr std::uint64_t odd_root3 = 0xbb67ae8584caa73b;

template <class T>
T load(void const* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline std::uint64_t folded_product(std::uint64_t a, std::uint64_t b) {
  auto const product = static_cast<__uint128_t>(a) * b;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

/// memcmp, without the call for short keys.
[[gnu::always_inline]] inline bool same_bytes(char const* a, char const* b, std::size_t size) {
  auto const ends_agree = [&]<class Word>(Word) {
    std::size_t const last = size - sizeof(Word);
    return ((load<Word>(a) ^ load<Word>(b)) | (load<Word>(a + last) ^ load<Word>(b + last))) == 0;
  };
  if (size >= 8 && size <= 16) return ends_agree(std::uint64_t{});
  if (size > 16 && size <= 32) return ends_agree(__uint128_t{});
  if (size >= 4 && size < 8) return ends_agree(std::uint32_t{});
  return std::string_view(a, size) == std::string_view(b, size);
}

}  // namespace detail

/// One to one, so equal hashes mean equal words. The high bits are the best mixed.
constexpr std::uint64_t hash_word(std::uint64_t word) {
  word *= detail::odd_golden;
  return (word ^ (word >> 32)) * detail::odd_root3;
}

[[gnu::always_inline]] inline std::uint64_t hash_bytes(std::string_view bytes) {
  using detail::load;
  auto const step = [](std::uint64_t state, std::uint64_t a, std::uint64_t b) {
    return detail::folded_product(a ^ detail::odd_root2, b ^ state) + std::rotl(state, 23) + (a ^ b);
  };
  char const* at = bytes.data();
  std::size_t const size = bytes.size();
  char const* const end = at + size;
  std::uint64_t state = (size + 1) * detail::odd_golden;
  if (size > 16) {
    for (; end - at > 16; at += 16) state = step(state, load<std::uint64_t>(at), load<std::uint64_t>(at + 8));
    state = step(state, load<std::uint64_t>(end - 16), load<std::uint64_t>(end - 8));
  } else if (size >= 8) {
    state = step(state, load<std::uint64_t>(at), load<std::uint64_t>(end - 8));
  } else if (size >= 4) {
    state = step(state, load<std::uint32_t>(at), load<std::uint32_t>(end - 4));
  } else if (size > 0) {
    auto const byte = [](char const* from) -> std::uint64_t { return load<std::uint8_t>(from); };
    state = step(state, byte(at) | (byte(at + (size / 2)) << 8), byte(end - 1));
  }
  return detail::folded_product(state, detail::odd_root3);
}

}  // namespace tailrace::columnar
