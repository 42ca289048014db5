#pragma once

// Rows as byte strings that are equal exactly when the rows are. Every value marks its own end.

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/extension_type.h>
#include <arrow/util/bit_util.h>

#include <cstdint>
#include <memory>

#include <string_view>
#include <vector>

#include "tailrace/columnar/keys/hash.hpp"
#include "tailrace/columnar/keys/scratch.hpp"
#include "tailrace/columnar/status.hpp"

namespace tailrace::columnar::detail {

using array_ptr = std::shared_ptr<arrow::Array>;

/// The values of an array, free of dictionary encoding and extension types.
inline array_ptr plain_values(array_ptr values) {
  while (true) {
    if (values->type_id() == arrow::Type::EXTENSION) {
      values = static_cast<arrow::ExtensionArray const&>(*values).storage();
    } else if (values->type_id() == arrow::Type::DICTIONARY) {
      auto const& coded = static_cast<arrow::DictionaryArray const&>(*values);
      values = unwrap(arrow::compute::Take(*coded.dictionary(), *coded.indices()));
    } else {
      return values;
    }
  }
}

/// The bytes that each value of a plain type takes, or 0 if that varies.
inline int fixed_width(arrow::DataType const& type) {
  return type.id() == arrow::Type::BOOL ? 1 : std::max(type.byte_width(), 0);
}

/// The bytes of the values of a fixed-width array, with booleans widened and all NaNs made alike.
class fixed_values {
 public:
  explicit fixed_values(arrow::Array const& values) : width_(fixed_width(*values.type())) {
    auto const& data = *values.data();
    if (data.length == 0) return;
    if (values.type_id() == arrow::Type::BOOL) {
      copy_.resize(data.length);
      auto const* bits = data.buffers[1]->data();
      for (std::int64_t i = 0; i < data.length; ++i) {
        copy_[i] = static_cast<char>(arrow::bit_util::GetBit(bits, data.offset + i));
      }
      return;
    }
    bytes_ = data.GetValues<char>(1, data.offset * width_);
    if (values.type_id() == arrow::Type::DOUBLE) unify_nans<std::uint64_t>(data.length, 0x7ffULL << 52);
    if (values.type_id() == arrow::Type::FLOAT) unify_nans<std::uint32_t>(data.length, 0xffU << 23);
    if (values.type_id() == arrow::Type::HALF_FLOAT) unify_nans<std::uint16_t>(data.length, 0x1fU << 10);
  }

  char const* data() const { return copy_.empty() ? bytes_ : copy_.data(); }

  /// Calls `use(width)`, where the common widths are compile-time constants.
  template <class Use>
  void with_width(Use use) const {
    if (width_ == 8) return use(std::integral_constant<std::size_t, 8>{});
    if (width_ == 4) return use(std::integral_constant<std::size_t, 4>{});
    if (width_ == 1) return use(std::integral_constant<std::size_t, 1>{});
    use(static_cast<std::size_t>(width_));
  }

 private:
  template <class Bits>
  void unify_nans(std::int64_t count, Bits infinity) {
    constexpr auto magnitude = static_cast<Bits>(static_cast<Bits>(~Bits{}) >> 1);
    for (std::int64_t i = 0; i < count; ++i) {
      if ((load<Bits>(bytes_ + (i * sizeof(Bits))) & magnitude) <= infinity) continue;
      if (copy_.empty()) copy_.assign(bytes_, bytes_ + (count * sizeof(Bits)));
      std::memcpy(&copy_[i * sizeof(Bits)], &magnitude, sizeof(Bits));
    }
  }

  int width_;
  char const* bytes_ = nullptr;
  std::vector<char> copy_;
};

/// Calls `use(view)`, where `view(i)` gives the bytes of value i, if the array holds strings or binaries.
template <class Use>
bool with_binary_views(arrow::Array const& values, Use use) {
  auto const as = [&](auto const& typed) {
    use([&typed](std::int64_t i) { return typed.GetView(i); });
    return true;
  };
  auto const id = values.type_id();
  if (arrow::is_binary_like(id)) return as(static_cast<arrow::BinaryArray const&>(values));
  if (arrow::is_large_binary_like(id)) return as(static_cast<arrow::LargeBinaryArray const&>(values));
  return arrow::is_binary_view_like(id) && as(static_cast<arrow::BinaryViewArray const&>(values));
}

class row_bytes {
 public:
  row_bytes() = default;

  row_bytes(arrow::ArrayVector const& arrays, std::int64_t rows) : offsets_(rows + 1, 0) {
    std::vector<column> columns;
    columns.reserve(arrays.size());
    std::int64_t shared_size = 0;
    for (auto const& array : arrays) {
      auto const& added = columns.emplace_back(plain_values(array));
      shared_size += 1 + added.width;
      added.each_varying([&](std::int64_t row, std::string_view value) {
        offsets_[row + 1] += std::ssize(value) + (value.size() >= long_mark - 1 ? 8 : 0);
      });
    }
    // Writing moves each row's start to its end, which is where the next row starts.
    std::int64_t total = 0;
    for (std::int64_t row = 1; row <= rows; ++row) total += shared_size + std::exchange(offsets_[row], total);
    bytes_ = unwrap(arrow::AllocateBuffer(total));
    // A column of fixed width moves all rows alike, so it moves `out` instead.
    char* out = bytes_->mutable_data_as<char>();
    for (auto const& next : columns) {
      write(next, out, offsets_.data() + 1, rows);
      if (next.width > 0) out += 1 + next.width;
    }
    std::int64_t const moved = out - data();
    for (std::int64_t row = 1; row <= rows; ++row) offsets_[row] += moved;
  }

