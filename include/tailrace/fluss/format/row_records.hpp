#pragma once

// The INDEXED and COMPACTED row formats, decoded a column at a time.

#include <arrow/array/data.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tailrace/fluss/format/cell.hpp"
#include "tailrace/fluss/format/validate.hpp"

namespace tailrace::fluss::detail {

/// The unit of a time or timestamp type.
inline arrow::TimeUnit::type unit_of(arrow::DataType const& type) {
  return type.id() == arrow::Type::TIMESTAMP ? static_cast<arrow::TimestampType const&>(type).unit()
                                             : static_cast<arrow::TimeType const&>(type).unit();
}

inline std::int64_t ticks_of(cell const& time, arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::SECOND) return time.number / 1000;
  if (unit == arrow::TimeUnit::MILLI) return time.number;
  bool const micros = unit == arrow::TimeUnit::MICRO;
  std::int64_t ticks = 0;
  if (__builtin_mul_overflow(time.number, micros ? 1000 : 1'000'000, &ticks) ||
      __builtin_add_overflow(ticks, micros ? time.nanos / 1000 : time.nanos, &ticks)) {
    fail<data_error>("the timestamp {} ms does not fit Arrow's type for its precision", time.number);
  }
  return ticks;
}

/// What is left to read of one row. The default is a row of nulls.
struct row_cursor {
  std::size_t columns = 0;
  std::string_view nulls;
  std::string_view sizes;
  std::string_view rest;

  row_cursor() = default;
  /// `types` are those that the row was written with.
  row_cursor(record_format format, std::span<data_type const> types, std::string_view row)
      : columns(types.size()), rest(row) {
    nulls = take(rest, (std::ssize(types) + 7) / 8);
    sizes = take(rest, size_list_bytes(format, types));
  }
};

/// Walks the columns of some rows in order. Those that a row ends before are null in it.
class row_columns {
 public:
  row_columns(record_format format, std::span<data_type const> types, std::vector<row_cursor> rows,
              allowance& memory)
      : format_(format),
        types_(types),
        memory_(&memory),
        cursors_(std::move(rows)),
        cells_(cursors_.size()) {}

  void skip(arrow::DataType const& /*type*/) { advance(); }

  data_ptr next(std::shared_ptr<arrow::DataType> const& /*type*/) {
    data_ptr column = build(advance(), cells_);
    validate(*column);
    return column;
  }

 private:
  data_type const& advance() {
    data_type const& type = types_[column_];
    for (std::size_t i = 0; i < cursors_.size(); ++i) {
      auto& [columns, nulls, sizes, rest] = cursors_[i];
      if (column_ >= columns || bit_at(nulls, column_)) {
        cells_[i] = {};
      } else {
        cells_[i] =
            format_ == record_format::indexed ? take_indexed(type, sizes, rest) : take_compacted(type, rest);
      }
    }
    ++column_;
    return type;
  }

  std::shared_ptr<arrow::Buffer> zeroed(std::int64_t size) {
    auto buffer = memory_->allocate(size);
    std::fill_n(buffer->mutable_data(), size, 0);
    return buffer;
  }

  template <class Test>
  std::shared_ptr<arrow::Buffer> bitmap(std::span<cell const> cells, Test test) {
    auto bits = zeroed(arrow::bit_util::BytesForBits(std::ssize(cells)));
    auto* const out = bits->mutable_data();
    for (std::int64_t i = 0; i < std::ssize(cells); ++i) arrow::bit_util::SetBitTo(out, i, test(cells[i]));
    return bits;
  }

  template <class T, class Convert>
  std::shared_ptr<arrow::Buffer> values(std::span<cell const> cells, Convert convert) {
    auto buffer = memory_->allocate(std::ssize(cells) * std::int64_t{sizeof(T)});
    std::ranges::transform(cells, buffer->mutable_data_as<T>(),
                           [&](cell const& value) { return static_cast<T>(convert(value)); });
    return buffer;
  }

  /// `append(cell)` gives the end of a valid cell's values.
  template <class Append>
  std::shared_ptr<arrow::Buffer> offsets(std::span<cell const> cells, Append append) {
    auto buffer = memory_->allocate((std::ssize(cells) + 1) * 4);
    auto* out = buffer->mutable_data_as<std::int32_t>();
    *out = 0;
    for (auto const& value : cells) {
      out[1] = value.valid ? static_cast<std::int32_t>(append(value)) : out[0];
      ++out;
    }
    return buffer;
  }

  template <class Convert>
  std::shared_ptr<arrow::Buffer> integers(int width, std::span<cell const> cells, Convert convert) {
    if (width == 1) return values<std::int8_t>(cells, convert);
    if (width == 2) return values<std::int16_t>(cells, convert);
    return width == 4 ? values<std::int32_t>(cells, convert) : values<std::int64_t>(cells, convert);
  }

