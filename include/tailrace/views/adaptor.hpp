#pragma once

// What lets our views pipe with range-v3's and with the standard library's.

#include <range/v3/range_fwd.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "tailrace/log/pull_view.hpp"

namespace tailrace::detail {

/// Makes a lambda or a standard view default-constructible and assignable, as range-v3 asks of a view's
/// members.
template <class T>
class box {
 public:
  constexpr box() = default;
  constexpr explicit box(T value) : value_(std::move(value)) {}
  constexpr box(box const&) = default;
  constexpr box(box&&) = default;  // NOLINT(performance-noexcept-move-constructor)
  constexpr box& operator=(box other) {
    value_.reset();
    if (other.value_) value_.emplace(std::move(*other.value_));
    return *this;
  }
  constexpr ~box() = default;

  // NOLINTBEGIN(bugprone-unchecked-optional-access)
  constexpr T& operator*() { return *value_; }
  constexpr T const& operator*() const { return *value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<T> value_;
};

template <class R>
concept any_view = std::ranges::view<R> || std::derived_from<R, ::ranges::view_base>;

/// Keeps a range for as long as a view needs it, behind `*`: a named range by address, a temporary view by
/// value, and a temporary container in shared storage.
template <std::ranges::range R>
constexpr auto hold(R&& range) {
  using plain = std::remove_cvref_t<R>;
  if constexpr (any_view<plain> && std::constructible_from<plain, R>) {
    return box<plain>(std::forward<R>(range));
  } else if constexpr (std::is_lvalue_reference_v<R>) {
    return std::addressof(range);
  } else {
    return std::make_shared<plain>(std::forward<R>(range));
  }
}

template <class R>
using holder_t = decltype(detail::hold(std::declval<R>()));

template <class Holder>
using held_t = std::remove_reference_t<decltype(*std::declval<Holder&>())>;

/// An adaptor that waits for its range.
template <class Apply>
struct closure {
  Apply apply;

  template <std::ranges::range R>
  constexpr auto operator()(R&& range) const {
    return apply(std::forward<R>(range));
  }

  template <std::ranges::range R>
  friend constexpr auto operator|(R&& range, closure const& self) {
    return self.apply(std::forward<R>(range));
  }
};

template <class Apply>
closure(Apply) -> closure<Apply>;

template <class First, class Second>
constexpr auto operator|(closure<First> first, closure<Second> second) {
  return closure{[=]<class R>(R&& range) { return second(first(std::forward<R>(range))); }};
}

}  // namespace tailrace::detail
