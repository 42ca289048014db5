#pragma once

#include <range/v3/range_fwd.hpp>

#include <cstddef>
#include <iterator>
#include <memory>
#include <ranges>
#include <utility>

namespace tailrace {

/// Makes a type a view to both range-v3 and std::ranges, which do not honour each other's marks.
template <class Derived>
struct view_facade : std::ranges::view_interface<Derived>, ::ranges::view_base {};

/// `next()` gives an optional value, empty at the end.
template <class R>
concept reader = requires(R& r) {
  typename decltype(r.next())::value_type;
  r.next().has_value();
};

/// A single-pass view of what a reader gives. Copies share one position. A value is fetched only when it is
/// looked at, so taking n of them never waits for one more, and it is valid until the next increment.
template <reader Reader>
class pull_view : public view_facade<pull_view<Reader>> {
  using slot = decltype(std::declval<Reader&>().next());

  struct state {
    template <class... Args>
    explicit state(std::in_place_t /*tag*/, Args&&... args) : source(std::forward<Args>(args)...) {}

    slot& current() {
      if (stale) {
        value.reset();
        if (auto next = source.next()) value.emplace(std::move(*next));
        stale = false;
      }
      return value;
    }

    Reader source;
    slot value;
    bool stale = true;
  };

 public:
  class iterator {
   public:
    using iterator_concept = std::input_iterator_tag;
    using value_type = typename slot::value_type;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(state* shared) : state_(shared) {}

    value_type& operator*() const { return *state_->current(); }
    value_type* operator->() const { return &**this; }
    iterator& operator++() {
      state_->stale = state_->current().has_value();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !state_ || !state_->current(); }

   private:
    state* state_ = nullptr;
  };

  pull_view() = default;
  explicit pull_view(Reader source) : pull_view(std::in_place, std::move(source)) {}
  /// Builds the reader in place, for one that cannot move.
  template <class... Args>
  explicit pull_view(std::in_place_t tag, Args&&... args)
      : state_(std::make_shared<state>(tag, std::forward<Args>(args)...)) {}

  iterator begin() const { return iterator{state_.get()}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::shared_ptr<state> state_;
};

}  // namespace tailrace
