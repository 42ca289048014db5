#pragma once

// Avro's object container files, with the codecs that Iceberg's writers offer.

#include <arrow/util/compression.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/iceberg/avro/decoder.hpp"
#include "tailrace/iceberg/inflate.hpp"

namespace tailrace::iceberg::avro {

namespace detail {

using iceberg::detail::fail_corrupt;
using iceberg::detail::max_block_size;
using iceberg::detail::or_corrupt;

inline std::uint8_t const* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<std::uint8_t const*>(bytes.data());
}

inline std::string_view unpack_snappy(std::string_view packed, std::string& space) {
  if (packed.size() < 5) throw truncated_error();
  auto const checksum = packed.substr(packed.size() - 4);
  packed.remove_suffix(4);
  std::size_t size = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(packed.size(), 5); ++i) {
    size |= std::size_t{unsigned_bytes(packed)[i] & 0x7fU} << (7 * i);
    if (unsigned_bytes(packed)[i] < 0x80) break;
  }
  // Snappy never packs more than 64 bytes into 3.
  if (size > std::min(packed.size() * 22, max_block_size)) fail<data_error>("a block claims {} bytes", size);
  space.resize(size);
  or_corrupt(or_corrupt(arrow::util::Codec::Create(arrow::Compression::SNAPPY))
                 ->Decompress(std::ssize(packed), unsigned_bytes(packed), std::ssize(space),
                              reinterpret_cast<std::uint8_t*>(space.data())));
  std::uint32_t expected = 0;
  std::memcpy(&expected, checksum.data(), 4);
  if (libdeflate_crc32(0, space.data(), size) != __builtin_bswap32(expected)) {
    fail<data_error>("a block fails its checksum");
  }
  return space;
}

inline std::string_view unpack_zstandard(std::string_view packed, std::string& space) {
  auto const unpack = [&](std::span<char> room) -> std::optional<std::size_t> {
    auto const size = ZSTD_decompress(room.data(), room.size(), packed.data(), packed.size());
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return std::nullopt;
    if (ZSTD_isError(size) != 0) fail_corrupt();
    return size;
  };
  return iceberg::detail::unpack_into(space, packed, unpack, [&] {
    auto const codec = iceberg::detail::or_corrupt(arrow::util::Codec::Create(arrow::Compression::ZSTD));
    return iceberg::detail::unpacked_size(packed, *codec);
  });
}

/// Fills as much of `space` as it can. libdeflate is faster, but cannot stop early.
inline std::string_view inflate_start(std::string_view packed, std::span<char> space) {
  struct inflater {
    z_stream stream{};
    inflater() {
      if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
    }
    inflater(inflater const&) = delete;
    inflater& operator=(inflater const&) = delete;
    ~inflater() { inflateEnd(&stream); }
  };
  thread_local inflater state;
  z_stream& stream = state.stream;
  inflateReset(&stream);
  stream.next_in = const_cast<Bytef*>(unsigned_bytes(packed));  // NOLINT(*-const-cast): zlib only reads it
  stream.avail_in = static_cast<uInt>(std::min(packed.size(), max_block_size));
  stream.next_out = reinterpret_cast<Bytef*>(space.data());
  stream.avail_out = static_cast<uInt>(space.size());
  if (::inflate(&stream, Z_FINISH) == Z_DATA_ERROR) fail_corrupt();
  return {space.data(), space.size() - stream.avail_out};
}

}  // namespace detail

/// Borrows the file's bytes. Making one checks the header and the framing of every block. Throws data_error
/// for corrupt bytes and for a block that unpacks to over 256 MiB.
class container {
 public:
  container(std::string_view bytes, schema_cache& schemas) {
    if (!bytes.starts_with("Obj\x01")) fail<data_error>("it is not an Avro file");
    decoder in(bytes.substr(4));
    header_.reserve(8);
    in.each_item([&] {
      auto const name = in.bytes();
      header_.emplace_back(name, in.bytes());
    });
    auto const marker = in.take(16);
    while (in.left() > 0) {
      auto const count = in.integer();
      blocks_.push_back({count, in.bytes()});
      if (count < 0 || in.take(16) != marker) fail<data_error>("a block is corrupt");
    }
    codec_ = property("avro.codec").value_or("null");
    schema_ = schemas.compiled(property("avro.schema").value_or(""));
  }

  std::optional<std::string_view> property(std::string_view name) const {
    for (auto const& [key, text] : header_) {
      if (key == name) return text;
    }
    return std::nullopt;
  }

  /// Calls `visit(decoder&, type)` to read each record, for as long as it gives true.
  template <class Visit>
  void each_record(Visit visit) const {
    std::string space;
    for (block const& each : blocks_) {
      decoder in(unpack(each.bytes, space));
      if (std::cmp_greater(each.count, in.left())) throw truncated_error();
      for (std::int64_t i = 0; i < each.count; ++i) {
        if (!visit(in, schema_->root())) return;
      }
      if (in.left() > 0) fail<data_error>("a block holds more than its records");
    }
  }

  /// As `each_record`, but unpacks no more than the first `space.size()` bytes. Gives true if `visit` stopped
  /// within them; if not, the last record that it saw may have been cut short.
  template <class Visit>
  bool peek(std::span<char> space, Visit visit) const try {
    if (codec_ != "deflate" && codec_ != "null") return false;
    for (block const& each : blocks_) {
      auto const start =
          codec_ == "null" ? each.bytes.substr(0, space.size()) : detail::inflate_start(each.bytes, space);
      decoder in(start);
      for (std::int64_t i = 0; i < each.count; ++i) {
        if (!visit(in, schema_->root())) return true;
      }
      space = space.subspan(start.size());
    }
    return false;
  } catch (truncated_error const&) {
    return false;
  }

 private:
  struct block {
    std::int64_t count;
    std::string_view bytes;
  };

  std::string_view unpack(std::string_view packed, std::string& space) const {
    if (codec_ == "deflate")
      return iceberg::detail::inflate(packed, iceberg::detail::deflate_framing::raw, space);
    if (codec_ == "null") return packed;
    if (codec_ == "snappy") return detail::unpack_snappy(packed, space);
    if (codec_ == "zstandard") return detail::unpack_zstandard(packed, space);
    fail<unsupported_error>("the Avro codec '{}' is not one of null, deflate, snappy and zstandard", codec_);
  }

  std::vector<std::pair<std::string_view, std::string_view>> header_;
  std::vector<block> blocks_;
  std::string_view codec_;
  std::shared_ptr<schema const> schema_;
};

}  // namespace tailrace::iceberg::avro
