#pragma once

// The cells of a run of CSV or JSON records, found without copying them.

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <arrow/buffer.h>
#include <arrow/stl_allocator.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "tailrace/columnar/status.hpp"

namespace tailrace::columnar::detail {

/// Memory from Arrow's pool, which keeps it from one block to the next, as malloc does not.
template <class T>
using pooled_vector = std::vector<T, arrow::stl::allocator<T>>;

/// How many bytes a splitter may read after its text.
inline constexpr std::size_t split_padding = 64;

using sixteen_bytes [[gnu::vector_size(16)]] = unsigned char;

inline sixteen_bytes load_sixteen(char const* at) {
  sixteen_bytes bytes;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

/// Has bit i set where a comparison of sixteen bytes held for byte i.
template <class Lanes>
unsigned bits_of(Lanes held) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(held)));
#else
  unsigned bits = 0;
  for (unsigned i = 0; i < 16; ++i) bits |= (held[i] != 0 ? 1U : 0U) << i;
  return bits;
#endif
}

/// Where each cell lies in a text of under 4 GiB, row by row.
class cell_grid {
 public:
  struct extent {
    static constexpr std::uint32_t null = UINT32_MAX - 1;
    static constexpr std::uint32_t absent = UINT32_MAX;

    static extent between(std::size_t from, std::size_t to) {
      return {static_cast<std::uint32_t>(from), static_cast<std::uint32_t>(to - from)};
    }

    std::uint32_t begin = 0;
    std::uint32_t size = absent;
  };

  void start(std::string_view text, std::size_t width) {
    text_ = text.data();
    width_ = width;
    rows_ = 0;
  }

  /// Room for one more row, which counts only after `keep_row`.
  extent* open_row() {
    auto const used = rows_ * width_;
    if (capacity_ < used + width_) [[unlikely]]
      grow(used);
    return extents_ + used;
  }
  void keep_row() { ++rows_; }

  std::size_t rows() const { return rows_; }

  /// Its `data()` is null for a JSON value that is null or absent.
  std::string_view at(std::size_t row, std::size_t column) const {
    auto const cell = extents_[(row * width_) + column];
    return cell.size >= extent::null ? std::string_view{} : std::string_view(text_ + cell.begin, cell.size);
  }

  void gather(std::size_t column, pooled_vector<std::string_view>& texts) const {
    texts.resize(rows_);
    for (std::size_t row = 0; row < rows_; ++row) texts[row] = at(row, column);
  }

 private:
  /// A vector would clear the new memory first.
  void grow(std::size_t used) {
    capacity_ = 4 * (used + width_);
    auto larger = unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(capacity_ * sizeof(extent))));
    std::copy_n(extents_, used, larger->mutable_data_as<extent>());
    storage_ = std::move(larger);
    extents_ = storage_->mutable_data_as<extent>();
  }

  char const* text_ = nullptr;
  std::size_t width_ = 0;
  std::size_t rows_ = 0;
  std::unique_ptr<arrow::Buffer> storage_;
  extent* extents_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace tailrace::columnar::detail
