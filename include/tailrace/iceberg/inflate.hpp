#pragma once

// Unpacking metadata whose size is not recorded.

#include <arrow/util/compression.h>
#include <libdeflate.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"

namespace tailrace::iceberg::detail {

/// What a metadata file, and a block of a manifest, may unpack to. A block records no size, so refusing one
/// takes as long as unpacking this much. Most writers' have 64 KiB, but PyIceberg's is the whole manifest.
inline constexpr std::size_t max_metadata_size = std::size_t{1} << 30;
inline constexpr std::size_t max_block_size = std::size_t{256} << 20;

[[noreturn]] inline void fail_corrupt() { fail<data_error>("its compressed bytes are corrupt"); }

template <class T>
T or_corrupt(arrow::Result<T> result) {
  if (!result.ok()) fail_corrupt();
  return std::move(result).ValueUnsafe();
}

inline std::size_t within_limit(std::size_t size, std::size_t limit) {
  if (size > limit) fail<data_error>("it unpacks to more than the limit of {} MiB", limit >> 20);
  return size;
}

/// Unpacks a block without keeping it.
inline std::size_t unpacked_size(std::string_view packed, arrow::util::Codec& codec) {
  auto const stream = or_corrupt(codec.MakeDecompressor());
  std::string dropped(std::size_t{1} << 18, '\0');
  std::size_t size = 0;
  // Only zstd may have one frame after another.
  while (!stream->IsFinished() || (!packed.empty() && codec.compression_type() == arrow::Compression::ZSTD)) {
    auto const step = or_corrupt(
        stream->Decompress(std::ssize(packed), reinterpret_cast<std::uint8_t const*>(packed.data()),
                           std::ssize(dropped), reinterpret_cast<std::uint8_t*>(dropped.data())));
    if (step.bytes_read == 0 && step.bytes_written == 0) fail_corrupt();
    packed.remove_prefix(static_cast<std::size_t>(step.bytes_read));
    size = within_limit(size + static_cast<std::size_t>(step.bytes_written), max_block_size);
  }
  return size;
}

/// Calls `unpack(room)`, which gives the size or nothing if it does not fit, with more and more of `space`.
/// What is very large is measured first, with `measure()`, so that a refusal takes little memory.
template <class Unpack, class Measure>
std::string_view unpack_into(std::string& space, std::string_view packed, Unpack unpack, Measure measure) {
  constexpr std::size_t most_guessed = std::size_t{64} << 20;
  auto const attempt = [&](std::size_t room) -> std::optional<std::size_t> {
    if (space.size() < room) space.resize(room);
    return unpack(std::span<char>(space));
  };
  for (auto room = packed.size() * 8 + 256; room <= most_guessed; room = 4 * space.size()) {
    if (auto const size = attempt(room)) return {space.data(), *size};
  }
  auto const size = attempt(measure());
  if (!size) fail_corrupt();
  return {space.data(), *size};
}

enum class deflate_framing : std::uint8_t { raw, gzip };

/// Unpacks into `space`, which grows as needed and may be used again. Gives the part of it that was filled.
inline std::string_view inflate(std::string_view packed, deflate_framing framing, std::string& space) {
  thread_local std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> const state{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  if (!state) throw std::bad_alloc();
  bool const gzip = framing == deflate_framing::gzip;
  auto const unpack = [&](std::span<char> room) -> std::optional<std::size_t> {
    std::size_t used = 0;
    std::size_t size = 0;
    auto const status = (gzip ? libdeflate_gzip_decompress_ex : libdeflate_deflate_decompress_ex)(
        state.get(), packed.data(), packed.size(), room.data(), room.size(), &used, &size);
    if (status == LIBDEFLATE_INSUFFICIENT_SPACE) return std::nullopt;
    if (status != LIBDEFLATE_SUCCESS) fail_corrupt();
    return size;
  };
  return unpack_into(space, packed, unpack, [&] {
    // gzip ends with its size, modulo 4 GiB. A file that wraps around does not fit, and counts as corrupt.
    if (std::uint32_t size = 0; gzip) {
      std::memcpy(&size, packed.substr(packed.size() - 4).data(), 4);
      return within_limit(size, max_metadata_size);
    }
    arrow::util::GZipCodecOptions settings;
    settings.gzip_format = arrow::util::GZipFormat::DEFLATE;
    return unpacked_size(packed, *or_corrupt(arrow::util::Codec::Create(arrow::Compression::GZIP, settings)));
  });
}

}  // namespace tailrace::iceberg::detail
