#pragma once

// One kind of slice for each family of file formats. `read(columns)` gives a reader of batches that hold
// those of the columns that the file has, by the file's own names and types.

#include <arrow/adapters/orc/adapter.h>
#include <arrow/io/memory.h>
#include <arrow/table_builder.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tailrace/columnar/parquet_file.hpp"
#include "tailrace/paimon/description.hpp"
#include "tailrace/paimon/text/json.hpp"

namespace tailrace::paimon::detail {

using file_opener = columnar::parquet_file::opener;

inline constexpr std::int64_t batch_rows = columnar::parquet_file::max_batch_rows;

/// The positions in `present` of those wanted fields that it has, in rising order.
inline std::vector<int> positions_of(arrow::FieldVector const& wanted, arrow::FieldVector const& present) {
  std::vector<int> positions;
  for (auto const& field : wanted) {
    if (auto const index = columnar::find_column(present, field->name())) positions.push_back(*index);
  }
  std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
  return positions;
}

struct parquet_slice {
  columnar::parquet_file file;
  int group = 0;
  /// The same file with its INT96 timestamps in microseconds, if `file` may have them in nanoseconds.
  std::optional<columnar::parquet_file> coarse{};

  columnar::parquet_file::batches read(arrow::FieldVector const& columns) const {
    auto const positions = positions_of(columns, file.fields());
    for (int const position : positions) {
      if (coarse) check_range(position);
    }
    return file.read(group, positions);
  }

  /// Arrow lets an INT96 that nanoseconds cannot hold wrap around.
  void check_range(int position) const {
    auto const& field = *file.fields()[static_cast<std::size_t>(position)];
    if (field.Equals(*coarse->fields()[static_cast<std::size_t>(position)])) return;
    auto reader = coarse->read(group, {&position, 1});
    while (auto const rows = reader.next()) {
      columnar::unwrap(
          arrow::compute::Cast(*(*rows)->column(0), field.type()),
          fmt::format("column '{}': timestamps in nanoseconds must lie in 1678 to 2261", field.name()));
    }
  }
};

class orc_reader {
 public:
  orc_reader(file_opener const& open, std::int64_t stripe, arrow::FieldVector const& columns)
      : file_(open_file(open)) {
    auto const extent = file_->GetStripeInformation(stripe);
    rows_left_ = extent.num_rows;
    auto const numbers = positions_of(columns, columnar::unwrap(file_->ReadSchema())->fields());
    if (numbers.empty() || rows_left_ == 0) return;
    columnar::check(file_->Seek(extent.first_row_id));
    batches_ = columnar::unwrap(file_->NextStripeReader(std::min(rows_left_, batch_rows), numbers));
  }

  static std::unique_ptr<arrow::adapters::orc::ORCFileReader> open_file(file_opener const& open) {
    return columnar::unwrap(arrow::adapters::orc::ORCFileReader::Open(open(), arrow::default_memory_pool()));
  }

  std::optional<columnar::batch> next() {
    if (rows_left_ <= 0) return std::nullopt;
    auto rows = batches_ ? columnar::unwrap(batches_->Next())
                         : arrow::RecordBatch::Make(arrow::schema({}), std::min(rows_left_, batch_rows),
                                                    arrow::ArrayVector{});
    if (!rows) fail<data_error>("a stripe does not hold as many rows as the footer says");
    rows_left_ -= rows->num_rows();
    return rows;
  }

 private:
  std::unique_ptr<arrow::adapters::orc::ORCFileReader> file_;
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::int64_t rows_left_ = 0;
};

struct orc_slice {
  file_opener open;
  std::int64_t stripe = 0;

  orc_reader read(arrow::FieldVector const& columns) const { return {open, stripe, columns}; }
};

class text_reader {
 public:
  text_reader(record_reader records, text_dialect const& dialect, columnar::schema_ptr stored,
              arrow::FieldVector const& columns)
      : records_(std::move(records)),
        stored_(std::move(stored)),
        rows_(columnar::unwrap(
            arrow::RecordBatchBuilder::Make(arrow::schema(columns), arrow::default_memory_pool(), 256))),
        decoder_(dialect.format == file_format::json ? decoder(json_decoder(dialect, *stored_, *rows_))
                                                     : decoder(csv_decoder(dialect, *stored_, *rows_))),
        splits_(stored_->num_fields() > 0 &&
                std::visit([](auto const& chosen) { return chosen.splits(); }, decoder_)) {}

