#pragma once

#include <arrow/array/data.h>
#include <arrow/type_traits.h>

#include <cstdint>
#include <string_view>

namespace tailrace::columnar {

/// One value as it lies in an array of strings, of binary values, or of a fixed width in whole bytes.
inline std::string_view bytes_at(arrow::ArrayData const& values, std::int64_t i) {
  auto const between = [&](auto const* offsets) {
    return std::string_view(values.GetValues<char>(2, 0) + offsets[i], offsets[i + 1] - offsets[i]);
  };
  auto const id = values.type->storage_id();
  if (arrow::is_binary_like(id)) return between(values.GetValues<std::int32_t>(1));
  if (arrow::is_large_binary_like(id)) return between(values.GetValues<std::int64_t>(1));
  auto const width = values.type->byte_width();
  return {values.GetValues<char>(1, 0) + ((values.offset + i) * width), static_cast<std::size_t>(width)};
}

}  // namespace tailrace::columnar
