#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tailrace/views/adaptor.hpp"
#include "tailrace/views/sort_prefix.hpp"

namespace tailrace {
namespace detail {

/// Keeps the compiler from turning a mask back into a branch, which could not be predicted.
inline std::uint64_t opaque(std::uint64_t mask) {
  __asm__("" : "+r"(mask));
  return mask;
}

}  // namespace detail

/// A stable merge of sorted runs, by a tree of losers: of equal keys, the earlier run's come first.
/// It is single-pass, and an element is valid until the next increment. Do not move the view once begun.
template <class Holder, class Less, class Key>
class sort_merge_view : public view_facade<sort_merge_view<Holder, Less, Key>> {
  using run_holder = detail::holder_t<std::ranges::range_reference_t<detail::held_t<Holder>>>;
  using run = detail::held_t<run_holder>;
  using reference = std::ranges::range_reference_t<run>;
  using prefix = detail::sort_prefix<std::remove_cvref_t<std::invoke_result_t<Key const&, reference>>, Less>;

  struct cursor {
    std::ranges::iterator_t<run> at;
    std::ranges::sentinel_t<run> end;
  };

  /// A run with the prefix of its head key, so that most matches are one branch-free comparison.
  struct rank {
    std::uint64_t word;
    std::size_t run;
  };
  static constexpr rank exhausted{~std::uint64_t{0}, ~std::size_t{0}};

 public:
  class iterator {
   public:
    using iterator_concept = std::input_iterator_tag;
    using value_type = std::ranges::range_value_t<run>;
    using difference_type = std::ptrdiff_t;

    constexpr iterator() = default;
    constexpr explicit iterator(sort_merge_view* view) : view_(view) {}

    constexpr reference operator*() const { return *view_->cursors_[view_->winner_].at; }
    constexpr iterator& operator++() {
      view_->advance();
      return *this;
    }
    constexpr void operator++(int) { ++*this; }
    constexpr bool operator==(std::default_sentinel_t /*end*/) const {
      return view_->winner_ == exhausted.run;
    }

   private:
    sort_merge_view* view_ = nullptr;
  };

  constexpr sort_merge_view() = default;
  constexpr sort_merge_view(Holder runs, Less less, Key key)
      : base_(std::move(runs)), less_(std::move(less)), key_(std::move(key)) {}

  constexpr iterator begin() {
    runs_.clear();
    cursors_.clear();
    for (auto&& next : *base_) runs_.push_back(detail::hold(std::forward<decltype(next)>(next)));
    for (auto& next : runs_) cursors_.push_back({std::ranges::begin(*next), std::ranges::end(*next)});
    // With a power of two every path is equally long, so the loop over one is predicted.
    losers_.assign(std::bit_ceil(cursors_.size()), exhausted);
    winner_ = play(1).run;
    return iterator{this};
  }
  constexpr std::default_sentinel_t end() const { return {}; }

 private:
  constexpr rank head_of(std::size_t index) {
    cursor& head = cursors_[index];
    if (head.at == head.end) return exhausted;
    if constexpr (std::contiguous_iterator<decltype(head.at)>) {
      // The hardware follows only so many streams at once.
      if (!std::is_constant_evaluated()) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the run, which a pointer may
        // not.
        __builtin_prefetch(
            reinterpret_cast<void const*>(reinterpret_cast<std::uintptr_t>(std::to_address(head.at)) + 128));
      }
    }
    return {prefix::of(std::invoke(*key_, *head.at)), index};
  }

  constexpr bool beats(rank a, rank b) {
    if constexpr (!prefix::is_whole_key) {
      if (a.word == b.word && a.run != exhausted.run && b.run != exhausted.run) {
        // One comparison settles it: the later run wins only if it is strictly less.
        bool const a_is_earlier = a.run < b.run;
        auto& earlier = cursors_[std::min(a.run, b.run)].at;
        auto& later = cursors_[std::max(a.run, b.run)].at;
        return a_is_earlier != std::invoke(*less_, std::invoke(*key_, *later), std::invoke(*key_, *earlier));
      }
    }
    __extension__ using wide = unsigned __int128;
    return (wide{a.word} << 64U | a.run) < (wide{b.word} << 64U | b.run);
  }

  /// Fills the subtree at `node` and gives its winner. Run i is the leaf `size + i`.
  constexpr rank play(std::size_t node) {
    if (node >= losers_.size() + cursors_.size()) return exhausted;
    if (node >= losers_.size()) return head_of(node - losers_.size());
    rank winner = play(2 * node);
    losers_[node] = play(2 * node + 1);
    if (beats(losers_[node], winner)) std::swap(losers_[node], winner);
    return winner;
  }

  constexpr void advance() {
    ++cursors_[winner_].at;
    rank winner = head_of(winner_);
    rank* const losers = losers_.data();
    for (std::size_t node = (losers_.size() + winner_) / 2; node > 0; node /= 2) {
      rank const rival = losers[node];
      std::uint64_t swaps = std::uint64_t{0} - beats(rival, winner);
      if (!std::is_constant_evaluated()) swaps = detail::opaque(swaps);
      rank const flip{(rival.word ^ winner.word) & swaps, (rival.run ^ winner.run) & swaps};
      losers[node] = {rival.word ^ flip.word, rival.run ^ flip.run};
      winner = {winner.word ^ flip.word, winner.run ^ flip.run};
    }
    winner_ = winner.run;
  }

  Holder base_{};
  detail::box<Less> less_;
  detail::box<Key> key_;
  std::vector<run_holder> runs_;
  std::vector<cursor> cursors_;
  std::vector<rank> losers_;
  std::size_t winner_ = exhausted.run;
};

namespace views {

/// Merges a range of runs, each sorted by `less` on `key`.
template <std::ranges::input_range Runs, class Less = std::ranges::less, class Key = std::identity>
constexpr auto sort_merge(Runs&& runs, Less less = {}, Key key = {}) {
  return sort_merge_view<detail::holder_t<Runs>, Less, Key>(detail::hold(std::forward<Runs>(runs)),
                                                            std::move(less), std::move(key));
}

template <class Less = std::ranges::less, class Key = std::identity>
  requires(!std::ranges::range<Less>)
constexpr auto sort_merge(Less less = {}, Key key = {}) {
  return detail::closure{
      [=]<class R>(R&& runs) { return views::sort_merge(std::forward<R>(runs), less, key); }};
}

}  // namespace views
}  // namespace tailrace
