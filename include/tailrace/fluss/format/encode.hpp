#pragma once

// Arrow rows back into the keys and values of a KV snapshot, so that a changelog can be merged with one.

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "tailrace/fluss/format/row_records.hpp"

namespace tailrace::fluss::detail {

inline cell time_cell(std::int64_t ticks, arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::SECOND)
    return number_cell(static_cast<std::int64_t>(static_cast<std::uint64_t>(ticks) * 1000));
  if (unit == arrow::TimeUnit::MILLI) return number_cell(ticks);
  std::int64_t const per_milli = unit == arrow::TimeUnit::MICRO ? 1000 : 1'000'000;
  auto const remainder = (ticks % per_milli + per_milli) % per_milli;
  return number_cell(ticks / per_milli - (ticks % per_milli < 0 ? 1 : 0),
                     static_cast<std::int32_t>(remainder * (1'000'000 / per_milli)));
}

/// Little-endian two's complement as the shortest big-endian one.
inline std::string shortest_big_endian(std::string_view little) {
  auto const sign_of = [](char byte) { return (byte & 0x80) != 0 ? '\xFF' : '\0'; };
  while (little.size() > 1 && little.back() == sign_of(little[little.size() - 2])) little.remove_suffix(1);
  return {little.rbegin(), little.rend()};
}

inline void append_fixed(storage stored, cell const& value, std::string& out) {
  out.append(reinterpret_cast<char const*>(&value.number), slot_bytes(stored));
}

inline void append_compacted(data_type const& type, cell const& value, std::string& out) {
  if (type.stored == storage::int32) {
    append_varint(out, static_cast<std::uint32_t>(value.number));
  } else if (type.stored == storage::int64 || type.stored == storage::millis_and_nanos) {
    append_varint(out, static_cast<std::uint64_t>(value.number));
    if (type.stored == storage::millis_and_nanos) append_varint(out, static_cast<std::uint32_t>(value.nanos));
  } else if (type.stored == storage::bytes || type.stored == storage::padded) {
    append_varint(out, value.bytes.size());
    out += value.bytes;
  } else {
    append_fixed(type.stored, value, out);
  }
}

/// Fills the slot at `slot` of an array or a Paimon row, and appends what does not fit it.
inline void fill_slot(data_type const& type, cell const& value, std::size_t slot, std::string& out) {
  auto word = static_cast<std::uint64_t>(value.number);
  bool const decimal = type.arrow->id() == arrow::Type::DECIMAL128;
  if (type.stored == storage::millis_and_nanos) {
    word = out.size() << 32 | static_cast<std::uint32_t>(value.nanos);
    append(out, value.number);
  } else if (type.stored == storage::bytes || type.stored == storage::padded) {
    if (value.bytes.size() < 8 && !decimal) {
      word = (value.bytes.size() | 0x80) << 56;
      std::ranges::copy(value.bytes, reinterpret_cast<char*>(&word));
    } else {
      word = out.size() << 32 | value.bytes.size();
      out += value.bytes;
      out.append(decimal ? 16 - value.bytes.size() : -value.bytes.size() % 8, '\0');
    }
  }
  std::memcpy(&out[slot], &word, slot_bytes(type.stored));
}

class row_encoder {
 public:
  explicit row_encoder(record_format format) : format_(format) {}

  /// The cell borrows from the column or from `scratch`.
  cell cell_at(data_type const& type, arrow::ArrayData const& column, std::int64_t row,
               std::string& scratch) const {
    if (column.IsNull(row)) return {};
    auto const id = type.arrow->id();
    if (!type.children.empty()) return bytes_cell(scratch = nested(type, column, row));
    if (id == arrow::Type::BOOL) {
      return number_cell(arrow::bit_util::GetBit(column.buffers[1]->data(), column.offset + row) ? 1 : 0);
    }
    if (id == arrow::Type::STRING || id == arrow::Type::BINARY) {
      auto const* const ends = column.GetValues<std::int32_t>(1) + row;
      return bytes_cell(std::string_view(*column.buffers[2]).substr(ends[0], ends[1] - ends[0]));
    }
    int const width = type.arrow->byte_width();
    auto bytes = std::string_view(*column.buffers[1]).substr((column.offset + row) * width, width);
    if (type.stored == storage::padded) return bytes_cell(bytes);
    if (type.stored == storage::bytes) return bytes_cell(scratch = shortest_big_endian(bytes));
    cell const value = take_fixed(id == arrow::Type::TIME64 ? storage::int64 : type.stored, bytes);
    bool const timed = id == arrow::Type::TIME32 || id == arrow::Type::TIME64 || id == arrow::Type::TIMESTAMP;
    return timed ? time_cell(value.number, unit_of(*type.arrow)) : value;
  }

  void append_row(std::span<data_type const> types, arrow::ArrayDataVector const& columns, std::int64_t row,
                  std::string& out) const {
    auto const nulls = out.size();
    auto sizes = nulls + (types.size() + 7) / 8;
    out.resize(sizes + size_list_bytes(format_, types));
    std::string scratch;
    for (std::size_t i = 0; i < types.size(); ++i) {
      cell const value = cell_at(types[i], *columns[i], row, scratch);
      if (!value.valid) {
        set_bit(out, nulls, i);
      } else if (format_ == record_format::indexed) {
        append_indexed(types[i], value, sizes, out);
      } else {
        append_compacted(types[i], value, out);
      }
    }
  }

