#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iterator>
#include <ranges>

#include "tailrace/time/window.hpp"
#include "tailrace/views/adaptor.hpp"

namespace tailrace {

/// The default clock of `views::within`: an element's member `time`.
struct time_member {
  template <class T>
  constexpr auto operator()(T const& element) const {
    static_assert(
        requires { element.time; },
        "tailrace: the elements have no member `time`; pass views::within a projection");
    return element.time;
  }
};

/// The elements stamped inside a window, of a range whose times never fall. A sized random-access range is
/// cut by binary search and stays one; any other is read up to the first element past the end, and no
/// further.
template <class Holder, class TimeOf>
class within_view : public view_facade<within_view<Holder, TimeOf>> {
  using base = detail::held_t<Holder>;
  using base_iterator = std::ranges::iterator_t<base>;
  static constexpr bool searchable = std::ranges::random_access_range<base> && std::ranges::sized_range<base>;

  struct bounds {
    window span;
    TimeOf time_of;

    template <class T>
    constexpr timestamp stamp(T const& element) const {
      auto const time = std::invoke(time_of, element);
      if constexpr (std::is_integral_v<decltype(time)>) {
        return from_epoch_millis(time);
      } else {
        return std::chrono::floor<std::chrono::milliseconds>(time);
      }
    }
  };

  struct sentinel {
    std::ranges::sentinel_t<base> end{};
    detail::box<bounds> limits;

    friend constexpr bool operator==(base_iterator const& at, sentinel const& self) {
      return at == self.end || (*self.limits).span.is_before((*self.limits).stamp(*at));
    }
  };

 public:
  constexpr within_view() = default;
  constexpr within_view(Holder range, window span, TimeOf time_of)
      : base_(std::move(range)), limits_(bounds{span, std::move(time_of)}) {}

  constexpr base_iterator begin() {
    auto const early = [this](auto const& element) {
      return (*limits_).span.is_after((*limits_).stamp(element));
    };
    if constexpr (searchable) {
      return std::ranges::partition_point(*base_, early);
    } else {
      return std::ranges::find_if_not(*base_, early);
    }
  }

  constexpr auto end() {
    if constexpr (searchable) {
      return std::ranges::partition_point(*base_, [this](auto const& element) {
        return !(*limits_).span.is_before((*limits_).stamp(element));
      });
    } else {
      return sentinel{std::ranges::end(*base_), limits_};
    }
  }

 private:
  Holder base_{};
  detail::box<bounds> limits_;
};

namespace views {

/// `time_of` gives an element's time, as a system time point or as epoch milliseconds.
template <class TimeOf = time_member>
constexpr auto within(window span, TimeOf time_of = {}) {
  return detail::closure{[=]<class R>(R&& range) {
    return within_view<detail::holder_t<R>, TimeOf>(detail::hold(std::forward<R>(range)), span, time_of);
  }};
}

}  // namespace views
}  // namespace tailrace
