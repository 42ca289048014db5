#pragma once

#include <arrow/api.h>
#include <arrow/extension/uuid.h>
#include <arrow/json/from_string.h>

#include <string>
#include <vector>

#include "tailrace/columnar/status.hpp"

namespace samples {

inline std::shared_ptr<arrow::Array> from_json(std::shared_ptr<arrow::DataType> const& type,
                                               std::string const& text) {
  return tailrace::columnar::unwrap(arrow::json::ArrayFromJSONString(type, text));
}

/// Keys of many types. In each, the eight rows differ, often only just.
inline std::vector<arrow::ArrayVector> distinct_keys() {
  using namespace arrow;
  std::string const numbers = "[0, 1, 2, 3, 4, 5, 6, null]";
  std::string const floats = "[0.0, -0.0, NaN, null, Inf, -Inf, 1.5, 2]";
  std::string const strings = fmt::format(
      R"(["", null, "a", "a\u0000", "{0}", "{0}x", "{0}xx", "abcdefghijklmnopq"])", std::string(253, 'x'));
  std::string const lists = "[[], null, [null], [0], [0, 0], [null, null], [1], [0, null]]";
  std::string uuids = "[null";
  for (int i = 0; i < 7; ++i) uuids += fmt::format(R"(, "00000000000000{}0")", i);
  return {
      {from_json(int64(), "[0, 1, 2, 3, -4, 5, 6, 70]")},
      {from_json(int64(), "[0, 1, -1, null, 9223372036854775807, -9223372036854775808, 4294967296, 99999]")},
      {from_json(int8(), numbers)},
      {from_json(timestamp(TimeUnit::MICRO, "UTC"), numbers)},
      {from_json(float64(), floats)},
      {from_json(float32(), floats)},
      {from_json(decimal128(20, 1),
                 R"(["0.0", "0.1", "-0.1", null, "1.0", "2.0", "3.0", "1000000000000000000.0"])")},
      {from_json(utf8(), strings)},
      {from_json(large_binary(), strings)},
      {from_json(utf8_view(), strings)},
      {from_json(dictionary(int8(), utf8()), strings)},
      {ExtensionType::WrapArray(extension::uuid(), from_json(fixed_size_binary(16), uuids + "]"))},
      {from_json(int32(), "[0, 0, 1, 1, null, null, 0, 1]"),
       from_json(int32(), "[0, 1, 0, 1, 0, null, null, null]")},
      {from_json(boolean(), "[true, false, null, true, false, null, true, false]"),
       from_json(int64(), "[0, 0, 0, 1, 1, 1, null, null]"),
       from_json(null(), "[null, null, null, null, null, null, null, null]")},
      {from_json(utf8(), R"(["ab", "a", "", "ab", null, "", null, ""])"),
       from_json(utf8(), R"(["", "b", "ab", null, "ab", "", "", null])")},
      {from_json(list(int32()), lists)},
      {from_json(large_list(float64()), lists)},
      {from_json(list_view(int16()), lists)},
      {from_json(fixed_size_list(int8(), 2),
                 "[[0, 0], null, [null, 0], [0, null], [null, null], [1, 0], [0, 1], [1, 1]]")},
      {from_json(list(list(utf8())),
                 R"([[], [[]], [[], []], [[""]], [["", ""]], [[""], [""]], [null], [[null]]])")},
      {from_json(struct_({field("a", int8()), field("b", utf8())}),
                 R"([null, [null, null], [0, null], [null, ""], [0, ""], [1, ""], [0, "a"], [1, "a"]])")},
      {from_json(
          map(utf8(), int32()),
          R"([null, [], [["", null]], [["", 0]], [["a", 0]], [["a", 1]], [["a", 0], ["b", 0]], [["b", 0]]])")},
  };
}

}  // namespace samples