  std::shared_ptr<arrow::Buffer> fixed_width(data_type const& type, std::span<cell const> cells) {
    switch (type.arrow->id()) {
      case arrow::Type::BOOL:
        return bitmap(cells, [](cell const& value) { return value.number != 0; });
      case arrow::Type::TIME32:
      case arrow::Type::TIME64:
      case arrow::Type::TIMESTAMP:
        return integers(type.arrow->byte_width(), cells,
                        [unit = unit_of(*type.arrow)](cell const& time) { return ticks_of(time, unit); });
      case arrow::Type::DECIMAL128:
        return values<arrow::Decimal128>(cells, [&](cell const& value) {
          if (type.stored == storage::int64 || !value.valid) return arrow::Decimal128(value.number);
          auto const* const digits = reinterpret_cast<std::uint8_t const*>(value.bytes.data());
          return columnar::unwrap(
              arrow::Decimal128::FromBigEndian(digits, static_cast<int>(value.bytes.size())));
        });
      case arrow::Type::FIXED_SIZE_BINARY: {
        auto buffer = zeroed(std::ssize(cells) * type.width);
        auto* out = buffer->mutable_data_as<char>();
        for (auto const& value : cells) {
          if (std::ssize(value.bytes) > type.width)
            fail<data_error>("a value is too long for BINARY({})", type.width);
          std::ranges::copy(value.bytes, out);
          out += type.width;
        }
        return buffer;
      }
      default:
        return integers(type.arrow->byte_width(), cells, [](cell const& value) { return value.number; });
    }
  }

  void add_text(arrow::ArrayData& column, std::span<cell const> cells) {
    std::int64_t size = 0;
    for (auto const& value : cells) size += std::ssize(value.bytes);
    auto text = memory_->allocate(size);
    auto* const begin = text->mutable_data_as<char>();
    auto* end = begin;
    column.buffers.push_back(offsets(cells, [&](cell const& value) {
      end = std::copy_n(value.bytes.data(), value.bytes.size(), end);
      return end - begin;
    }));
    column.buffers.push_back(std::move(text));
  }

  void add_elements(data_type const& element, std::string_view array, std::vector<cell>& elements) {
    memory_->spend(std::int64_t{load<std::uint32_t>(array)} * std::int64_t{sizeof(cell)});
    append_elements(element, array, elements);
  }

  void add_list(arrow::ArrayData& column, data_type const& element, std::span<cell const> cells) {
    std::vector<cell> elements;
    column.buffers.push_back(offsets(cells, [&](cell const& value) {
      add_elements(element, value.bytes, elements);
      return elements.size();
    }));
    column.child_data = {build(element, elements)};
  }

  void add_map(arrow::ArrayData& column, data_type const& type, std::span<cell const> cells) {
    std::vector<cell> keys;
    std::vector<cell> items;
    column.buffers.push_back(offsets(cells, [&](cell const& value) {
      auto rest = value.bytes;
      add_elements(type.children[0], take(rest, take<std::int32_t>(rest)), keys);
      add_elements(type.children[1], rest, items);
      if (keys.size() != items.size()) fail<data_error>("a map's keys and values differ in number");
      return keys.size();
    }));
    column.child_data = {
        arrow::ArrayData::Make(type.arrow->field(0)->type(), std::ssize(keys), {nullptr},
                               {build(type.children[0], keys), build(type.children[1], items)}, 0)};
  }

  void add_fields(arrow::ArrayData& column, data_type const& type, std::span<cell const> cells) {
    memory_->spend(std::ssize(cells) * std::int64_t{sizeof(row_cursor) + sizeof(cell)});
    std::vector<row_cursor> rows(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].valid) rows[i] = {format_, type.children, cells[i].bytes};
    }
    row_columns fields(format_, type.children, std::move(rows), *memory_);
    for (std::size_t i = 0; i < type.children.size(); ++i) {
      column.child_data.push_back(build(fields.advance(), fields.cells_));
    }
  }

  data_ptr build(data_type const& type, std::span<cell const> cells) {
    auto const nulls = std::ranges::count(cells, false, &cell::valid);
    auto column = std::make_shared<arrow::ArrayData>(type.arrow, std::ssize(cells), nulls);
    column->buffers.push_back(nulls == 0 ? nullptr
                                         : bitmap(cells, [](cell const& value) { return value.valid; }));
    switch (type.arrow->id()) {
      case arrow::Type::STRING:
      case arrow::Type::BINARY:
        add_text(*column, cells);
        break;
      case arrow::Type::LIST:
        add_list(*column, type.children[0], cells);
        break;
      case arrow::Type::MAP:
        add_map(*column, type, cells);
        break;
      case arrow::Type::STRUCT:
        add_fields(*column, type, cells);
        break;
      default:
        column->buffers.push_back(fixed_width(type, cells));
    }
    return column;
  }

  record_format format_;
  std::span<data_type const> types_;
  allowance* memory_;
  std::vector<row_cursor> cursors_;
  std::vector<cell> cells_;
  std::size_t column_ = 0;
};

}  // namespace tailrace::fluss::detail
