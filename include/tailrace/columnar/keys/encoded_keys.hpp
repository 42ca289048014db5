#pragma once

#include <arrow/record_batch.h>

#include <span>

#include "tailrace/columnar/keys/row_bytes.hpp"

namespace tailrace::columnar {

/// The rows of some columns in a form that hashes and compares quickly: each is one word or a byte string.
/// Keys of the same types are equal exactly when their values are, where null equals null, NaN equals NaN,
/// and the two zeros differ. Dictionaries, extension types and the width of offsets make no difference.
/// Unions and run-end encoded values throw unsupported_error.
class encoded_keys {
 public:
  encoded_keys() = default;

  encoded_keys(arrow::ArrayVector columns, std::int64_t rows)
      : columns_(std::move(columns)), size_(static_cast<std::size_t>(rows)) {
    int total_width = 0;
    bool has_nulls = false;
    for (auto& column : columns_) {
      column = detail::plain_values(std::move(column));
      int const width = detail::fixed_width(*column->type());
      total_width += width > 0 ? width : 9;
      has_nulls = has_nulls || column->null_count() > 0;
    }
    if (total_width <= 8) {
      pack_words();
      if (!has_nulls) return;
      // A word has no room to tell null from a value.
      is_word_.assign(size_, 1);
      for (auto const& column : columns_) {
        for (std::int64_t row = 0; row < rows; ++row) is_word_[row] &= column->IsValid(row) ? 1 : 0;
      }
      encode_rows();
    } else if (columns_.size() != 1 || !borrow_strings(*columns_[0])) {
      encode_rows();
    }
    hash_rows();
  }

  /// Takes every column.
  explicit encoded_keys(arrow::RecordBatch const& rows) : encoded_keys(rows.columns(), rows.num_rows()) {}

  encoded_keys(arrow::RecordBatch const& rows, std::span<int const> columns)
      : encoded_keys(pick(rows, columns), rows.num_rows()) {}

  std::size_t size() const { return size_; }
  bool all_words() const { return hashes_.empty(); }
  bool no_words() const { return !all_words() && is_word_.empty(); }
  bool is_word(std::size_t row) const { return is_word_.empty() ? views_.empty() : is_word_[row] != 0; }

  /// The words of all rows, eight bytes each and perhaps unaligned. Valid where `is_word`.
  char const* words() const { return borrowed_words_ != nullptr ? borrowed_words_ : packed_words_.data(); }
  std::uint64_t word(std::size_t row) const { return detail::load<std::uint64_t>(words() + (8 * row)); }

  /// Valid where not `is_word`, for as long as this object.
  std::string_view bytes(std::size_t row) const { return views_[row]; }

  /// The same in every process. The high bits are the best mixed.
  std::uint64_t hash(std::size_t row) const { return all_words() ? hash_word(word(row)) : hashes_[row]; }

  /// Which of `count` even shares holds the row's key.
  std::uint64_t share(std::size_t row, std::uint64_t count) const {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(hash_word(hash(row))) * count) >> 64);
  }

 private:
  static arrow::ArrayVector pick(arrow::RecordBatch const& rows, std::span<int const> columns) {
    arrow::ArrayVector picked;
    for (int const column : columns) picked.push_back(rows.column(column));
    return picked;
  }

  void hash_rows() {
    hashes_.resize(size_);
    std::ranges::transform(views_, hashes_.begin(), [](std::string_view key) { return hash_bytes(key); });
    for (std::size_t row = 0; row < is_word_.size(); ++row) {
      if (is_word(row)) hashes_[row] = hash_word(word(row));
    }
  }

  void pack_words() {
    if (size_ > 0 && columns_.size() == 1 && columns_[0]->type()->byte_width() == 8 &&
        columns_[0]->type_id() != arrow::Type::DOUBLE) {
      borrowed_words_ = detail::fixed_values(*columns_[0]).data();
      return;
    }
    packed_words_.assign(8 * size_, 0);
    char* out = packed_words_.data();
    for (auto const& column : columns_) {
      detail::fixed_values const fixed(*column);
      fixed.with_width([out, in = fixed.data(), rows = size_](auto width) {
        for (std::size_t row = 0; row < rows; ++row) std::memcpy(out + (8 * row), in + (row * width), width);
      });
      if (size_ > 0) out += detail::fixed_width(*column->type());
    }
  }

  /// A lone string is its own key, and null is the one word.
  bool borrow_strings(arrow::Array const& column) {
    return detail::with_binary_views(column, [&](auto view) {
      views_.resize(size_);
      bool const has_nulls = column.null_count() > 0;
      if (has_nulls) {
        is_word_.resize(size_);
        packed_words_.assign(8 * size_, 0);
      }
      for (std::int64_t row = 0; row < column.length(); ++row) {
        if (has_nulls && column.IsNull(row)) {
          is_word_[row] = 1;
        } else {
          views_[row] = view(row);
        }
      }
    });
  }

  void encode_rows() {
    auto const rows = static_cast<std::int64_t>(size_);
    encoded_ = detail::row_bytes(columns_, rows);
    views_.resize(size_);
    for (std::int64_t row = 0; row < rows; ++row) views_[row] = encoded_.between(row, row + 1);
  }

  arrow::ArrayVector columns_;
  std::size_t size_ = 0;
  char const* borrowed_words_ = nullptr;
  detail::scratch<char> packed_words_;
  detail::row_bytes encoded_;
  detail::scratch<std::string_view> views_;
  /// Set only if there are rows of both forms.
  std::vector<std::uint8_t> is_word_;
  detail::scratch<std::uint64_t> hashes_;
};

}  // namespace tailrace::columnar
