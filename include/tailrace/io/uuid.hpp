#pragma once

#include <fmt/format.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdint>
#include <string>

#include "tailrace/error.hpp"

namespace tailrace::io {

/// From the kernel each time: a generator of our own would repeat itself in a forked child.
inline std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) fail<io_error>("the system gives no random numbers");
  return bits;
}

/// A version 4 UUID, for the names of new files.
inline std::string random_uuid() {
  auto const high = random_bits();
  auto const low = random_bits();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xfff,
                     (low >> 50) | 0x8000, low & 0xffff'ffff'ffff);
}

}  // namespace tailrace::io
