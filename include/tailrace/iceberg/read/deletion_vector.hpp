#pragma once

#include <libdeflate.h>

#include "tailrace/iceberg/plan/file_task.hpp"

namespace tailrace::iceberg {

/// Parses the `deletion-vector-v1` blob of a Puffin file: a length, a magic number, a 64-bit Roaring bitmap
/// and a checksum. Memory grows with the blob's size. Throws data_error, and unsupported_error for a position
/// of 2^32 or more.
inline position_set parse_deletion_vector(std::string_view blob) {
  auto const big_endian = [&](std::size_t at) {
    return __builtin_bswap32(detail::load<std::uint32_t>(blob.data() + at));
  };
  if (blob.size() < 20 || big_endian(0) != blob.size() - 8) fail<data_error>("its length is wrong");
  std::string_view body = blob.substr(4, blob.size() - 8);
  if (!body.starts_with("\xd1\xd3\x39\x64")) fail<data_error>("it does not begin as one");
  if (libdeflate_crc32(0, body.data(), body.size()) != big_endian(blob.size() - 4))
    fail<data_error>("it fails its checksum");
  auto bitmaps = detail::load<std::uint64_t>(body.data() + 4);
  body.remove_prefix(12);
  position_set positions;
  for (std::int64_t last_key = -1; bitmaps > 0; --bitmaps) {
    std::size_t const size = body.size() < 4 ? 0
                                             : roaring::api::roaring_bitmap_portable_deserialize_size(
                                                   body.data() + 4, body.size() - 4);
    auto* const parsed =
        size == 0 ? nullptr : roaring::api::roaring_bitmap_portable_deserialize_safe(body.data() + 4, size);
    if (!parsed) fail<data_error>("its bitmap is cut short");
    position_set const low(parsed);
    if (!roaring::api::roaring_bitmap_internal_validate(&low.roaring, nullptr))
      fail<data_error>("its bitmap is not valid");
    std::int64_t const key = detail::load<std::uint32_t>(body.data());
    if (key <= std::exchange(last_key, key)) fail<data_error>("its bitmaps are out of order");
    if (key != 0 && !low.isEmpty()) {
      fail<unsupported_error>("it deletes a row past 2^32, which is more than a file may have");
    }
    positions |= low;
    body.remove_prefix(4 + size);
  }
  return positions;
}

}  // namespace tailrace::iceberg
