// The input is all that a server sends, to a client that opens a table and reads it.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "support/fluss_playback.hpp"
#include "tailrace/fluss/catalog.hpp"

using namespace tailrace;

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  std::string_view rest(reinterpret_cast<char const*>(data), size);
  // A reply may name any file as a remote segment, and none is to be opened.
  io::scoped_interceptor const no_files([](io::call const&) { return io::fault{.error = ENOENT}; });
  try {
    options const settings{{"client.request-timeout", "20ms"},    {"client.scanner.log.check-crc", "false"},
                           {"s3.endpoint", "http://127.0.0.1:9"}, {"s3.region", "none"},
                           {"s3.access-key-id", "none"},          {"s3.secret-access-key", "none"}};
    auto const table = fluss::catalog("fluss://fuzz", settings, [&](fluss::endpoint const&, fluss::deadline) {
                         return std::make_unique<support::playback>(rest);
                       }).open("db.t");
    for (auto const& [shard, head] : table.heads()) {
      for (auto const& commit : table.commits(shard, origin, head)) {
        for (auto const& part : commit.parts()) part.read(table.schema()).next();
      }
    }
  } catch (error const&) {
    return 0;
  }
  return 0;
}
