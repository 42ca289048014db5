#pragma once

// The text form of splits, positions and checkpoints: one line of words. The first two are the kind of record
// and its version, and the last is a CRC-32 of all before it. Text is a word that starts with `'`, with %XX
// for each byte that is a `%` or not graphic ASCII. An absent number is `-`.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/options.hpp"
#include "tailrace/time/timestamp.hpp"

namespace tailrace::detail {

/// Far above a position in a million shards.
inline constexpr std::size_t max_record_bytes = std::size_t{256} << 20U;

inline std::string record_checksum(std::string_view text) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      entries[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        entries[byte] = entries[byte] >> 1U ^ (entries[byte] & 1U) * 0xedb88320U;
    }
    return entries;
  }();
  std::uint32_t crc = ~0U;
  for (char const byte : text) crc = crc >> 8U ^ table[(crc ^ static_cast<unsigned char>(byte)) & 0xffU];
  return fmt::format("{:08x}", ~crc);
}

class record_writer {
 public:
  record_writer(std::string_view kind, int version) : text_(fmt::format("tailrace-{} {}", kind, version)) {}

  record_writer& number(std::int64_t value) {
    fmt::format_to(std::back_inserter(text_), " {}", value);
    return *this;
  }

  record_writer& flag(bool value) { return number(value ? 1 : 0); }
  record_writer& count(std::size_t value) { return number(static_cast<std::int64_t>(value)); }

  record_writer& time(std::optional<timestamp> value) {
    if (value) return number(epoch_millis(*value));
    text_ += " -";
    return *this;
  }

  record_writer& text(std::string_view value) {
    text_ += " '";
    for (char const byte : value) {
      if (byte > ' ' && byte <= '~' && byte != '%') {
        text_ += byte;
      } else {
        fmt::format_to(std::back_inserter(text_), "%{:02X}", static_cast<unsigned char>(byte));
      }
    }
    return *this;
  }

  std::string finish() const { return text_ + ' ' + record_checksum(text_); }

 private:
  std::string text_;
};

/// Throws `Error` for a record that is corrupt, of another kind, or of a later version.
template <class Error>
class record_reader {
 public:
  record_reader(std::string_view text, std::string_view kind, int version) : rest_(trim(text)), kind_(kind) {
    if (text.size() > max_record_bytes)
      fail<Error>("the {} is over the limit of {} bytes", kind, max_record_bytes);
    std::string_view const whole = rest_;
    if (word() != fmt::format("tailrace-{}", kind)) corrupt();
    if (auto const written = number(1); written > version) {
      fail<Error>("the {} has format {}, newer than this release's {}; upgrade tailrace", kind, written,
                  version);
    }
    auto const last_space = rest_.rfind(' ');
    if (last_space == std::string_view::npos) corrupt();
    std::string_view const checksum = rest_.substr(last_space + 1);
    if (checksum != record_checksum(whole.substr(0, whole.size() - checksum.size() - 1))) corrupt();
    rest_ = rest_.substr(0, last_space);
  }

  std::int64_t number(std::int64_t minimum = INT64_MIN, std::int64_t maximum = INT64_MAX) {
    auto const value = parse_integer(word());
    if (!value || *value < minimum || *value > maximum) corrupt();
    return *value;
  }

  bool flag() { return number(0, 1) == 1; }

  /// The number of entries that follow.
  std::int64_t count() { return number(0, static_cast<std::int64_t>(rest_.size())); }

  std::optional<timestamp> time() {
    if (!rest_.starts_with("- ")) return from_epoch_millis(number());
    word();
    return std::nullopt;
  }

  std::string text() {
    std::string_view const escaped = word();
    if (!escaped.starts_with('\'')) corrupt();
    std::string value;
    for (std::size_t at = 1; at < escaped.size(); ++at) {
      auto byte = static_cast<unsigned char>(escaped[at]);
      if (byte == '%') {
        at += 2;
        if (at >= escaped.size()) corrupt();
        char const* const end = escaped.data() + at + 1;
        if (std::from_chars(end - 2, end, byte, 16).ptr != end) corrupt();
      }
      value += static_cast<char>(byte);
    }
    return value;
  }

  void finish() const {
    if (!rest_.empty()) corrupt();
  }

 private:
  std::string_view word() {
    std::string_view const found = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(std::min(rest_.size(), found.size() + 1));
    return found;
  }

  [[noreturn]] void corrupt() const {
    fail<Error>("the {} is corrupt, or was not written by tailrace", kind_);
  }

  std::string_view rest_;
  std::string_view kind_;
};

}  // namespace tailrace::detail
