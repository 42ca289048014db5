#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <type_traits>
#include <vector>

#include "tailrace/views/adaptor.hpp"
#include "tailrace/views/last_changes.hpp"

namespace tailrace {

/// The live rows, in key order, of a key-sorted snapshot with a changelog applied. The snapshot is streamed;
/// of the changelog, each key's last change is held. It is single-pass, and a row is valid until the next
/// increment. Do not move the view once begun.
template <class SnapshotHolder, class LogHolder, class Key, class Less>
class merge_changelog_view : public view_facade<merge_changelog_view<SnapshotHolder, LogHolder, Key, Less>> {
  using snapshot = detail::held_t<SnapshotHolder>;
  using log = detail::held_t<LogHolder>;
  using row = std::ranges::range_value_t<snapshot>;
  static_assert(std::same_as<row, detail::log_row_t<log>>,
                "tailrace: the snapshot and the changelog differ in row type");
  using reference =
      std::conditional_t<std::is_reference_v<std::ranges::range_reference_t<snapshot>>, row const&, row>;

  enum class side : std::uint8_t { in_snapshot, in_log, none };

  struct numbered {
    std::ranges::range_value_t<log> change;
    std::size_t number;
  };

 public:
  class iterator {
   public:
    using iterator_concept = std::input_iterator_tag;
    using value_type = row;
    using difference_type = std::ptrdiff_t;

    constexpr iterator() = default;
    constexpr explicit iterator(merge_changelog_view* view) : view_(view) {}

    constexpr reference operator*() const {
      if (view_->next_ == side::in_log) return detail::row_of(view_->changes_[view_->change_].change);
      return **view_->stored_;
    }
    constexpr iterator& operator++() {
      if (view_->next_ == side::in_log) {
        ++view_->change_;
      } else {
        ++*view_->stored_;
      }
      view_->settle();
      return *this;
    }
    constexpr void operator++(int) { ++*this; }
    constexpr bool operator==(std::default_sentinel_t /*end*/) const { return view_->next_ == side::none; }

   private:
    merge_changelog_view* view_ = nullptr;
  };

  constexpr merge_changelog_view() = default;
  constexpr merge_changelog_view(SnapshotHolder rows, LogHolder changelog, Key key, Less less)
      : snapshot_(std::move(rows)),
        log_(std::move(changelog)),
        key_(std::move(key)),
        less_(std::move(less)) {}

  constexpr iterator begin() {
    sort_changes();
    change_ = 0;
    stored_ = detail::box(std::ranges::begin(*snapshot_));
    settle();
    return iterator{this};
  }
  constexpr std::default_sentinel_t end() const { return {}; }

 private:
  constexpr bool before(row const& a, row const& b) const {
    return std::invoke(*less_, std::invoke(*key_, a), std::invoke(*key_, b));
  }

  /// Keys that `less` cannot tell apart are one key here, even if they are not equal.
  constexpr void sort_changes() {
    auto last = detail::last_changes(*log_, *key_);
    changes_.clear();
    changes_.reserve(last.size());
    for (auto& each : last) changes_.push_back({std::move(each), changes_.size()});
    auto const in_order = [this](numbered const& a, numbered const& b) {
      return before(detail::row_of(a.change), detail::row_of(b.change));
    };
    std::ranges::sort(changes_, in_order);
    auto kept =
        std::ranges::adjacent_find(changes_, [&](auto const& a, auto const& b) { return !in_order(a, b); });
    if (kept == changes_.end()) return;
    for (auto next = kept + 1; next != changes_.end(); ++next) {
      if (in_order(*kept, *next)) {
        if (++kept != next) *kept = std::move(*next);
      } else if (next->number > kept->number) {
        *kept = std::move(*next);
      }
    }
    changes_.erase(kept + 1, changes_.end());
  }

  /// Moves on to the next live row, past deletes and the stored rows that changes replace.
  constexpr void settle() {
    for (;; ++change_) {
      bool const has_stored = *stored_ != std::ranges::end(*snapshot_);
      if (change_ == changes_.size()) {
        next_ = has_stored ? side::in_snapshot : side::none;
        return;
      }
      auto const& latest = changes_[change_].change;
      if (has_stored) {
        row const& stored = **stored_;
        next_ = side::in_snapshot;
        if (before(stored, detail::row_of(latest))) return;
        if (!before(detail::row_of(latest), stored)) ++*stored_;
      }
      next_ = side::in_log;
      if (is_addition(detail::kind_of(latest))) return;
    }
  }

  SnapshotHolder snapshot_{};
  LogHolder log_{};
  detail::box<Key> key_;
  detail::box<Less> less_;
  detail::box<std::ranges::iterator_t<snapshot>> stored_;
  std::vector<numbered> changes_;
  std::size_t change_ = 0;
  side next_ = side::none;
};

namespace views {

/// `snapshot` holds rows with distinct keys, sorted by `less` on `key`. `changelog` holds change<Row> in log
/// order.
template <std::ranges::input_range Snapshot, std::ranges::input_range Log, class Key,
          class Less = std::ranges::less>
constexpr auto merge_changelog(Snapshot&& snapshot, Log&& changelog, Key key, Less less = {}) {
  return merge_changelog_view<detail::holder_t<Snapshot>, detail::holder_t<Log>, Key, Less>(
      detail::hold(std::forward<Snapshot>(snapshot)), detail::hold(std::forward<Log>(changelog)),
      std::move(key), std::move(less));
}

/// For `snapshot | merge_changelog(changelog, key)`.
template <std::ranges::input_range Log, class Key, class Less = std::ranges::less>
  requires(!std::ranges::range<Key>)
constexpr auto merge_changelog(Log&& changelog, Key key, Less less = {}) {
  return detail::closure{[=, log = detail::hold(std::forward<Log>(changelog))]<class R>(R&& snapshot) {
    return merge_changelog_view<detail::holder_t<R>, detail::holder_t<Log>, Key, Less>(
        detail::hold(std::forward<R>(snapshot)), log, key, less);
  }};
}

}  // namespace views
}  // namespace tailrace
