#pragma once

// What the folds do to single columns. Arrow's own kernels serve for all but the commonest layouts.

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_base.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>

#include <cstring>
#include <limits>

#include "tailrace/columnar/fold/row_set.hpp"
#include "tailrace/columnar/parallel.hpp"

namespace tailrace::columnar::detail::fold {

using buffer_ptr = std::shared_ptr<arrow::Buffer>;
using data_ptr = std::shared_ptr<arrow::ArrayData>;

inline buffer_ptr allocate(std::size_t bytes) {
  return unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(bytes), buffer_pool()));
}

template <std::size_t Width>
buffer_ptr gather_fixed(void const* values, row_span rows) {
  auto gathered = allocate(rows.size() * Width);
  auto* out = gathered->mutable_data();
  for (std::size_t const row : rows) {
    std::memcpy(out, static_cast<char const*>(values) + (row * Width), Width);
    out += Width;
  }
  return gathered;
}

/// `length(i)` and `copy(i, out)` describe string i. `copy` may write up to 32 bytes past its end.
template <class Length, class Copy>
data_ptr make_strings(std::shared_ptr<arrow::DataType> type, std::size_t count, Length length, Copy copy) {
  auto offsets = allocate((count + 1) * sizeof(std::int32_t));
  auto* const starts = offsets->mutable_data_as<std::int32_t>();
  std::int64_t total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    starts[i] = static_cast<std::int32_t>(total);
    total += length(i);
  }
  if (total > std::numeric_limits<std::int32_t>::max()) throw data_error("a batch has over 2 GiB of strings");
  starts[count] = static_cast<std::int32_t>(total);
  auto bytes = allocate(static_cast<std::size_t>(total) + 32);
  auto* const out = bytes->mutable_data();
  for (std::size_t i = 0; i < count; ++i) copy(i, out + starts[i]);
  return arrow::ArrayData::Make(std::move(type), static_cast<std::int64_t>(count),
                                {nullptr, std::move(offsets), arrow::SliceBuffer(std::move(bytes), 0, total)},
                                0);
}

inline data_ptr gather_strings(arrow::ArrayData const& column, row_span rows) {
  auto const* const offsets = column.GetValues<std::int32_t>(1);
  auto const* const bytes = column.buffers[2]->data();
  std::int64_t const last_whole_move = column.buffers[2]->size() - 32;
  auto const length = [=](std::size_t i) { return offsets[rows[i] + 1] - offsets[rows[i]]; };
  return make_strings(column.type, rows.size(), length, [=](std::size_t i, std::uint8_t* out) {
    std::int32_t const start = offsets[rows[i]];
    if (length(i) <= 32 && start <= last_whole_move) {
      std::memcpy(out, bytes + start, 32);
    } else {
      std::copy_n(bytes + start, length(i), out);
    }
  });
}

inline data_ptr gather(data_ptr const& column, row_span rows) {
  auto const count = static_cast<std::int64_t>(rows.size());
  auto const id = column->type->id();
  if (count > 0 && column->GetNullCount() == 0) {
    int const width = arrow::is_primitive(id) ? column->type->byte_width() : 0;
    if (width == 4 || width == 8) {
      auto const* const values = column->GetValues<char>(1, column->offset * width);
      auto gathered = width == 4 ? gather_fixed<4>(values, rows) : gather_fixed<8>(values, rows);
      return arrow::ArrayData::Make(column->type, count, {nullptr, std::move(gathered)}, 0);
    }
    if (arrow::is_binary_like(id) && column->buffers[2]) return gather_strings(*column, rows);
  }
  arrow::UInt32Array const indices(count, arrow::Buffer::Wrap(rows.data(), rows.size()));
  auto taken = arrow::compute::Take(column, indices, arrow::compute::TakeOptions::NoBoundsCheck());
  if (!taken.status().IsNotImplemented()) return unwrap(std::move(taken)).array();
  // Arrow has no kernel for string views.
  auto const builder = unwrap(arrow::MakeBuilderExactIndex(column->type));
  arrow::ArraySpan const values(*column);
  for (std::uint32_t const row : rows) check(builder->AppendArraySlice(values, row, 1));
  return unwrap(builder->Finish())->data();
}

/// About how much memory `count` values from `first` on take, whatever else their buffers hold.
inline std::int64_t bytes_of(arrow::ArrayData const& column, std::int64_t first, std::int64_t count) {
  constexpr std::int64_t bookkeeping = 256;
  if (count == 0) return bookkeeping;
  auto const id = column.type->storage_id();
  first += column.offset;
  std::int64_t bytes = bookkeeping + (count / 8);
  auto const add_values = [&](auto const* offsets) {
    std::int64_t const length = offsets[first + count] - offsets[first];
    bytes += count * std::int64_t{sizeof *offsets};
    bytes += column.child_data.empty() ? length : bytes_of(*column.child_data[0], offsets[first], length);
  };
  if (arrow::is_binary_like(id) || id == arrow::Type::LIST || id == arrow::Type::MAP) {
    add_values(column.GetValues<std::int32_t>(1, 0));
  } else if (arrow::is_large_binary_like(id) || id == arrow::Type::LARGE_LIST) {
    add_values(column.GetValues<std::int64_t>(1, 0));
  } else if (id == arrow::Type::STRUCT) {
    for (auto const& child : column.child_data) bytes += bytes_of(*child, first, count);
  } else if (int const width = column.type->byte_width(); width >= 0) {
    bytes += count * width;
  } else {
    for (auto const& buffer : column.buffers) bytes += buffer ? buffer->size() : 0;
    for (auto const& child : column.child_data) bytes += bytes_of(*child, 0, child->length);
  }
  return bytes;
}

}  // namespace tailrace::columnar::detail::fold
