#pragma once

#include <libdeflate.h>

#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "tailrace/iceberg/inflate.hpp"

namespace tailrace::iceberg::detail {

/// At the fastest level, since a commit waits for it.
inline std::string deflate(std::string_view bytes, deflate_framing framing) {
  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> const state{
      libdeflate_alloc_compressor(1), libdeflate_free_compressor};
  if (!state) throw std::bad_alloc();
  auto* const pack =
      framing == deflate_framing::gzip ? libdeflate_gzip_compress : libdeflate_deflate_compress;
  std::string packed(libdeflate_gzip_compress_bound(state.get(), bytes.size()), '\0');
  packed.resize(pack(state.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

}  // namespace tailrace::iceberg::detail
