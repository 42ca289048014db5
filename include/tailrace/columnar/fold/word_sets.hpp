#pragma once

// Sets of keys that fit one word. Whether a key is new is a coin toss, so nothing here branches on it.

#include <array>

#include "tailrace/columnar/fold/row_set.hpp"
#include "tailrace/columnar/keys/hash.hpp"
#include "tailrace/columnar/keys/zeroed_array.hpp"

namespace tailrace::columnar::detail::fold {

inline std::uint64_t word_at(char const* words, std::size_t row) {
  return load<std::uint64_t>(words + (8 * row));
}

/// Processors follow a stream less well backwards. The address may lie before the words, as a pointer may
/// not.
inline void prefetch_before(char const* words, std::size_t row) {
  __builtin_prefetch(std::bit_cast<char const*>(std::bit_cast<std::uintptr_t>(words) + (8 * row) - 2048));
}

/// One bit for each word of a range, as for keys that a counter handed out.
class dense_words {
 public:
  bool empty() const { return span_ == 0; }
  std::size_t bytes() const { return bits_.bytes(); }
  bool covers(std::uint64_t word) const { return word - first_ < span_; }

  /// Makes the range take in `low` to `high`, unless that needs more than `most` bits.
  bool widen(std::int64_t low, std::int64_t high, std::uint64_t most) {
    if (covers(low) && covers(high)) return true;
    constexpr std::int64_t far = std::int64_t{1} << 62;
    if (low < -far || high > far) return false;
    auto const first = static_cast<std::int64_t>(first_);
    if (!empty()) {
      low = std::min(low, first);
      high = std::max(high, first + static_cast<std::int64_t>(span_) - 1);
    }
    if (static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) >= most) return false;
    // Sorted keys push one end again and again.
    auto const slack = static_cast<std::int64_t>(std::min(span_, (most - (high - low)) / 2));
    if (low < first) low -= slack;
    if (high >= first + static_cast<std::int64_t>(span_)) high += slack;
    low &= ~std::int64_t{63};
    // The last word stays zero, and stands for all that lies outside.
    zeroed_array<std::uint64_t> wider(static_cast<std::size_t>((high - low) / 64) + 2);
    if (!empty()) std::copy_n(bits_.begin(), span_ / 64, wider.begin() + ((first - low) / 64));
    bits_ = std::move(wider);
    first_ = static_cast<std::uint64_t>(low);
    span_ = 64 * (bits_.size() - 1);
    return true;
  }

  /// The rows whose words are not in the set, last first.
  row_list misses(char const* words, std::size_t count) const {
    return rows_where<true>(count,
                            [words, bits = bits_.data(), first = first_, span = span_](std::size_t row) {
                              prefetch_before(words, row);
                              std::uint64_t const bit = std::min(word_at(words, row) - first, span);
                              return ((bits[bit / 64] >> (bit % 64)) & 1) == 0;
                            });
  }

  /// Inserts the words of `rows`, which the range covers, and leaves the rows of those that were new.
  void insert(char const* words, row_list& rows) {
    keep_if(rows, [words, bits = bits_.data(), first = first_](std::size_t row) {
      std::uint64_t const bit = word_at(words, row) - first;
      std::uint64_t const before = bits[bit / 64];
      bits[bit / 64] = before | (std::uint64_t{1} << (bit % 64));
      return bits[bit / 64] != before;
    });
  }

 private:
  zeroed_array<std::uint64_t> bits_;
  std::uint64_t first_ = 0;
  std::uint64_t span_ = 0;
};

/// A cache line of hashes, filled from the front. Zero marks a free place.
struct alignas(64) bucket {
  static constexpr std::size_t capacity = 8;
  std::array<std::uint64_t, capacity> hashes;
};

/// `matches` has bit i set where place i of the bucket holds the hash.
struct plain_compare {
  static unsigned matches(bucket const& line, std::uint64_t hash) {
    unsigned found = 0;
    for (std::size_t i = 0; i < bucket::capacity; ++i) found |= (line.hashes[i] == hash ? 1U : 0U) << i;
    return found;
  }

  static bool holds(bucket const& line, std::uint64_t hash) { return matches(line, hash) != 0; }
};

#ifdef __x86_64__
struct avx2_compare {
  using words = std::uint64_t __attribute__((vector_size(32), may_alias));
  using signs = double __attribute__((vector_size(32)));

  [[gnu::target("avx2")]] static unsigned matches(bucket const& line, std::uint64_t hash) {
    auto const* const halves = reinterpret_cast<words const*>(&line);
    return __builtin_ia32_movmskpd256(reinterpret_cast<signs>(halves[0] == hash)) |
           (__builtin_ia32_movmskpd256(reinterpret_cast<signs>(halves[1] == hash)) << 4);
  }

  [[gnu::target("avx2")]] static bool holds(bucket const& line, std::uint64_t hash) {
    auto const* const halves = reinterpret_cast<words const*>(&line);
    return __builtin_ia32_movmskpd256(reinterpret_cast<signs>((halves[0] == hash) | (halves[1] == hash))) !=
           0;
  }
};

template <class Kernel>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]] auto with_avx2(Kernel kernel) {
  return kernel(avx2_compare{});
}
#endif

/// Calls `kernel(compare)` with the best comparison that this processor has. All that lies between the kernel
/// and the comparison must be inlined, or the comparison cannot be.
template <class Kernel>
auto with_best_compare(Kernel kernel) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return with_avx2(kernel);
#endif
  return kernel(plain_compare{});
}

