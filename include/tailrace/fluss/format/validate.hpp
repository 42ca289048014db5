#pragma once

#include <arrow/array/data.h>
#include <arrow/array/validate.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include <cstdint>
#include <memory>

#include "tailrace/columnar/status.hpp"
#include "tailrace/fluss/format/bytes.hpp"

namespace tailrace::fluss::detail {

using data_ptr = std::shared_ptr<arrow::ArrayData>;

/// Hands out at most max_decoded_bytes in all.
class allowance {
 public:
  void spend(std::int64_t size) {
    if (size < 0 || size > left_) fail<data_error>("it decodes to more than {} MiB", max_decoded_bytes >> 20);
    left_ -= size;
  }

  std::shared_ptr<arrow::Buffer> allocate(std::int64_t size) {
    spend(size);
    return columnar::unwrap(arrow::AllocateBuffer(size));
  }

 private:
  std::int64_t left_ = max_decoded_bytes;
};

/// Whether the offsets never fall and, for text, all of it is ASCII. Both loops vectorise, which Arrow's
/// value-by-value check does not.
inline bool plainly_sound(arrow::ArrayData const& column) {
  auto const* const offsets = column.GetValues<std::int32_t>(1);
  std::uint32_t signs = 0;
  for (std::int64_t i = 0; i < column.length; ++i) {
    auto const end = static_cast<std::uint32_t>(offsets[i + 1]);
    signs |= end | (end - static_cast<std::uint32_t>(offsets[i]));
  }
  if (signs >> 31 != 0) return false;
  std::uint8_t bits = 0;
  if (column.type->id() == arrow::Type::STRING) {
    auto const* const text = column.buffers[2]->data();
    for (std::int64_t i = 0, end = offsets[column.length]; i < end; ++i) bits |= text[i];
  }
  return bits < 0x80;
}

/// Throws data_error unless the column is safe to use.
inline void validate(arrow::ArrayData const& column) {
  auto const id = column.type->id();
  if (column.type->num_fields() == 0) {
    columnar::check(arrow::internal::ValidateArray(column));
    if (id != arrow::Type::STRING && id != arrow::Type::BINARY) return;
    if (column.length == 0 || plainly_sound(column)) return;
  }
  columnar::check(arrow::internal::ValidateArrayFull(column));
}

}  // namespace tailrace::fluss::detail
