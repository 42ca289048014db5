#pragma once

// Protobuf messages by field number, so that no generated code is needed.

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/error.hpp"

namespace tailrace::fluss::detail {

enum class wire_type : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

class message_writer {
 public:
  message_writer& number(int tag, std::int64_t value) {
    key(tag, wire_type::varint);
    varint(static_cast<std::uint64_t>(value));
    return *this;
  }

  message_writer& number(int tag, std::optional<std::int64_t> value) {
    return value ? number(tag, *value) : *this;
  }

  message_writer& text(int tag, std::string_view value) {
    key(tag, wire_type::delimited);
    varint(value.size());
    bytes_ += value;
    return *this;
  }

  message_writer& nested(int tag, message_writer const& value) { return text(tag, value.bytes_); }

  /// An empty list is left out.
  message_writer& packed(int tag, std::span<std::int64_t const> values) {
    message_writer list;
    for (auto const value : values) list.varint(static_cast<std::uint64_t>(value));
    return values.empty() ? *this : nested(tag, list);
  }

  std::string const& bytes() const { return bytes_; }

 private:
  void key(int tag, wire_type type) {
    varint(static_cast<std::uint64_t>(tag) << 3 | static_cast<std::uint64_t>(type));
  }

  void varint(std::uint64_t value) {
    std::array<std::uint8_t, 10> buffer{};
    auto* const end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data());
    bytes_.append(buffer.data(), end);
  }

  std::string bytes_;
};

/// One level of a message, which borrows its bytes. Throws data_error if they are malformed, or hold more
/// than `max_fields` fields. Unknown fields are passed over.
class message {
 public:
  static constexpr std::size_t max_fields = std::size_t{1} << 22;

  message() = default;

  /// `bytes` must be under 2 GiB.
  explicit message(std::string_view bytes) {
    auto const size = static_cast<int>(bytes.size());
    google::protobuf::io::CodedInputStream input(reinterpret_cast<std::uint8_t const*>(bytes.data()), size);
    while (input.CurrentPosition() < size) {
      std::uint32_t const key = input.ReadTag();
      field found{.tag = static_cast<int>(key >> 3), .type = static_cast<wire_type>(key & 7)};
      bool sound = false;
      if (found.type == wire_type::varint) {
        sound = input.ReadVarint64(&found.number);
      } else if (found.type == wire_type::delimited) {
        int length = 0;
        sound = input.ReadVarintSizeAsInt(&length) && input.Skip(length);
        if (sound) found.text = bytes.substr(input.CurrentPosition() - length, length);
      } else if (found.type == wire_type::fixed64 || found.type == wire_type::fixed32) {
        sound = input.Skip(found.type == wire_type::fixed64 ? 8 : 4);
      }
      if (!sound || found.tag == 0 || fields_.size() == max_fields) {
        fail<data_error>("a Fluss server sent a malformed message");
      }
      fields_.push_back(found);
    }
  }

  std::optional<std::int64_t> find_number(int tag) const {
    auto const* found = find(tag, wire_type::varint);
    return found != nullptr ? std::optional(static_cast<std::int64_t>(found->number)) : std::nullopt;
  }

  std::optional<std::string_view> find_text(int tag) const {
    auto const* found = find(tag, wire_type::delimited);
    return found != nullptr ? std::optional(found->text) : std::nullopt;
  }

  /// These throw data_error if the field is absent.
  std::int64_t number(int tag) const { return required(find_number(tag), tag); }
  std::string_view text(int tag) const { return required(find_text(tag), tag); }
  message nested(int tag) const { return message(text(tag)); }

  std::vector<std::string_view> texts(int tag) const {
    std::vector<std::string_view> all;
    for (auto const& each : fields_) {
      if (each.tag == tag && each.type == wire_type::delimited) all.push_back(each.text);
    }
    return all;
  }

  std::vector<message> repeated(int tag) const {
    auto const all = texts(tag);
    return {all.begin(), all.end()};
  }

 private:
  struct field {
    int tag = 0;
    wire_type type = wire_type::varint;
    std::uint64_t number = 0;
    std::string_view text;
  };

  template <class T>
  static T required(std::optional<T> value, int tag) {
    if (!value) fail<data_error>("a Fluss server sent a message that lacks field {}", tag);
    return *value;
  }

  field const* find(int tag, wire_type type) const {
    for (auto const& each : fields_) {
      if (each.tag == tag && each.type == type) return &each;
    }
    return nullptr;
  }

  std::vector<field> fields_;
};

}  // namespace tailrace::fluss::detail