/// The hashes of words, which stand for them. They all share their highest `lane_bits`.
class hashed_words {
 public:
  explicit hashed_words(int lane_bits) : lane_bits_(lane_bits) {}

  bool empty() const { return size_ == 0; }
  std::size_t bytes() const { return buckets_.bytes(); }
  std::size_t bytes_with(std::size_t more) const { return buckets_for(more) * sizeof(bucket); }

  bool contains(std::uint64_t hash) const {
    if (hash == 0 || empty()) return hash == 0 && has_zero_;
    for (std::size_t at = home(hash);; at = (at + 1) & (buckets_.size() - 1)) {
      if (plain_compare::matches(buckets_[at], hash) != 0) return true;
      if (buckets_[at].hashes.back() == 0) return false;
    }
  }

  /// Inserts the words of `rows`, and leaves the rows of those that were new.
  template <class Compare>
  [[gnu::always_inline]] void insert(Compare /*compare*/, char const* words, row_list& rows) {
    reserve(rows.size());
    std::array<std::uint64_t, ahead> hashes{};
    auto const fetch = [&, count = rows.size(), all = rows.data()](std::size_t i) {
      if (i < count)
        __builtin_prefetch(&buckets_[home(hashes[i % ahead] = hash_word(word_at(words, all[i])))]);
    };
    std::size_t next = 0;
    while (next < ahead) fetch(next++);
    keep_if(rows, [&](std::size_t /*row*/) __attribute__((always_inline)) {
      std::uint64_t const hash = hashes[next % ahead];
      fetch(next++);
      return place<Compare>(hash);
    });
    size_ += rows.size();
  }

  /// The rows whose words may be in none of the lanes' sets, last first. It looks at one bucket only, so a
  /// few of them are. No set may be empty.
  template <class Compare>
  [[gnu::always_inline]] static row_list misses(Compare /*compare*/, std::span<hashed_words const> lanes,
                                                char const* words, std::size_t count) {
    auto const hash_at = [=](std::size_t row) {
      prefetch_before(words, row);
      return hash_word(word_at(words, row));
    };
    auto const line_of = [lanes, lane_shift = 63 - lanes[0].lane_bits_](std::uint64_t hash) {
      hashed_words const& lane = lanes[(hash >> 1) >> lane_shift];
      return &lane.buckets_[lane.home(hash)];
    };
    auto const lacks = [](bucket const* line, std::uint64_t hash) __attribute__((always_inline)) {
      return hash == 0 || !Compare::holds(*line, hash);
    };
    if (lanes[0].bytes() * lanes.size() <= std::size_t{1} << 19) {
      return rows_where<true>(count, [=](std::size_t row) __attribute__((always_inline)) {
        std::uint64_t const hash = hash_at(row);
        return lacks(line_of(hash), hash);
      });
    }
    std::array<std::uint64_t, ahead> hashes{};
    std::array<bucket const*, ahead> lines{};
    auto const fetch = [&](std::size_t row) {
      __builtin_prefetch(lines[row % ahead] = line_of(hashes[row % ahead] = hash_at(row)));
    };
    for (std::size_t row = count - std::min(count, ahead); row < count; ++row) fetch(row);
    return rows_where<true>(count, [&](std::size_t row) __attribute__((always_inline)) {
      bool const is_lacking = lacks(lines[row % ahead], hashes[row % ahead]);
      if (row >= ahead) fetch(row - ahead);
      return is_lacking;
    });
  }

 private:
  static constexpr std::size_t ahead = 64;

  std::size_t home(std::uint64_t hash) const { return (hash << lane_bits_) >> shift_; }

  template <class Compare>
  [[gnu::always_inline]] bool place(std::uint64_t hash) {
    if (hash == 0) [[unlikely]]
      return !std::exchange(has_zero_, true);
    for (std::size_t at = home(hash);; at = (at + 1) & (buckets_.size() - 1)) {
      bucket& line = buckets_[at];
      unsigned const equal = Compare::matches(line, hash);
      // A hash that is there comes before the first free place, and is written over itself.
      if (unsigned const usable = equal | Compare::matches(line, 0); usable != 0) [[likely]] {
        line.hashes[std::countr_zero(usable)] = hash;
        return equal == 0;
      }
    }
  }

  std::size_t buckets_for(std::size_t more) const {
    constexpr std::size_t most_per_bucket = 6;
    if (size_ + more < most_per_bucket * buckets_.size()) return buckets_.size();
    return std::bit_ceil(((size_ + more) / most_per_bucket) + 2);
  }

  void reserve(std::size_t more) {
    std::size_t const count = buckets_for(more);
    if (count == buckets_.size()) return;
    auto const old = std::exchange(buckets_, zeroed_array<bucket>(count));
    shift_ = 64 - std::countr_zero(count);
    std::vector<std::uint8_t> used(count);
    for (bucket const& line : old) {
      for (std::uint64_t const hash : line.hashes) {
        if (hash == 0) break;
        std::size_t at = home(hash);
        while (used[at] == bucket::capacity) at = (at + 1) & (count - 1);
        buckets_[at].hashes[used[at]++] = hash;
      }
    }
  }

  zeroed_array<bucket> buckets_;
  int lane_bits_;
  int shift_ = 0;
  // Written by its lane's thread alone, so it keeps away from the next lane's fields.
  alignas(64) std::size_t size_ = 0;
  bool has_zero_ = false;
};

}  // namespace tailrace::columnar::detail::fold
