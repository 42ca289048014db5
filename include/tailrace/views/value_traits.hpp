#pragma once

// Hashing and equality of keys and rows. Null equals null and NaN equals NaN, but the two zeros differ, or a
// change of sign would be lost. The hash is the same in every process, and works in constant evaluation.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "tailrace/views/members.hpp"

namespace tailrace::detail {

template <class T>
concept text_like = std::convertible_to<T const&, std::string_view>;

template <class T>
concept optional_like = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept tuple_like = requires { std::tuple_size<T>::value; };

/// An unordered container is a range too, but two equal ones may list their elements differently.
template <class T>
concept sequence_like =
    std::ranges::forward_range<T const> && !std::same_as<T, std::ranges::range_value_t<T const>> &&
    !requires { typename T::hasher; };

template <class T>
concept std_hashable = requires(T const& value) { std::hash<T>{}(value); };

constexpr std::uint64_t mix_hash(std::uint64_t state, std::uint64_t word) {
  __extension__ using wide = unsigned __int128;
  wide const product = static_cast<wide>(state ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

constexpr std::uint64_t hash_text(std::string_view text, std::uint64_t state) {
  auto const word = [&](std::size_t size) {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < size; ++i)
      bits |= std::uint64_t{static_cast<unsigned char>(text[i])} << (8 * i);
    return bits;
  };
  state = mix_hash(state, text.size());
  for (; text.size() >= 8; text.remove_prefix(8)) state = mix_hash(state, word(8));
  return mix_hash(state, word(text.size()));
}

/// A type that offers nothing to hash adds nothing to the hash, which is slow but never wrong.
template <class T>
constexpr std::uint64_t value_hash(T const& value, std::uint64_t state = 0) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return mix_hash(state, static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    bool const has_many_spellings = __builtin_isnan(value) || value == 0;
    return mix_hash(state, has_many_spellings ? 0 : std::bit_cast<std::uint64_t>(static_cast<double>(value)));
  } else if constexpr (text_like<T>) {
    return hash_text(value, state);
  } else if constexpr (optional_like<T>) {
    return value ? value_hash(*value, state) : mix_hash(state, ~std::uint64_t{0});
  } else if constexpr (requires { value.time_since_epoch().count(); }) {
    return value_hash(value.time_since_epoch().count(), state);
  } else if constexpr (requires { typename T::period; }) {
    return value_hash(value.count(), state);
  } else if constexpr (sequence_like<T>) {
    for (auto const& element : value) state = value_hash(element, state);
    return state;
  } else if constexpr (tuple_like<T>) {
    std::apply([&](auto const&... member) { ((state = value_hash(member, state)), ...); }, value);
    return state;
  } else if constexpr (std_hashable<T>) {
    return mix_hash(state, std::hash<T>{}(value));
  } else if constexpr (plain_struct<T>) {
    return value_hash(tie_members(value), state);
  } else {
    return state;
  }
}

template <class T>
constexpr bool value_equal(T const& a, T const& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (a != b) return __builtin_isnan(a) && __builtin_isnan(b);
    return std::bit_cast<std::uint64_t>(static_cast<double>(a)) ==
           std::bit_cast<std::uint64_t>(static_cast<double>(b));
  } else if constexpr (text_like<T>) {
    return std::string_view(a) == std::string_view(b);
  } else if constexpr (optional_like<T>) {
    return a && b ? value_equal(*a, *b) : !a && !b;
  } else if constexpr (sequence_like<T>) {
    return std::ranges::equal(a, b, [](auto const& x, auto const& y) { return value_equal(x, y); });
  } else if constexpr (tuple_like<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return (value_equal(std::get<I>(a), std::get<I>(b)) && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (!std_hashable<T> && plain_struct<T>) {
    return value_equal(tie_members(a), tie_members(b));
  } else {
    static_assert(std::equality_comparable<T>,
                  "tailrace: a key or row type must be a plain struct or have ==");
    return a == b;
  }
}

}  // namespace tailrace::detail
