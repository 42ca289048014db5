#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

namespace tailrace::detail {

template <class Less, class Key>
concept natural_order = std::same_as<Less, std::ranges::less> || std::same_as<Less, std::less<>> ||
                        std::same_as<Less, std::less<Key>>;

/// A word that orders as its key does wherever two words differ. `is_whole_key`: equal words mean equal keys.
template <class Key, class Less>
struct sort_prefix {
  static constexpr bool is_whole_key = false;
  static constexpr std::uint64_t of(Key const& /*key*/) { return 0; }
};

template <std::integral Key, natural_order<Key> Less>
  requires(sizeof(Key) <= 8)
struct sort_prefix<Key, Less> {
  static constexpr bool is_whole_key = true;
  static constexpr std::uint64_t of(Key key) {
    return static_cast<std::uint64_t>(key) ^ (std::is_signed_v<Key> ? std::uint64_t{1} << 63U : 0);
  }
};

template <class Key, natural_order<Key> Less>
  requires std::same_as<Key, std::string> || std::same_as<Key, std::string_view>
struct sort_prefix<Key, Less> {
  static constexpr bool is_whole_key = false;
  static constexpr std::uint64_t of(std::string_view key) {
    std::uint64_t word = 0;
    if (key.size() >= 8 && std::endian::native == std::endian::little && !std::is_constant_evaluated()) {
      std::memcpy(&word, key.data(), 8);
      return __builtin_bswap64(word);
    }
    for (std::size_t i = 0; i < 8; ++i)
      word = word << 8U | (i < key.size() ? static_cast<unsigned char>(key[i]) : 0U);
    return word;
  }
};

}  // namespace tailrace::detail
