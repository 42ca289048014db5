#include <arrow/api.h>

#include "tailrace/columnar/parse_filter.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::columnar;
  static auto const schema =
      arrow::schema({arrow::field("b", arrow::boolean()), arrow::field("i", arrow::int8()),
                     arrow::field("l", arrow::int64()), arrow::field("d", arrow::float64()),
                     arrow::field("n", arrow::decimal128(38, 9)), arrow::field("a b", arrow::utf8()),
                     arrow::field("u", arrow::fixed_size_binary(2)), arrow::field("day", arrow::date32()),
                     arrow::field("t", arrow::time64(arrow::TimeUnit::MICRO)),
                     arrow::field("at", arrow::timestamp(arrow::TimeUnit::NANO, "UTC"))});
  std::string_view const text(reinterpret_cast<char const*>(data), size);
  try {
    comparisons(parse_condition(text, *schema), *schema);
    parse_assignment(text, *schema);
  } catch (tailrace::error const&) {
  }
  return 0;
}