  std::optional<columnar::batch> next() {
    auto const count = std::visit([&](auto& chosen) { return fill(chosen); }, decoder_);
    if (count == 0) return std::nullopt;
    arrow::ArrayVector arrays;
    for (int i = 0; i < rows_->num_fields(); ++i)
      arrays.push_back(columnar::unwrap(rows_->GetField(i)->Finish()));
    return arrow::RecordBatch::Make(rows_->schema(), count, std::move(arrays));
  }

 private:
  using decoder = std::variant<csv_decoder, json_decoder>;

  template <class Decoder>
  std::int64_t fill(Decoder& chosen) {
    constexpr std::size_t batch_bytes = std::size_t{8} << 20U;
    // Each record, however short, takes a cell in every column.
    auto const most_rows = rows_for(std::int64_t{1} << 22);
    std::int64_t count = 0;
    for (std::size_t bytes = 0; count < most_rows && bytes < batch_bytes;) {
      if (auto const size = append_plain(chosen, most_rows - count); size > 0) {
        count += static_cast<std::int64_t>(cells_.rows());
        bytes += size;
        continue;
      }
      auto const record = records_.next();
      if (!record) break;
      try {
        if (!chosen.append(*record)) continue;
      } catch (data_error const& failure) {
        fail<data_error>("row {}: {}", records_.position().record, failure.what());
      }
      ++count;
      bytes += record->size();
    }
    return count;
  }

  std::int64_t rows_for(std::int64_t cells) const {
    return std::clamp<std::int64_t>(cells / (stored_->num_fields() + 1), 1, batch_rows);
  }

  /// Takes a run of plain records, a column at a time, and gives its length.
  template <class Decoder>
  std::size_t append_plain(Decoder& chosen, std::int64_t most_rows) {
    if (!splits_) return 0;
    auto const text = records_.ahead();
    auto const size =
        chosen.split(text, cells_, static_cast<std::size_t>(std::min(most_rows, rows_for(8192))));
    // What a fault in the encoding means is for each record to say.
    splits_ = size == 0 || simdjson::validate_utf8(text.data(), size);
    if (size == 0 || !splits_) return 0;
    std::size_t row = 0;
    try {
      chosen.append(cells_, row);
    } catch (data_error const& failure) {
      fail<data_error>("row {}: {}", records_.position().record + static_cast<std::int64_t>(row) + 1,
                       failure.what());
    }
    records_.skip(size, cells_.rows());
    return size;
  }

  record_reader records_;
  columnar::schema_ptr stored_;
  std::unique_ptr<arrow::RecordBatchBuilder> rows_;
  decoder decoder_;
  bool splits_;
  columnar::detail::cell_grid cells_;
};

/// Whole records of a CSV, JSON or text file.
struct text_slice {
  file_opener open;
  columnar::schema_ptr stored;
  text_dialect dialect;
  text_codec codec;
  text_position begin;
  std::int64_t end = 0;
  bool remote = false;

  record_reader records() const {
    return {text_input(open(), begin.byte, end, codec, remote), dialect, begin};
  }

  text_reader read(arrow::FieldVector const& columns) const { return {records(), dialect, stored, columns}; }

  /// Pieces of about `size` bytes. Only reading the file tells which line breaks are inside quotes.
  std::vector<text_slice> cut(std::int64_t size) const {
    std::vector<text_slice> pieces{*this};
    if (codec.compresses() || (end - begin.byte) / 2 < size) return pieces;
    for (record_reader reader = records(); end - pieces.back().begin.byte > size && reader.next();) {
      auto const here = reader.position();
      if (here.byte - pieces.back().begin.byte < size || here.byte == end) continue;
      pieces.back().end = here.byte;
      pieces.push_back(*this);
      pieces.back().begin = here;
    }
    return pieces;
  }
};

}  // namespace tailrace::paimon::detail
