#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "tailrace/views/value_traits.hpp"

namespace tailrace::detail {

/// Numbers distinct values in the order that they are first seen. The caller keeps the values, so a key may
/// point into its row.
class value_index {
 public:
  struct entry {
    std::size_t id;
    bool is_new;
  };

  /// `value_of(id)` gives the value that was numbered `id`.
  template <class T, class ValueOf>
  constexpr entry insert(T const& value, ValueOf&& value_of) {
    if (size_ * 2 >= slots_.size()) grow();
    std::uint64_t const hash = value_hash(value);
    for (std::size_t at = hash;; ++at) {
      slot& candidate = slots_[at & (slots_.size() - 1)];
      if (candidate.id == vacant) {
        candidate = {hash, size_};
        return {size_++, true};
      }
      if (candidate.hash == hash && value_equal<T>(value_of(candidate.id), value))
        return {candidate.id, false};
    }
  }

 private:
  static constexpr std::size_t vacant = ~std::size_t{0};

  struct slot {
    std::uint64_t hash = 0;
    std::size_t id = vacant;
  };

  constexpr void grow() {
    std::vector<slot> larger(slots_.empty() ? 16 : slots_.size() * 2);
    for (slot const& taken : slots_) {
      if (taken.id == vacant) continue;
      std::size_t at = taken.hash;
      while (larger[at & (larger.size() - 1)].id != vacant) ++at;
      larger[at & (larger.size() - 1)] = taken;
    }
    slots_ = std::move(larger);
  }

  std::vector<slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace tailrace::detail
