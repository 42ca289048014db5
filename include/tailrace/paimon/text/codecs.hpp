#pragma once

// Hadoop's codecs for text files, which a file's suffix names.

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/columnar/status.hpp"

namespace tailrace::paimon::detail {

struct text_codec {
  std::string_view name;
  std::string_view suffix;
  arrow::Compression::type compression;

  bool compresses() const { return compression != arrow::Compression::UNCOMPRESSED; }

  /// Hadoop frames these itself: a block's size, then pieces, each after its own compressed size.
  bool in_blocks() const {
    return compression == arrow::Compression::SNAPPY || compression == arrow::Compression::LZ4;
  }

  std::unique_ptr<arrow::util::Codec> make(int zstd_level = 1) const {
    arrow::util::GZipCodecOptions how;
    if (compression == arrow::Compression::GZIP) how.compression_level = 6;
    if (compression == arrow::Compression::ZSTD) how.compression_level = zstd_level;
    if (name == "deflate") how.gzip_format = arrow::util::GZipFormat::ZLIB;
    return columnar::unwrap(arrow::util::Codec::Create(compression, how));
  }
};

inline constexpr std::array<text_codec, 7> text_codecs{{{"gzip", ".gz", arrow::Compression::GZIP},
                                                        {"bzip2", ".bz2", arrow::Compression::BZ2},
                                                        {"deflate", ".deflate", arrow::Compression::GZIP},
                                                        {"snappy", ".snappy", arrow::Compression::SNAPPY},
                                                        {"lz4", ".lz4", arrow::Compression::LZ4},
                                                        {"zstd", ".zst", arrow::Compression::ZSTD},
                                                        {"none", "", arrow::Compression::UNCOMPRESSED}}};

inline text_codec const& codec_of_file(std::string_view name) {
  return *std::ranges::find_if(text_codecs, [&](auto const& codec) { return name.ends_with(codec.suffix); });
}

/// The decompressed bytes of a range of a file. A file that ends too soon is an error.
class text_input {
 public:
  text_input(std::shared_ptr<arrow::io::RandomAccessFile> file, std::int64_t begin, std::int64_t end,
             text_codec const& codec, bool remote)
      : size_(end - begin),
        chunk_size_(std::int64_t{remote ? 4096 : 256} << 10),
        stored_(columnar::unwrap(arrow::io::RandomAccessFile::GetStream(std::move(file), begin, size_))),
        stream_(stored_),
        in_blocks_(codec.in_blocks()) {
    if (!codec.compresses()) return;
    codec_ = codec.make();
    stream_ = columnar::unwrap(arrow::io::BufferedInputStream::Create(
        std::clamp<std::int64_t>(size_, 1, chunk_size_), arrow::default_memory_pool(), stream_));
    if (!in_blocks_)
      stream_ = columnar::unwrap(arrow::io::CompressedInputStream::Make(codec_.get(), stream_));
  }

  /// Appends some bytes, about `wanted` of them. False at the end.
  bool read(std::string& into, std::size_t wanted) {
    auto const before = into.size();
    if (in_blocks_) {
      while (into.size() - before < wanted && read_block(into)) {
      }
    } else {
      // A small file gets a small buffer.
      auto const likely = static_cast<std::size_t>(codec_ ? 8 * size_ : size_) + 1;
      read_up_to(into, std::min(wanted, std::max(likely, before)));
    }
    if (into.size() > before) return true;
    if (columnar::unwrap(stored_->Tell()) != size_) fail<io_error>("it is shorter than when it was listed");
    return false;
  }

  /// A read of a remote file is a request; what a local one gives should stay in the cache.
  std::size_t chunk_size() const { return static_cast<std::size_t>(chunk_size_); }

 private:
  static constexpr std::uint32_t max_block = 64U << 20U;

  std::size_t read_up_to(std::string& into, std::size_t count) {
    auto const start = into.size();
    into.resize(start + count);
    std::size_t done = 0;
    for (std::int64_t got = 1; got > 0 && done < count; done += static_cast<std::size_t>(got)) {
      got = columnar::unwrap(stream_->Read(static_cast<std::int64_t>(count - done), &into[start + done]));
    }
    into.resize(start + done);
    return done;
  }

  [[noreturn]] static void corrupt() {
    fail<data_error>("it is cut short, or not in Hadoop's blocks of at most 64 MiB, as its suffix says");
  }

  std::optional<std::uint32_t> read_size() {
    std::string bytes;
    if (read_up_to(bytes, 4) == 0) return std::nullopt;
    std::uint32_t size = 0;
    for (char const byte : bytes) size = (size << 8U) | static_cast<unsigned char>(byte);
    if (bytes.size() < 4 || size > max_block) corrupt();
    return size;
  }

  bool read_block(std::string& into) {
    auto const size = read_size();
    if (!size) return false;
    // Neither codec packs better than this, so a false size cannot make a small file costly.
    if (*size / 256 > size_) corrupt();
    into.resize(into.size() + *size);
    for (std::int64_t left = *size; left > 0;) {
      auto const packed = read_size();
      piece_.clear();
      if (!packed || *packed > size_ || read_up_to(piece_, *packed) != *packed) corrupt();
      auto const got = codec_->Decompress(*packed, reinterpret_cast<std::uint8_t const*>(piece_.data()), left,
                                          reinterpret_cast<std::uint8_t*>(into.data() + into.size() - left));
      if (!got.ok() || *got <= 0) corrupt();
      left -= *got;
    }
    return true;
  }

  std::int64_t size_;
  std::int64_t chunk_size_;
  std::shared_ptr<arrow::io::InputStream> stored_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  bool in_blocks_;
  std::string piece_;
};

/// A whole file's text as the codec stores it.
inline std::string compress(std::string_view text, text_codec const& codec, int zstd_level) {
  if (!codec.compresses()) return std::string(text);
  auto const engine = codec.make(zstd_level);
  if (!codec.in_blocks()) {
    auto const memory = columnar::unwrap(arrow::io::BufferOutputStream::Create());
    auto const stream = columnar::unwrap(arrow::io::CompressedOutputStream::Make(engine.get(), memory));
    columnar::check(stream->Write(text));
    columnar::check(stream->Close());
    return columnar::unwrap(memory->Finish())->ToString();
  }
  // Well inside the 256 KiB that Hadoop's readers allot to a block.
  constexpr std::size_t block_size = std::size_t{64} << 10U;
  std::string stored;
  std::string piece;
  auto const put_size = [&](std::int64_t size) {
    for (int shift = 24; shift >= 0; shift -= 8) stored += static_cast<char>(size >> shift);
  };
  for (std::size_t at = 0; at < text.size(); at += block_size) {
    auto const* const block = reinterpret_cast<std::uint8_t const*>(text.data() + at);
    auto const size = static_cast<std::int64_t>(std::min(block_size, text.size() - at));
    piece.resize(static_cast<std::size_t>(engine->MaxCompressedLen(size, block)));
    auto const packed = columnar::unwrap(
        engine->Compress(size, block, std::ssize(piece), reinterpret_cast<std::uint8_t*>(piece.data())));
    put_size(size);
    put_size(packed);
    stored.append(piece, 0, static_cast<std::size_t>(packed));
  }
  return stored;
}

}  // namespace tailrace::paimon::detail
