// The input is a schema's JSON, a NUL, a byte for the row format, and one row. What decodes must encode to a
// row that decodes the same.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tailrace/fluss/format/encode.hpp"
#include "tailrace/fluss/format/log_batch.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::fluss::detail;
  std::string_view rest(reinterpret_cast<char const*>(data), size);
  try {
    auto const schema = parse_schema(take(rest, static_cast<std::int64_t>(rest.find('\0'))));
    auto const format =
        (take<std::uint16_t>(rest) >> 8) % 2 == 0 ? record_format::compacted : record_format::indexed;
    auto const round_trip = [&](std::string_view row) {
      auto const rows = decode_rows(format, *schema, {{format, schema->types, row}}, schema->arrow);
      std::string again;
      row_encoder(format).append_row(schema->types, rows->column_data(), 0, again);
      return again;
    };
    auto const once = round_trip(rest);
    if (round_trip(once) != once) __builtin_trap();
  } catch (tailrace::error const&) {
    return 0;
  }
  return 0;
}
