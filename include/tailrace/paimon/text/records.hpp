#pragma once

// Cuts a text file into records: lines, except that a quoted CSV field may hold line breaks.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/columnar/text/grid.hpp"
#include "tailrace/paimon/text/codecs.hpp"
#include "tailrace/paimon/text/dialect.hpp"

namespace tailrace::paimon::detail {

inline constexpr std::size_t max_record_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t nowhere = std::string_view::npos;
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The opening quote of the CSV field that starts at `at`, which spaces may precede; nowhere if it has none.
inline std::size_t opening_quote(std::string_view text, std::size_t at, text_dialect const& dialect) {
  if (dialect.quote == '\0') return nowhere;
  while (at < text.size() && text[at] == ' ' && dialect.separator.front() != ' ') ++at;
  return at < text.size() && text[at] == dialect.quote ? at : nowhere;
}

/// Whether the character at `at`, inside quotes, only says that the next one stands for itself.
inline bool escapes_next(std::string_view text, std::size_t at, text_dialect const& dialect) {
  if (at + 1 >= text.size()) return false;
  if (text[at] == dialect.quote) return text[at + 1] == dialect.quote;
  return text[at] == dialect.escape && dialect.escape != '\0' &&
         (text[at + 1] == dialect.quote || text[at + 1] == dialect.escape);
}

inline std::size_t closing_quote(std::string_view text, std::size_t opening, text_dialect const& dialect) {
  for (auto at = opening + 1; at < text.size(); ++at) {
    if (text[at] != dialect.quote && text[at] != dialect.escape) continue;
    if (escapes_next(text, at, dialect)) {
      ++at;
    } else if (text[at] == dialect.quote) {
      return at;
    }
  }
  return nowhere;
}

/// Where a range of a file begins.
struct text_position {
  std::int64_t byte = 0;
  /// How many records come before.
  std::int64_t record = 0;
};

/// Passes over a byte order mark and a header. A record may have up to max_record_bytes.
class record_reader {
 public:
  record_reader(text_input input, text_dialect dialect, text_position start)
      : input_(std::move(input)),
        dialect_(std::move(dialect)),
        standard_lines_(dialect_.standard_lines()),
        position_(start) {}

  /// Without its line end, and valid until the next call. The bytes behind it can be read, for simdjson.
  std::optional<std::string_view> next() {
    if (position_.byte == 0 && !std::exchange(started_, true)) {
      while (buffer_.size() < byte_order_mark.size() && !ended_) fill();
      if (buffer_.starts_with(byte_order_mark)) advance(byte_order_mark.size());
      if (dialect_.header) cut();
    }
    return cut();
  }

  /// Some of the text from the next record on, for a caller that cuts lines itself. It may be empty.
  std::string_view ahead() const {
    constexpr std::size_t most = std::size_t{1} << 20U;
    return standard_lines_ ? std::string_view(buffer_).substr(used_, most) : std::string_view{};
  }

  /// Passes over whole records of `ahead`.
  void skip(std::size_t bytes, std::size_t records) {
    advance(bytes);
    position_.record += static_cast<std::int64_t>(records);
  }

  /// Of the record that `next` would give. So `position().record` is the number, from 1, of the last given.
  text_position position() const { return position_; }

  static constexpr std::size_t padding = columnar::detail::split_padding;

 private:
  std::optional<std::string_view> cut() {
    for (;; fill()) {
      auto const text = std::string_view(buffer_).substr(used_);
      if (text.empty() && ended_) return std::nullopt;
      auto const end = record_end(text);
      if ((end == nowhere ? text.size() : end) > max_record_bytes) {
        fail<data_error>("row {} is longer than 64 MiB; check the line delimiter and the quotes",
                         position_.record + 1);
      }
      auto const line_end = end == nowhere ? 0 : line_end_size(text.substr(end));
      // What comes next may complete a CRLF.
      if (end != nowhere && (ended_ || end + line_end < text.size())) {
        advance(end + line_end);
        ++position_.record;
        return text.substr(0, end);
      }
      if (ended_) fail<data_error>("row {} opens a quote that is never closed", position_.record + 1);
    }
  }

  void advance(std::size_t count) {
    used_ += count;
    position_.byte += static_cast<std::int64_t>(count);
  }

  void fill() {
    buffer_.erase(0, std::exchange(used_, 0));
    // A long record doubles the buffer, but not far past the limit.
    auto const held = std::min(buffer_.size(), max_record_bytes);
    ended_ = !input_.read(buffer_, std::min(held, max_record_bytes - held) + input_.chunk_size());
    buffer_.reserve(buffer_.size() + padding);
    has_returns_ = buffer_.find('\r') != nowhere;
  }

  /// The size of the text if it has no line end from `from` on.
  std::size_t find_line_end(std::string_view text, std::size_t from) const {
    if (!standard_lines_) return std::min(text.find(dialect_.line_end, from), text.size());
    if (!has_returns_) return std::min(text.find('\n', from), text.size());
    while (from < text.size() && text[from] != '\n' && text[from] != '\r') ++from;
    return from;
  }

  std::size_t line_end_size(std::string_view rest) const {
    if (rest.empty()) return 0;
    if (!standard_lines_) return dialect_.line_end.size();
    return rest.starts_with("\r\n") ? 2 : 1;
  }

  /// Nowhere if the text ends inside quotes, or before the record is known to.
  std::size_t record_end(std::string_view text) const {
    auto end = find_line_end(text, 0);
    if (end == text.size() && !ended_) return nowhere;
    if (end > max_record_bytes) return end;
    if (dialect_.quote == '\0' || text.substr(0, end).find(dialect_.quote) == nowhere) return end;
    for (std::size_t at = 0;; at += dialect_.separator.size()) {
      if (auto const opening = opening_quote(text.substr(0, end), at, dialect_); opening != nowhere) {
        at = closing_quote(text, opening, dialect_);
        if (at == nowhere) return nowhere;
        if (++at > end) {
          end = find_line_end(text, at);
          if (end == text.size() && !ended_) return nowhere;
          // Two stray quotes would otherwise swallow the rows between them.
          if (at != end && !text.substr(at).starts_with(dialect_.separator)) {
            fail<data_error>("row {} opens a quote that is not closed at the end of a field",
                             position_.record + 1);
          }
        }
      }
      at = text.substr(0, end).find(dialect_.separator, at);
      if (at == nowhere) return end;
    }
  }

  text_input input_;
  text_dialect dialect_;
  bool standard_lines_;
  text_position position_;
  std::string buffer_;
  std::size_t used_ = 0;
  bool started_ = false;
  bool ended_ = false;
  bool has_returns_ = false;
};

}  // namespace tailrace::paimon::detail
