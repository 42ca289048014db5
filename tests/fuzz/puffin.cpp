#include "tailrace/iceberg/read/deletion_vector.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::iceberg;
  std::string const bytes(reinterpret_cast<char const*>(data), size);
  // The second blob has the right length and checksum, which a fuzzer would hardly find.
  auto const big_endian = [](std::size_t number) {
    return detail::little_endian(__builtin_bswap32(static_cast<std::uint32_t>(number)));
  };
  for (auto const& blob : {bytes, big_endian(size) + bytes + big_endian(libdeflate_crc32(0, data, size))}) {
    try {
      auto const positions = parse_deletion_vector(blob);
      if (positions.rank(positions.maximum()) != positions.cardinality()) std::abort();
    } catch (tailrace::error const&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return 0;
}
