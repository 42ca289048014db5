#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <vector>

#include "tailrace/columnar/keys/key_store.hpp"
#include "tailrace/columnar/keys/zeroed_array.hpp"

namespace tailrace::columnar {

/// Numbers distinct keys from 0, in the order first inserted, and keeps its own copy of them, up to 16 GiB.
/// All keys must have the same types. Several threads may `find` while none inserts.
class key_index {
 public:
  using id = std::uint32_t;
  static constexpr id absent = detail::key_store::absent;

  key_index() = default;
  /// For keys whose hashes all share their highest `shared_bits`, as in one partition of a larger index.
  explicit key_index(int shared_bits) : shared_bits_(shared_bits) {}

  std::size_t size() const { return size_; }
  std::size_t bytes() const { return lines_.bytes() + store_.bytes(); }

  /// What `bytes()` would be with room for so many more keys, less their copies.
  std::size_t bytes_with(std::size_t more) const {
    return (lines_for(size_ + more) * sizeof(line)) + store_.bytes();
  }

  void reserve(std::size_t keys) {
    if (keys > most_per_line * lines_.size()) grow(lines_for(keys));
  }

  /// The number of each row's key. A key is new if its number is not below the earlier `size()`.
  std::vector<id> insert(encoded_keys const& keys) {
    std::vector<id> ids(keys.size());
    insert(keys, every_row{keys.size()}, [&](std::size_t row, id number) { ids[row] = number; });
    return ids;
  }

  /// The number of each row's key, or `absent`.
  std::vector<id> find(encoded_keys const& keys) const {
    std::vector<id> ids(keys.size());
    find(keys, every_row{keys.size()}, [&](std::size_t row, id number) { ids[row] = number; });
    return ids;
  }

  /// Inserts the keys of `rows[0]`, `rows[1]`… and calls `use(row, number)` for each, in that order.
  template <class Rows, class Use>
  void insert(encoded_keys const& keys, Rows const& rows, Use use) {
    look_up(keys, rows, [&](std::size_t row, id number, bool /*is_sure*/) {
      use(row, number != absent ? number : add(keys, row));
    });
  }

  template <class Rows, class Use>
  void find(encoded_keys const& keys, Rows const& rows, Use use) const {
    look_up(keys, rows, [&](std::size_t row, id number, bool is_sure) {
      use(row, is_sure ? number : locate(keys, row).second);
    });
  }

 private:
  struct every_row {
    std::size_t size() const { return count; }
    std::size_t operator[](std::size_t row) const { return row; }

    std::size_t count;
  };

  /// A cache line of keys, filled from the front. A tag is part of a hash, and 0 where a place is free.
  struct alignas(64) line {
    static constexpr unsigned capacity = 8;

    /// Has bit i set where place i has the tag.
    [[gnu::always_inline]] unsigned places_with(std::uint32_t tag) const {
#ifdef __SSE2__
      auto const half = [&](std::size_t first) {
        auto const equal =
            _mm_cmpeq_epi32(detail::load<__m128i>(&tags[first]), _mm_set1_epi32(static_cast<int>(tag)));
        return static_cast<unsigned>(_mm_movemask_ps(_mm_castsi128_ps(equal))) << first;
      };
      return half(0) | half(4);
#else
      unsigned found = 0;
      for (unsigned i = 0; i < capacity; ++i) found |= (tags[i] == tag ? 1U : 0U) << i;
      return found;
#endif
    }

    std::array<std::uint32_t, capacity> tags;
    std::array<detail::key_store::handle, capacity> keys;
  };

  static constexpr std::size_t most_per_line = 5;

  std::size_t lines_for(std::size_t keys) const {
    return std::max(lines_.size(), std::bit_ceil((keys + most_per_line - 1) / most_per_line));
  }

  /// How many rows' cache misses overlap.
  static constexpr std::size_t group = 64;

  std::uint32_t tag_of(std::uint64_t hash) const {
    return static_cast<std::uint32_t>((hash << shared_bits_) >> 32) | 1U;
  }

  /// By the high bits, so that growing moves keys in order.
  std::size_t home(std::uint32_t tag) const { return tag >> shift_; }
  std::size_t after(std::size_t at) const { return (at + 1) & (lines_.size() - 1); }

  /// Calls `use(row, number, is_sure)` with what the first likely place of each key holds. The lines of one
  /// group are fetched, and the stored keys of the group before, while the one before that is compared.
  template <class Rows, class Use>
  [[gnu::always_inline]] void look_up(encoded_keys const& keys, Rows const& rows, Use use) const {
    std::size_t const count = rows.size();
    std::array<std::uint32_t, group> tags;
    std::array<char const*, group> likely;
    std::array<bool, group> is_full;
    for (std::size_t i = 0; i < count + (2 * group); ++i) {
      std::size_t const at = i % group;
      if (i >= 2 * group) {
        std::size_t const row = rows[i - (2 * group)];
        id const number =
            likely[at] != nullptr ? detail::key_store::number_if_equal(likely[at], keys, row) : absent;
        use(row, number, number != absent || (likely[at] == nullptr && !is_full[at]));
      }
      if (i >= group && i - group < count) {
        line const& near = lines_[home(tags[at])];
        is_full[at] = near.tags.back() != 0;
        unsigned const places = near.places_with(tags[at]);
        likely[at] = places != 0 ? store_.prefetch(near.keys[std::countr_zero(places)]) : nullptr;
      }
      if (i < count) __builtin_prefetch(&lines_[home(tags[at] = tag_of(keys.hash(rows[i])))]);
    }
  }

  /// The key's number, or else `absent` and the line that has room for it.
  std::pair<line*, id> locate(encoded_keys const& keys, std::size_t row) const {
    std::uint32_t const tag = tag_of(keys.hash(row));
    for (std::size_t at = home(tag);; at = after(at)) {
      line& near = lines_[at];
      for (unsigned places = near.places_with(tag); places != 0; places &= places - 1) {
        id const number =
            detail::key_store::number_if_equal(store_.at(near.keys[std::countr_zero(places)]), keys, row);
        if (number != absent) return {&near, number};
      }
      if (near.tags.back() == 0) return {&near, absent};
    }
  }

  static void put(line& into, std::uint32_t tag, detail::key_store::handle key) {
    auto const place = std::countr_zero(into.places_with(0));
    into.tags[place] = tag;
    into.keys[place] = key;
  }

  id add(encoded_keys const& keys, std::size_t row) {
    auto const [room, known] = locate(keys, row);
    if (known != absent) return known;
    auto const number = static_cast<id>(size_);
    put(*room, tag_of(keys.hash(row)), store_.add(number, keys, row));
    reserve(++size_);
    return number;
  }

  void grow(std::size_t line_count) {
    auto const old = std::exchange(lines_, detail::zeroed_array<line>(line_count));
    shift_ = 32 - std::countr_zero(line_count);
    for (line const& moved : old) {
      for (unsigned i = 0; i < line::capacity && moved.tags[i] != 0; ++i) {
        std::size_t at = home(moved.tags[i]);
        while (lines_[at].tags.back() != 0) at = after(at);
        put(lines_[at], moved.tags[i], moved.keys[i]);
      }
    }
  }

  detail::zeroed_array<line> lines_{16};
  int shift_ = 28;
  int shared_bits_ = 0;
  std::size_t size_ = 0;
  detail::key_store store_;
};

}  // namespace tailrace::columnar
