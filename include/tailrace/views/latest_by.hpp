#pragma once

#include <optional>
#include <ranges>
#include <type_traits>
#include <vector>

#include "tailrace/views/adaptor.hpp"
#include "tailrace/views/last_changes.hpp"

namespace tailrace {

/// A log folded by key. The log is read when the view is first looked at, and the view then owns the result.
template <class Holder, class Fold>
class folded_view : public view_facade<folded_view<Holder, Fold>> {
  using result = std::invoke_result_t<Fold const&, detail::held_t<Holder>&>;

 public:
  constexpr folded_view() = default;
  constexpr folded_view(Holder log, Fold fold) : log_(std::move(log)), fold_(std::move(fold)) {}

  constexpr auto begin() { return folded().begin(); }
  constexpr auto end() { return folded().end(); }

 private:
  constexpr result& folded() {
    if (!is_folded_) {
      result_ = (*fold_)(*log_);
      is_folded_ = true;
    }
    return result_;
  }

  Holder log_{};
  detail::box<Fold> fold_;
  result result_;
  bool is_folded_ = false;
};

namespace detail {

template <class Fold>
constexpr auto folding(Fold fold) {
  return closure{
      [=]<class R>(R&& log) { return folded_view<holder_t<R>, Fold>(hold(std::forward<R>(log)), fold); }};
}

}  // namespace detail

namespace views {

/// Each key's latest row, in the order of their last changes; deleted keys are left out. The log holds
/// change<Row>, or plain rows, which count as inserts. `key` gives a row's key: a member pointer or a
/// function.
template <class Key>
constexpr auto latest_by(Key key) {
  return detail::folding([=]<class Log>(Log& log) {
    auto winners = detail::last_changes(log, key);
    if constexpr (detail::change_like<std::ranges::range_value_t<Log>>) {
      std::vector<detail::log_row_t<Log>> rows;
      rows.reserve(winners.size());
      for (auto& winner : winners) {
        if (is_addition(winner.kind)) rows.push_back(std::move(winner.row));
      }
      return rows;
    } else {
      return winners;
    }
  });
}

/// One change for each key that a log of change<Row> touches: an insert of its latest row, or a delete.
template <class Key>
constexpr auto net_by(Key key) {
  return detail::folding([=]<class Log>(Log& log) {
    static_assert(
        detail::change_like<std::ranges::range_value_t<Log>>,
        "tailrace: views::net_by needs a range of tailrace::change; for plain rows use views::latest_by");
    auto winners = detail::last_changes(log, key);
    for (auto& winner : winners) winner.kind = fold_rules::net_kind(winner.kind, true);
    return winners;
  });
}

}  // namespace views
}  // namespace tailrace
