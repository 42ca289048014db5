#include <cstddef>
#include <cstdint>
#include <string>

#include "tailrace/scan/split_text.hpp"
#include "tailrace/stream/checkpoint.hpp"

namespace {

void check_round_trip(std::string const& text, auto parse) {
  try {
    auto const value = parse(text);
    if (parse(tailrace::serialize(value)) != value) __builtin_trap();
  } catch (tailrace::error const&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  std::string const raw(reinterpret_cast<char const*>(data), size);
  // With a right checksum, the input gets past it to the fields.
  for (std::string const& text : {raw, raw + ' ' + tailrace::detail::record_checksum(raw)}) {
    check_round_trip(text, tailrace::parse_checkpoint);
    check_round_trip(text, tailrace::parse_position);
    check_round_trip(text, tailrace::parse_split);
  }
  return 0;
}
