#pragma once

// The ARROW log format: one IPC record batch message, with no schema. It is loaded here and not by Arrow's
// IPC reader, which allocates whatever size a compressed buffer claims, and costs more than a small batch's
// rows.

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/compression.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tailrace/fluss/format/bytes.hpp"
#include "tailrace/fluss/format/validate.hpp"

namespace tailrace::fluss::detail {

/// A table in a flatbuffer. Every access is checked against the bytes.
class flat_table {
 public:
  /// `pointer` is the position of the offset that leads to the table.
  flat_table(std::string_view bytes, std::int64_t pointer)
      : bytes_(bytes), at_(follow(pointer)), index_(at_ - load<std::int32_t>(bytes, at_)) {}

  template <class T>
  T scalar(int field) const {
    auto const at = find(field);
    return at ? load<T>(bytes_, *at) : T{};
  }

  std::optional<flat_table> table(int field) const {
    auto const at = find(field);
    return at ? std::optional(flat_table(bytes_, *at)) : std::nullopt;
  }

  /// The bytes of a vector whose items are two 64-bit integers.
  std::string_view pairs(int field) const {
    auto const at = find(field);
    if (!at) return {};
    auto const vector = follow(*at);
    return piece(bytes_, vector + 4, std::int64_t{load<std::uint32_t>(bytes_, vector)} * 16);
  }

 private:
  std::int64_t follow(std::int64_t pointer) const { return pointer + load<std::uint32_t>(bytes_, pointer); }

  std::optional<std::int64_t> find(int field) const {
    int const entry = 4 + 2 * field;
    if (entry >= load<std::uint16_t>(bytes_, index_)) return std::nullopt;
    auto const distance = load<std::uint16_t>(bytes_, index_ + entry);
    return distance == 0 ? std::nullopt : std::optional(at_ + distance);
  }

  std::string_view bytes_;
  std::int64_t at_;
  std::int64_t index_;
};

/// Fills `out`. Each thread keeps its decompressors, since making one costs more than a small buffer does.
inline void decompress(std::int8_t codec, std::string_view stored, arrow::Buffer& out) {
  if (codec != 0 && codec != 1) fail<unsupported_error>("Arrow compression {} is not supported", codec);
  thread_local std::array<std::shared_ptr<arrow::util::Decompressor>, 2> kept;
  auto& decompressor = kept.at(codec);
  if (!decompressor) {
    auto const type = codec == 0 ? arrow::Compression::LZ4_FRAME : arrow::Compression::ZSTD;
    decompressor = columnar::unwrap(columnar::unwrap(arrow::util::Codec::Create(type))->MakeDecompressor());
  }
  columnar::check(decompressor->Reset());
  std::int64_t made = 0;
  while (!decompressor->IsFinished()) {
    auto const step =
        decompressor->Decompress(std::ssize(stored), reinterpret_cast<std::uint8_t const*>(stored.data()),
                                 out.size() - made, out.mutable_data() + made);
    if (!step.ok() || step->bytes_read + step->bytes_written == 0) break;
    take(stored, step->bytes_read);
    made += step->bytes_written;
  }
  if (!decompressor->IsFinished() || made != out.size()) {
    fail<data_error>("a buffer does not decompress to its {} bytes", out.size());
  }
}

/// Walks a message's columns in order. What it loads shares no memory with the message.
class arrow_columns {
 public:
  arrow_columns(std::string_view payload, std::int64_t rows) : rows_(rows) {
    constexpr std::uint8_t record_batch = 3;
    if (take<std::int32_t>(payload) != -1) fail<data_error>("it holds no Arrow message");
    flat_table const envelope(take(payload, take<std::int32_t>(payload)), 0);
    auto const header = envelope.table(2);
    if (envelope.scalar<std::uint8_t>(1) != record_batch || !header ||
        header->scalar<std::int64_t>(0) != rows) {
      fail<data_error>("its Arrow message is not a batch of {} rows", rows);
    }
    body_ = payload;
    nodes_ = header->pairs(1);
    buffers_ = header->pairs(2);
    if (auto const compression = header->table(3)) codec_ = compression->scalar<std::int8_t>(0);
  }

  void skip(arrow::DataType const& type) {
    take(nodes_, 16);
    take(buffers_, std::int64_t{16} * buffer_count(type));
    for (auto const& child : type.fields()) skip(*child->type());
  }

  data_ptr next(std::shared_ptr<arrow::DataType> const& type) {
    data_ptr column = next_node(type);
    if (column->length != rows_) fail<data_error>("a column has {} of its {} rows", column->length, rows_);
    validate(*column);
    return column;
  }

 private:
  static int buffer_count(arrow::DataType const& type) {
    if (type.id() == arrow::Type::STRUCT) return 1;
    return type.id() == arrow::Type::STRING || type.id() == arrow::Type::BINARY ? 3 : 2;
  }

  data_ptr next_node(std::shared_ptr<arrow::DataType> const& type) {
    auto const length = load<std::int64_t>(nodes_);
    if (length == 0) {
      skip(*type);
      return columnar::unwrap(arrow::MakeEmptyArray(type))->data();
    }
    if (length < 0 || length > std::numeric_limits<std::int32_t>::max()) {
      fail<data_error>("a column claims {} values", length);
    }
    bool const has_nulls = load<std::int64_t>(take(nodes_, 16), 8) != 0;
    auto column = std::make_shared<arrow::ArrayData>(type, length, 0);
    column->buffers.resize(buffer_count(*type));
    if (has_nulls) {
      auto const& validity = column->buffers[0] = next_buffer();
      if (validity->size() < arrow::bit_util::BytesForBits(length))
        fail<data_error>("a null bitmap is short");
      column->null_count = length - arrow::internal::CountSetBits(validity->data(), 0, length);
    } else {
      take(buffers_, 16);
    }
    for (std::size_t i = 1; i < column->buffers.size(); ++i) column->buffers[i] = next_buffer();
    for (auto const& child : type->fields()) column->child_data.push_back(next_node(child->type()));
    return column;
  }

  std::shared_ptr<arrow::Buffer> next_buffer() {
    auto const entry = take(buffers_, 16);
    auto stored = piece(body_, load<std::int64_t>(entry), load<std::int64_t>(entry, 8));
    std::int64_t const size = codec_ && !stored.empty() ? take<std::int64_t>(stored) : -1;
    auto buffer = memory_.allocate(size == -1 ? std::ssize(stored) : size);
    if (buffer->size() == 0) return buffer;
    if (size == -1) {
      std::memcpy(buffer->mutable_data(), stored.data(), stored.size());
    } else {
      decompress(codec_.value_or(0), stored, *buffer);
    }
    return buffer;
  }

  std::int64_t rows_;
  std::string_view nodes_;
  std::string_view buffers_;
  std::string_view body_;
  std::optional<std::int8_t> codec_;
  allowance memory_;
};

}  // namespace tailrace::fluss::detail
