#pragma once

#include <cstring>
#include <string_view>

#include "tailrace/iceberg/avro/schema.hpp"

namespace tailrace::iceberg::avro {

/// The bytes ran out.
struct truncated_error : data_error {
  truncated_error() : data_error("it ends in the middle of a value") {}
};

/// Reads Avro's binary encoding. The views that it gives are into the bytes that it was given.
class decoder {
 public:
  explicit decoder(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  std::string_view take(std::uint64_t size) {
    if (size > left()) ran_out();
    at_ += size;
    return {at_ - size, size};
  }

  std::int64_t integer() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      if (at_ == end_) ran_out();
      auto const byte = static_cast<std::uint8_t>(*at_++);
      bits |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
    }
    corrupt("a number is too long");
  }

  std::string_view bytes() { return take(static_cast<std::uint64_t>(integer())); }

  /// The type of the value that comes next: itself, or the branch that a union takes.
  node const& resolve(node const& type) {
    if (type.kind != kind::choice) return type;
    auto const branch = static_cast<std::uint64_t>(integer());
    if (branch >= type.members.size()) corrupt("a union has no such branch");
    return *type.members[branch].type;
  }

  std::int64_t integer(node const& type) {
    if (type.kind != kind::int32 && type.kind != kind::int64) corrupt("a field is not a number");
    return integer();
  }

  bool boolean(node const& type) {
    if (type.kind != kind::boolean) corrupt("a field is not a boolean");
    return take(1)[0] != 0;
  }

  std::string_view bytes(node const& type) {
    if (type.kind == kind::fixed) return take(type.fixed_size);
    if (type.kind != kind::bytes && type.kind != kind::string) corrupt("a field is not text or bytes");
    return bytes();
  }

  /// Calls `visit()` to read each item of an array or entry of a map.
  template <class Visit>
  void each_item(Visit visit) {
    while (std::int64_t const count = integer()) {
      auto items = static_cast<std::uint64_t>(count);
      if (count < 0) {
        items = 0 - items;
        integer();
      }
      for (; items > 0; --items) {
        char const* const before = at_;
        visit();
        if (at_ == before) corrupt("an array's items are empty");
      }
    }
  }

  /// Calls `visit(type)` to read each item of an array.
  template <class Visit>
  void each_item(node const& array, Visit visit) {
    if (array.kind != kind::array) corrupt("a field is not an array");
    each_item([&] { visit(resolve(*array.members[0].type)); });
  }

  /// Calls `visit(id, type)` to read or skip each field of a record that is not null.
  template <class Visit>
  void each_field(node const& record, Visit visit) {
    if (record.kind != kind::record) corrupt("a field is not a record");
    for (member const& each : record.members) {
      node const& type = resolve(*each.type);
      if (type.kind != kind::null) visit(each.id, type);
    }
  }

  void skip(node const& type) {
    switch (type.kind) {
      case kind::null:
        break;
      case kind::boolean:
        take(1);
        break;
      case kind::int32:
      case kind::int64:
      case kind::enumeration:
        integer();
        break;
      case kind::float32:
        take(4);
        break;
      case kind::float64:
        take(8);
        break;
      case kind::bytes:
      case kind::string:
      case kind::fixed:
        bytes(type);
        break;
      case kind::choice:
        skip(resolve(type));
        break;
      case kind::array:
        each_item([&] { skip_inline(*type.members[0].type); });
        break;
      case kind::map:
        each_item([&] {
          bytes();
          skip(*type.members[0].type);
        });
        break;
      case kind::record:
        skip_inline(type);
        break;
    }
  }

  [[noreturn]] static void corrupt(char const* what) { throw data_error(what); }

 private:
  [[noreturn]] static void ran_out() { throw truncated_error(); }

  /// Most of a manifest is maps of metrics: records of two plain fields, which this passes without a call.
  void skip_inline(node const& type) {
    if (type.kind != kind::record) return skip(type);
    for (member const& each : type.members) {
      kind const held = each.type->kind;
      if (held == kind::int32 || held == kind::int64) {
        integer();
      } else if (held == kind::bytes) {
        bytes();
      } else {
        skip(*each.type);
      }
    }
  }

  char const* at_;
  char const* end_;
};

}  // namespace tailrace::iceberg::avro
