#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tailrace/columnar/keys/scratch.hpp"
#include "tailrace/error.hpp"

namespace tailrace::columnar::detail::fold {

using row_list = scratch<std::uint32_t>;
using row_span = std::span<std::uint32_t const>;

/// Calls `use(i)` for each i below `count` that passes. The tests go 64 at a time into one word, so that none
/// waits for a branch or a store that depends on another.
template <class Test, class Use>
[[gnu::always_inline]] inline void each_passing(std::size_t count, Test test, Use use) {
  for (std::size_t first = 0; first < count; first += 64) {
    std::size_t const size = std::min<std::size_t>(64, count - first);
    std::uint64_t passed = 0;
    for (std::size_t i = 0; i < size; ++i) passed |= std::uint64_t{test(first + i)} << i;
    for (; passed != 0; passed &= passed - 1) use(first + std::countr_zero(passed));
  }
}

template <class Test>
[[gnu::always_inline]] inline void keep_if(row_list& rows, Test test) {
  std::uint32_t* const all = rows.data();
  std::size_t kept = 0;
  each_passing(
      rows.size(), [&](std::size_t i) __attribute__((always_inline)) { return test(all[i]); },
      [&](std::size_t i) { all[kept++] = all[i]; });
  rows.resize(kept);
}

/// The rows below `count` that pass, rising or, with `Backwards`, falling.
template <bool Backwards = false, class Test>
[[gnu::always_inline]] inline row_list rows_where(std::size_t count, Test test) {
  row_list rows(count);
  std::uint32_t* out = rows.data();
  auto const row = [count](std::size_t i) { return Backwards ? count - 1 - i : i; };
  each_passing(
      count, [&](std::size_t i) __attribute__((always_inline)) { return test(row(i)); },
      [&](std::size_t i) { *out++ = static_cast<std::uint32_t>(row(i)); });
  rows.resize(static_cast<std::size_t>(out - rows.data()));
  return rows;
}

/// Some of the rows below `size()`, as one bit each.
class row_set {
 public:
  row_set() = default;
  explicit row_set(std::size_t size) : size_(size), words_((size + 63) / 64) {}

  std::size_t size() const { return size_; }
  bool contains(std::size_t row) const { return ((words_[row / 64] >> (row % 64)) & 1) != 0; }
  void insert(std::size_t row) { words_[row / 64] |= std::uint64_t{1} << (row % 64); }

  void insert(row_span rows) {
    for (std::size_t const row : rows) insert(row);
  }

  /// Several threads may do this at once.
  void insert_shared(std::size_t row) {
    std::atomic_ref(words_[row / 64]).fetch_or(std::uint64_t{1} << (row % 64), std::memory_order_relaxed);
  }

  /// Adds the rows of `other`, counted from `first`. Several threads may do this at once.
  void merge(row_set const& other, std::size_t first) {
    auto const add = [&](std::size_t word, std::uint64_t bits) {
      if (bits != 0) std::atomic_ref(words_[word]).fetch_or(bits, std::memory_order_relaxed);
    };
    for (std::size_t i = 0; i < other.words_.size(); ++i) {
      add((first / 64) + i, other.words_[i] << (first % 64));
      if (first % 64 != 0) add((first / 64) + i + 1, other.words_[i] >> (64 - (first % 64)));
    }
  }

  std::size_t count() const {
    std::size_t found = 0;
    for (auto const word : words_) found += static_cast<std::size_t>(std::popcount(word));
    return found;
  }

  void invert() {
    for (auto& word : words_) word = ~word;
    if (size_ % 64 != 0) words_.back() &= (std::uint64_t{1} << (size_ % 64)) - 1;
  }

  /// Keeps the nth row of this set where `ranks` contains n.
  void keep_ranks(row_set const& ranks) {
    std::size_t rank = 0;
    for (auto& word : words_) {
      for (std::uint64_t left = word; left != 0; left &= left - 1) {
        word ^= ranks.contains(rank++) ? 0 : left & -left;
      }
    }
  }

  /// The members among the `count` rows from `first` on, counted from `first`.
  row_list rows(std::size_t first, std::size_t count) const {
    if (first + count > size_) throw data_error("a file gave more rows than when it was first read");
    auto const word_at = [&](std::size_t row) {
      std::size_t const index = (first + row) / 64;
      std::uint64_t word = words_[index] >> (first % 64);
      if (first % 64 != 0 && index + 1 < words_.size()) word |= words_[index + 1] << (64 - (first % 64));
      return count - row < 64 ? word & ((std::uint64_t{1} << (count - row)) - 1) : word;
    };
    std::size_t members = 0;
    for (std::size_t row = 0; row < count; row += 64) members += std::popcount(word_at(row));
    row_list found(members);
    std::uint32_t* out = found.data();
    for (std::size_t row = 0; row < count && members > 0; row += 64) {
      for (auto word = word_at(row); word != 0; word &= word - 1) {
        *out++ = static_cast<std::uint32_t>(row + std::countr_zero(word));
      }
    }
    return found;
  }

 private:
  std::size_t size_ = 0;
  std::vector<std::uint64_t> words_;
};

}  // namespace tailrace::columnar::detail::fold
