#pragma once

// The members of a plain struct as a tuple, so that rows can be hashed and compared with no code from the
// caller.

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tailrace::detail {

inline constexpr std::size_t max_reflected_members = 16;

template <std::size_t>
struct any_member {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class Derived>
struct any_base {
  template <class T>
    requires std::is_base_of_v<T, Derived>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, std::size_t... I>
constexpr bool takes_members(std::index_sequence<I...> /*count*/) {
  return requires { T{any_member<I>{}...}; };
}

template <class T, std::size_t... I>
constexpr bool has_more_members(std::index_sequence<I...> /*count*/) {
  return requires { T{any_member<I>{}..., {}}; };
}

/// Parentheses allow no brace elision, so this is false where an array member was counted by its elements.
template <class T, std::size_t... I>
constexpr bool takes_whole_members(std::index_sequence<I...> /*count*/) {
  return requires { T(any_member<I>{}...); };
}

/// Zero where the members cannot be bound: no aggregate, a base, an array member, or too many.
template <class T, std::size_t N = max_reflected_members + 1>
constexpr std::size_t member_count() {
  if constexpr (N == 0 || !std::is_class_v<T> || !std::is_aggregate_v<T>) {
    return 0;
  } else if constexpr (!takes_members<T>(std::make_index_sequence<N>{})) {
    return member_count<T, N - 1>();
  } else if constexpr (N > max_reflected_members || has_more_members<T>(std::make_index_sequence<N>{}) ||
                       requires { T{any_base<T>{}}; }) {
    return 0;
  } else {
    return N == 1 || takes_whole_members<T>(std::make_index_sequence<N>{}) ? N : 0;
  }
}

template <class T>
concept plain_struct = member_count<T>() > 0;

template <plain_struct T>
constexpr auto tie_members(T const& value) {
  constexpr std::size_t count = member_count<T>();
  // clang-format off
#define TAILRACE_TIE(n, ...) \
  if constexpr (count == (n)) { auto const& [__VA_ARGS__] = value; return std::tie(__VA_ARGS__); }
  TAILRACE_TIE(1, a)
  TAILRACE_TIE(2, a, b)
  TAILRACE_TIE(3, a, b, c)
  TAILRACE_TIE(4, a, b, c, d)
  TAILRACE_TIE(5, a, b, c, d, e)
  TAILRACE_TIE(6, a, b, c, d, e, f)
  TAILRACE_TIE(7, a, b, c, d, e, f, g)
  TAILRACE_TIE(8, a, b, c, d, e, f, g, h)
  TAILRACE_TIE(9, a, b, c, d, e, f, g, h, i)
  TAILRACE_TIE(10, a, b, c, d, e, f, g, h, i, j)
  TAILRACE_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  TAILRACE_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  TAILRACE_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  TAILRACE_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  TAILRACE_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  TAILRACE_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef TAILRACE_TIE
  // clang-format on
}

}  // namespace tailrace::detail
