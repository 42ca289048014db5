// Gives a fuzz target each input that is kept for it, whole and cut short.

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size);

TEST_CASE("kept inputs are read or refused") {
  char const* const folder = std::getenv("TAILRACE_FUZZ_INPUTS");
  REQUIRE(folder != nullptr);
  REQUIRE_FALSE(std::filesystem::is_empty(folder));
  for (auto const& entry : std::filesystem::directory_iterator(folder)) {
    CAPTURE(entry.path());
    std::ifstream file(entry.path(), std::ios::binary);
    for (std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {}); !bytes.empty();
         bytes.resize(bytes.size() - 1 - bytes.size() / 32)) {
      CHECK_NOTHROW(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()));
    }
  }
}
