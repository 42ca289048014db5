#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tailrace/scan/scan_options.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  std::string_view const text(reinterpret_cast<char const*>(data), size);
  auto const bar = std::min(text.find('|'), size);
  tailrace::options settings{{"scan.incremental.start.timestamp", std::string(text.substr(0, bar))}};
  if (bar < size) settings["scan.incremental.end.timestamp"] = text.substr(bar + 1);
  try {
    auto const span = tailrace::window_option(settings, tailrace::zone::fixed(std::chrono::hours{-18}));
    if (!span || !span->contains(span->start())) __builtin_trap();
  } catch (tailrace::error const&) {
    return 0;
  }
  return 0;
}
