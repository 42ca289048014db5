#pragma once

// Avro's binary encoding and its container file, as far as manifests need them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/iceberg/deflate.hpp"
#include "tailrace/iceberg/value.hpp"
#include "tailrace/io/uuid.hpp"
#include "tailrace/options.hpp"

namespace tailrace::iceberg::detail {

class avro_encoder {
 public:
  /// An int or a long.
  void put(std::int64_t number) {
    auto bits = (static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63);
    for (; bits >= 0x80; bits >>= 7) out_ += static_cast<char>(bits | 0x80);
    out_ += static_cast<char>(bits);
  }

  /// A string or bytes.
  void put(std::string_view bytes) {
    put(std::ssize(bytes));
    out_ += bytes;
  }

  /// A union of null and the value.
  template <class T>
  void put(std::optional<T> const& held) {
    if (present(held.has_value())) put(*held);
  }

  void put_boolean(bool flag) { out_ += flag ? '\1' : '\0'; }
  void put_raw(std::string_view bytes) { out_ += bytes; }

  /// Picks the branch of a union of null and a value, which must follow if `is_present`.
  bool present(bool is_present) {
    put(is_present ? 1 : 0);
    return is_present;
  }

  /// `put_items` encodes the `count` items of an array or a map.
  template <class PutItems>
  void put_array(std::int64_t count, PutItems put_items) {
    if (count > 0) {
      put(count);
      put_items();
    }
    put(0);
  }

  std::string& bytes() { return out_; }

 private:
  std::string out_;
};

/// Gathers records, and gives the bytes of their file.
class avro_file_writer {
 public:
  /// The encoder for one more record.
  avro_encoder& record() {
    if (blocks_.empty() || blocks_.back().records.bytes().size() >= block_size) blocks_.emplace_back();
    ++blocks_.back().count;
    return blocks_.back().records;
  }

  /// `header` holds `avro.schema`. A file of one block is not compressed: that would save less than it costs.
  std::string finish(options header) && {
    bool const packed = blocks_.size() > 1;
    header["avro.codec"] = packed ? "deflate" : "null";
    auto const marker = little_endian(io::random_bits()) + little_endian(io::random_bits());
    avro_encoder file;
    file.put_raw("Obj\1");
    file.put_array(std::ssize(header), [&] {
      for (auto const& [name, text] : header) {
        file.put(name);
        file.put(text);
      }
    });
    file.put_raw(marker);
    for (auto& [count, records] : blocks_) {
      file.put(count);
      file.put(packed ? deflate(records.bytes(), deflate_framing::raw) : std::move(records.bytes()));
      file.put_raw(marker);
    }
    return std::move(file.bytes());
  }

 private:
  static constexpr std::size_t block_size = std::size_t{64} << 10;

  struct block {
    std::int64_t count = 0;
    avro_encoder records;
  };
  std::vector<block> blocks_;
};

/// Builds the text of a record's schema. Names must be valid in Avro, and types are JSON text.
class avro_record {
 public:
  explicit avro_record(std::string_view name)
      : text_(fmt::format(R"({{"type":"record","name":"{}","fields":[)", name)) {}

  avro_record& required(std::int32_t id, std::string_view name, std::string_view type) {
    text_ += fmt::format(R"({}{{"name":"{}","type":{},"field-id":{}}})", separator(), name, type, id);
    return *this;
  }

  avro_record& optional(std::int32_t id, std::string_view name, std::string_view type) {
    text_ += fmt::format(R"({}{{"name":"{}","type":["null",{}],"default":null,"field-id":{}}})", separator(),
                         name, type, id);
    return *this;
  }

  std::string text() const { return text_ + "]}"; }

 private:
  std::string_view separator() const { return text_.ends_with('[') ? "" : ","; }

  std::string text_;
};

inline constexpr std::string_view avro_boolean = R"("boolean")";
inline constexpr std::string_view avro_int = R"("int")";
inline constexpr std::string_view avro_long = R"("long")";
inline constexpr std::string_view avro_bytes = R"("bytes")";
inline constexpr std::string_view avro_string = R"("string")";

inline std::string avro_list(std::int32_t element_id, std::string_view items) {
  return fmt::format(R"({{"type":"array","items":{},"element-id":{}}})", items, element_id);
}

/// Avro's own maps have only text for keys.
inline std::string avro_map_by_id(std::int32_t key_id, std::string_view values) {
  auto const item = avro_record(fmt::format("k{}_v{}", key_id, key_id + 1))
                        .required(key_id, "key", avro_int)
                        .required(key_id + 1, "value", values)
                        .text();
  return fmt::format(R"({{"type":"array","logicalType":"map","items":{}}})", item);
}

}  // namespace tailrace::iceberg::detail