  char const* data() const { return bytes_->data_as<char>(); }

  /// The bytes of the rows from `first` up to, but without, `last`.
  std::string_view between(std::int64_t first, std::int64_t last) const {
    return {data() + offsets_[first], static_cast<std::size_t>(offsets_[last] - offsets_[first])};
  }

 private:
  /// A value begins with 0 for null, its size plus one, or this mark and its size in eight bytes.
  static constexpr std::size_t long_mark = 255;

  struct column {
    explicit column(array_ptr plain) : values(std::move(plain)), width(fixed_width(*values->type())) {
      auto const id = values->type_id();
      if (id == arrow::Type::STRUCT) {
        auto const& fields = static_cast<arrow::StructArray const&>(*values).fields();
        children = std::make_unique<row_bytes>(fields, values->length());
        for (std::int64_t i = 0; i < values->length(); ++i) spans.emplace_back(i, i + 1);
      } else if (id == arrow::Type::LIST || id == arrow::Type::MAP) {
        take_elements(static_cast<arrow::ListArray const&>(*values));
      } else if (id == arrow::Type::LARGE_LIST) {
        take_elements(static_cast<arrow::LargeListArray const&>(*values));
      } else if (id == arrow::Type::FIXED_SIZE_LIST) {
        take_elements(static_cast<arrow::FixedSizeListArray const&>(*values));
      } else if (id == arrow::Type::LIST_VIEW) {
        take_elements(static_cast<arrow::ListViewArray const&>(*values));
      } else if (id == arrow::Type::LARGE_LIST_VIEW) {
        take_elements(static_cast<arrow::LargeListViewArray const&>(*values));
      } else if (arrow::is_union(id) || id == arrow::Type::RUN_END_ENCODED) {
        fail<unsupported_error>("values of type {} cannot be compared", values->type()->ToString());
      }
    }

    template <class List>
    void take_elements(List const& lists) {
      std::int64_t low = lists.values()->length();
      std::int64_t high = 0;
      for (std::int64_t i = 0; i < lists.length(); ++i) {
        std::int64_t const first = lists.value_offset(i);
        std::int64_t const last = first + lists.value_length(i);
        spans.emplace_back(first, last);
        low = std::min(low, first);
        high = std::max(high, last);
      }
      low = std::min(low, high);
      for (auto& span : spans) span = {span.first - low, span.second - low};
      children =
          std::make_unique<row_bytes>(arrow::ArrayVector{lists.values()->Slice(low, high - low)}, high - low);
    }

    /// Calls `use(row, bytes)` for each value that is not null, unless their width is fixed.
    template <class Use>
    void each_varying(Use use) const {
      auto const each = [&](auto view) {
        bool const has_nulls = values->null_count() > 0;
        for (std::int64_t row = 0, rows = values->length(); row < rows; ++row) {
          if (!has_nulls || values->IsValid(row)) use(row, view(row));
        }
      };
      if (!with_binary_views(*values, each) && children) {
        each([&](std::int64_t row) { return children->between(spans[row].first, spans[row].second); });
      }
    }

    array_ptr values;
    int width;
    std::unique_ptr<row_bytes> children;
    std::vector<std::pair<std::int64_t, std::int64_t>> spans;
  };

  static void write(column const& from, char* out, std::int64_t* cursors, std::int64_t rows) {
    if (from.width > 0) {
      fixed_values const fixed(*from.values);
      fixed.with_width([=, in = fixed.data()](auto width) {
        for (std::int64_t row = 0; row < rows; ++row) {
          char* const at = out + cursors[row];
          *at = 1;
          std::memcpy(at + 1, in + (row * width), width);
        }
      });
    }
    from.each_varying([=](std::int64_t row, std::string_view value) {
      char* at = out + cursors[row];
      std::uint64_t const size = value.size();
      *at++ = static_cast<char>(std::min<std::uint64_t>(size + 1, long_mark));
      if (size + 1 >= long_mark) at = static_cast<char*>(std::memcpy(at, &size, 8)) + 8;
      cursors[row] = std::copy_n(value.data(), size, at) - out;
    });
    bool const has_values = from.width > 0 || !from.values->type()->Equals(arrow::FixedSizeBinaryType(0));
    if (from.values->null_count() == 0 && has_values) return;
    for (std::int64_t row = 0; row < rows; ++row) {
      bool const valid = from.values->IsValid(row);
      if (valid && has_values) continue;
      std::fill_n(out + cursors[row], from.width + 1, static_cast<char>(valid));
      if (from.width == 0) ++cursors[row];
    }
  }

  scratch<std::int64_t> offsets_;
  std::unique_ptr<arrow::Buffer> bytes_;
};

}  // namespace tailrace::columnar::detail
