#pragma once

// Turns rows into one data file, in the table's format and codec.

#include <arrow/adapters/orc/adapter.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/output/parquet_encoding.hpp"
#include "tailrace/paimon/description.hpp"
#include "tailrace/paimon/text/encoder.hpp"

namespace tailrace::paimon::detail {

/// ORC has no time of day, and Arrow reads its timestamps only as nanoseconds, so others must not be written.
inline type_ptr orc_type(type_ptr const& type) {
  arrow::FieldVector fields;
  for (auto const& field : type->fields()) fields.push_back(field->WithType(orc_type(field->type())));
  switch (type->id()) {
    case arrow::Type::TIME32:
      return arrow::int32();
    case arrow::Type::TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::NANO,
                              static_cast<arrow::TimestampType const&>(*type).timezone());
    default:
      return with_fields(type, fields);
  }
}

/// Arrow gives a time before 1970 a negative fraction, on which Paimon's reader fails unless it is whole
/// milliseconds. The timestamps are in nanoseconds.
inline void check_orc_times(arrow::Array const& values, std::string const& column) {
  if (values.type_id() == arrow::Type::TIMESTAMP) {
    for (auto const nanos : static_cast<arrow::TimestampArray const&>(values)) {
      if (nanos.value_or(0) % 1'000'000 >= 0) continue;
      fail<data_error>(
          "column '{}' has a time before 1970 that is finer than a millisecond, which Paimon could not read "
          "from our ORC files; round it, or use another format",
          column);
    }
  } else if (values.type_id() == arrow::Type::STRUCT) {
    for (auto const& member : columnar::unwrap(static_cast<arrow::StructArray const&>(values).Flatten()))
      check_orc_times(*member, column);
  } else if (values.num_fields() > 0) {
    check_orc_times(*static_cast<arrow::ListArray const&>(values).values(), column);
  }
}

/// Threads may share it.
class file_encoder {
 public:
  /// Throws usage_error for a codec that the format does not have.
  explicit file_encoder(description const& table)
      : format_(table.format),
        stored_(table.stored),
        zstd_level_(static_cast<int>(std::min<std::int64_t>(
            integer_option(table.settings, "file.compression.zstd-level", -100).value_or(1), 22))) {
    std::string_view const usual = format_ == file_format::parquet ? "snappy"
                                   : format_ == file_format::orc   ? "zstd"
                                                                   : "none";
    auto name = lower_word(
        first_option(table.settings, {"file.compression", "format-table.file.compression", "compression"})
            .value_or(usual));
    if (name == "uncompressed") name = "none";
    if (name == "zlib" && format_ == file_format::orc) name = "gzip";
    auto const* const codec = std::ranges::find(text_codecs, name, &text_codec::name);
    bool const is_text = format_ >= file_format::csv;
    if (codec == text_codecs.end() || (!is_text && (name == "bzip2" || name == "deflate"))) {
      fail<usage_error>("file.compression is '{}'; for {}, give none, gzip, {}snappy, lz4 or zstd", name,
                        format_, is_text ? "bzip2, deflate, " : "");
    }
    codec_ = *codec;
    suffix_ = fmt::format(".{}{}", format_, is_text ? codec_.suffix : "");
    if (is_text) {
      dialect_ = dialect_of(format_, table.settings);
    } else if (codec_.compresses() &&
               bool_option(table.settings, "file.suffix.include.compression").value_or(false)) {
      suffix_.insert(0, '.' + name);
    }
  }

  std::string const& suffix() const { return suffix_; }

  /// The rows have the table's stored columns. Does not close the file.
  void write(std::vector<columnar::batch> const& rows, std::shared_ptr<io::output_file> const& file) const {
    if (format_ == file_format::parquet) {
      write_parquet(rows, file);
    } else if (format_ == file_format::orc) {
      write_orc(rows, *file);
    } else {
      write_text(rows, *file);
    }
  }

 private:
  void write_parquet(std::vector<columnar::batch> const& rows,
                     std::shared_ptr<io::output_file> const& file) const {
    constexpr std::int64_t row_group_rows = std::int64_t{1} << 20;
    parquet::WriterProperties::Builder how;
    columnar::detail::choose_encodings(how, rows);
    how.enable_store_decimal_as_integer();
    how.compression(codec_.compression);
    if (codec_.name == "zstd") how.compression_level(zstd_level_);
    auto const all = columnar::unwrap(arrow::Table::FromRecordBatches(stored_, rows));
    columnar::check(
        parquet::arrow::WriteTable(*all, arrow::default_memory_pool(), file, row_group_rows, how.build()));
  }

  void write_orc(std::vector<columnar::batch> const& rows, io::output_file& file) const {
    arrow::adapters::orc::WriteOptions how;
    how.compression = codec_.compression;
    auto const schema = arrow::schema(orc_type(arrow::struct_(stored_->fields()))->fields());
    auto const writer = columnar::unwrap(arrow::adapters::orc::ORCFileWriter::Open(&file, how));
    for (auto const& next : rows) {
      arrow::ArrayVector arrays = next->columns();
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        auto const& field = *schema->fields()[i];
        // Arrow's writer takes the wrong rows from a slice of structs with nulls, so it gets a copy.
        if (field.type()->num_fields() > 0) arrays[i] = columnar::unwrap(arrow::Concatenate({arrays[i]}));
        if (!arrays[i]->type()->Equals(*field.type())) {
          arrays[i] = columnar::unwrap(
              arrow::compute::Cast(*arrays[i], field.type()),
              fmt::format("column '{}': ORC timestamps must lie in 1678 to 2261", field.name()));
        }
        check_orc_times(*arrays[i], field.name());
      }
      columnar::check(writer->Write(*arrow::RecordBatch::Make(schema, next->num_rows(), std::move(arrays))));
    }
    columnar::check(writer->Close());
  }

  void write_text(std::vector<columnar::batch> const& rows, io::output_file& file) const {
    // So little text is still in the cache when it is written.
    constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
    std::int64_t const step = std::max(256, 16'384 / std::max(stored_->num_fields(), 1));
    text_encoder encoder(dialect_, *stored_);
    auto& text = encoder.text();
    for (auto const& next : rows) {
      for (std::int64_t first = 0; first < next->num_rows(); first += step) {
        encoder.append(*next->Slice(first, step));
        if (codec_.compresses() || text.view().size() < piece_bytes) continue;
        file.write(text.view());
        text.clear();
      }
    }
    if (!codec_.compresses()) return file.write(text.view());
    file.write(compress(text.view(), codec_, zstd_level_));
  }

  file_format format_;
  columnar::schema_ptr stored_;
  int zstd_level_;
  text_codec codec_{};
  text_dialect dialect_;
  std::string suffix_;
};

}  // namespace tailrace::paimon::detail
