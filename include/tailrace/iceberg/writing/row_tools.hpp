#pragma once

// Small steps on batches that all writers take.

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <cstdint>
#include <span>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/columnar/status.hpp"

namespace tailrace::iceberg::detail::writing {

using array_ptr = std::shared_ptr<arrow::Array>;
using row_list = std::vector<std::uint32_t>;

/// The rows worked on at a time.
inline constexpr std::int64_t batch_rows = 65536;

inline std::int64_t count_rows(std::span<columnar::batch const> batches) {
  std::int64_t rows = 0;
  for (auto const& each : batches) rows += each->num_rows();
  return rows;
}

inline std::int64_t data_bytes(arrow::RecordBatch const& rows) {
  return columnar::unwrap(arrow::util::ReferencedBufferSize(rows));
}

/// The memory that a batch takes beyond its values, which matters once there are many small ones.
inline std::int64_t overhead_bytes(arrow::RecordBatch const& rows) {
  return std::int64_t{512} * (rows.num_columns() + 1);
}

inline columnar::batch concatenate(std::vector<columnar::batch> const& batches) {
  return batches.size() == 1 ? batches[0] : columnar::unwrap(arrow::ConcatenateRecordBatches(batches));
}

inline columnar::batch take(columnar::batch const& from, std::span<std::uint32_t const> rows) {
  if (from->num_columns() == 0)
    return arrow::RecordBatch::Make(from->schema(), std::ssize(rows), arrow::ArrayVector{});
  auto const indices =
      std::make_shared<arrow::UInt32Array>(rows.size(), arrow::Buffer::Wrap(rows.data(), rows.size()));
  return columnar::unwrap(arrow::compute::Take(from, indices, arrow::compute::TakeOptions::NoBoundsCheck()))
      .record_batch();
}

/// As `take`, for rows that rise without repeats.
inline columnar::batch take_rising(columnar::batch const& from, std::span<std::uint32_t const> rows) {
  return std::ssize(rows) == from->num_rows() ? from : take(from, rows);
}

/// The rows that `mask` marks. Column by column, Arrow copies whole runs; for a batch it goes row by row.
inline columnar::batch keep(columnar::batch const& from, std::shared_ptr<arrow::BooleanArray> const& mask) {
  if (!mask) return from;
  arrow::ArrayVector columns;
  for (auto const& each : from->columns())
    columns.push_back(columnar::unwrap(arrow::compute::Filter(each, mask)).make_array());
  return arrow::RecordBatch::Make(from->schema(), mask->true_count(), std::move(columns));
}

/// The columns of `from` that `to` names.
inline columnar::batch select(arrow::RecordBatch const& from, columnar::schema_ptr const& to) {
  arrow::ArrayVector columns;
  for (auto const& each : to->fields()) columns.push_back(from.GetColumnByName(each->name()));
  return arrow::RecordBatch::Make(to, from.num_rows(), std::move(columns));
}

}  // namespace tailrace::iceberg::detail::writing
