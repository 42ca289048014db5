// The input is a schema's JSON, a NUL, a byte for the log format, and stored batches.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tailrace/fluss/format/log_batch.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::fluss::detail;
  std::string_view rest(reinterpret_cast<char const*>(data), size);
  try {
    auto const schema = parse_schema(take(rest, static_cast<std::int64_t>(rest.find('\0'))));
    auto const format = static_cast<record_format>((take<std::uint16_t>(rest) >> 8) % 3);
    while (auto const batch = take_batch(rest)) {
      if (batch->rows == 0) continue;
      auto const changes = decode_batch(*batch, format, *schema, {}, schema->arrow, 0, batch->rows);
      if (!changes.rows->Validate().ok()) __builtin_trap();
    }
  } catch (tailrace::error const&) {
    return 0;
  }
  return 0;
}