 private:
  static void set_bit(std::string& out, std::size_t bitmap, std::size_t index) {
    arrow::bit_util::SetBit(reinterpret_cast<std::uint8_t*>(&out[bitmap]), static_cast<std::int64_t>(index));
  }

  static void append_indexed(data_type const& type, cell const& value, std::size_t& sizes, std::string& out) {
    auto const size = static_cast<std::int32_t>(value.bytes.size());
    if (type.stored == storage::bytes) {
      std::memcpy(&out[std::exchange(sizes, sizes + 4)], &size, 4);
      out += value.bytes;
    } else if (type.stored == storage::padded) {
      if (size > type.width) fail<data_error>("a value is too long for CHAR({})", type.width);
      out.append(value.bytes).append(type.width - size, '\0');
    } else {
      append_fixed(type.stored, value, out);
      if (type.stored == storage::millis_and_nanos) append(out, value.nanos);
    }
  }

  std::string array(data_type const& element, arrow::ArrayData const& values, std::int64_t first,
                    std::int32_t count) const {
    std::string out;
    append(out, count);
    std::size_t const width = slot_bytes(element.stored);
    std::size_t const slots = 4 + (static_cast<std::size_t>(count) + 31) / 32 * 4;
    out.resize((slots + width * count + 7) / 8 * 8);
    std::string scratch;
    for (std::int32_t i = 0; i < count; ++i) {
      if (cell const value = cell_at(element, values, first + i, scratch); value.valid) {
        fill_slot(element, value, slots + width * i, out);
      } else {
        set_bit(out, 4, i);
      }
    }
    return out;
  }

  std::string nested(data_type const& type, arrow::ArrayData const& column, std::int64_t row) const {
    std::string out;
    if (type.arrow->id() == arrow::Type::STRUCT) {
      append_row(type.children, column.child_data, column.offset + row, out);
      return out;
    }
    auto const* const ends = column.GetValues<std::int32_t>(1) + row;
    auto const& items = *column.child_data[0];
    if (type.arrow->id() == arrow::Type::LIST)
      return array(type.children[0], items, ends[0], ends[1] - ends[0]);
    auto const side = [&](int i) {
      return array(type.children[i], *items.child_data[i], items.offset + ends[0], ends[1] - ends[0]);
    };
    auto const keys = side(0);
    append(out, static_cast<std::int32_t>(keys.size()));
    return out + keys + side(1);
  }

  record_format format_;
};

/// Makes the bytes that order a KV snapshot. A table that has a lake format uses that format's.
class key_encoder {
 public:
  explicit key_encoder(table_descriptor const& table) {
    std::vector<std::string> names;
    arrow::FieldVector fields;
    for (auto const& name : table.schema->key) {
      if (std::ranges::count(table.partition_key, name) > 0) continue;
      int const index = table.schema->arrow->GetFieldIndex(name);
      names.push_back(name);
      fields.push_back(table.schema->arrow->field(index));
      types_.push_back(table.schema->types[index]);
    }
    columns_ = arrow::schema(std::move(fields));
    if (table.has("table.kv.format-version", "2") && names != table.bucket_key) return;
    if (table.has("table.datalake.format", "paimon")) style_ = style::paimon;
    if (table.has("table.datalake.format", "iceberg")) style_ = style::iceberg;
  }

  /// The key without the partition columns.
  columnar::schema_ptr const& columns() const { return columns_; }

  /// Those columns of a batch that has them.
  arrow::ArrayDataVector select(arrow::RecordBatch const& rows) const {
    arrow::ArrayDataVector found;
    for (auto const& field : columns_->fields()) {
      found.push_back(rows.column_data(rows.schema()->GetFieldIndex(field->name())));
    }
    return found;
  }

  void encode(arrow::ArrayDataVector const& key, std::int64_t row, std::string& out) const {
    std::size_t const slots = (types_.size() + 63 + 8) / 64 * 8;
    out.assign(style_ == style::paimon ? slots + 8 * types_.size() : 0, '\0');
    std::string scratch;
    for (std::size_t i = 0; i < types_.size(); ++i) {
      cell const value = row_encoder(record_format::compacted).cell_at(types_[i], *key[i], row, scratch);
      if (style_ == style::compacted) append_compacted(types_[i], value, out);
      if (style_ == style::paimon) fill_slot(types_[i], value, slots + 8 * i, out);
      if (style_ == style::iceberg) append_iceberg(types_[i], value, out);
    }
  }

 private:
  enum class style : std::uint8_t { compacted, paimon, iceberg };

  static void append_iceberg(data_type const& type, cell const& value, std::string& out) {
    auto const id = type.arrow->id();
    if (id == arrow::Type::TIME32 || id == arrow::Type::TIME64 || id == arrow::Type::TIMESTAMP) {
      append(out, ticks_of(value, arrow::TimeUnit::MICRO));
    } else if (type.stored == storage::bytes || type.stored == storage::padded) {
      out += value.bytes;
    } else if (id == arrow::Type::DECIMAL128) {
      out += shortest_big_endian({reinterpret_cast<char const*>(&value.number), sizeof value.number});
    } else {
      append_fixed(type.stored == storage::int32 ? storage::int64 : type.stored, value, out);
    }
  }

  style style_ = style::compacted;
  columnar::schema_ptr columns_;
  std::vector<data_type> types_;
};

}  // namespace tailrace::fluss::detail
