#pragma once

// Splits the JSON lines that programs write for flat tables. The first other one is left to simdjson, whose
// cost for each document is several times that of a short line here.

#include <arrow/type.h>

#include <string>
#include <unordered_map>

#include "tailrace/columnar/text/grid.hpp"

namespace tailrace::columnar::detail {

/// A plain record is one object on a line, whose keys are names of columns, each at most once. No value is
/// nested, no string has an escape, and blanks stand only after a colon or a comma. The caller checks that
/// the text is UTF-8, and that what looks like a number is one.
class json_splitter {
 public:
  /// `columns` must outlive this.
  explicit json_splitter(arrow::FieldVector const& columns) : keys_(columns.size() + 1) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      auto const& name = columns[i]->name();
      if (std::ranges::any_of(name, [](unsigned char c) { return c == '"' || c == '\\' || c < ' '; }))
        continue;
      positions_.emplace(name, i);
      keys_[i].text = '"' + name + "\":";
      keys_[i].size = keys_[i].text.size();
      keys_[i].text.resize(std::max<std::size_t>(keys_[i].size, 16));
    }
  }

  /// Fills `grid` with up to `most_rows` plain records from the start of `text`, and gives their length.
  std::size_t split(std::string_view text, cell_grid& grid, std::size_t most_rows = SIZE_MAX) {
    grid.start(text, width());
    std::size_t done = 0;
    for (; grid.rows() < most_rows && done < text.size(); grid.keep_row()) {
      auto const end = split_line(text, done, grid.open_row());
      if (end > text.size()) break;
      done = end;
    }
    return done;
  }

 private:
  using extent = cell_grid::extent;
  static constexpr std::size_t refused = std::string_view::npos;

  struct key {
    /// With its quotes and colon, and padded to be compared at once.
    std::string text;
    std::size_t size = 0;
    /// The column that came after it last time.
    std::size_t follower = 0;

    bool stands_at(std::string_view rest) const {
      if (size > 16) return rest.starts_with(text);
      auto const same = bits_of(load_sixteen(rest.data()) == load_sixteen(text.data()));
      return size > 0 && static_cast<std::size_t>(std::countr_one(same)) >= size;
    }
  };

  std::size_t width() const { return keys_.size() - 1; }

  /// Gives the start of the next line. Each step checks for the end of the text, and reads at most a few
  /// dozen bytes past it.
  std::size_t split_line(std::string_view text, std::size_t at, extent* row) {
    char const* const bytes = text.data();
    if (bytes[at] != '{') return refused;
    std::fill_n(row, width(), extent{});
    auto column = width();
    do {
      at = after_blanks(text, at + 1);
      if (at >= text.size()) return refused;
      auto& guess = keys_[column].follower;
      if (!keys_[guess].stands_at({bytes + at, text.size() - at}) && !look_up(text, at, guess))
        return refused;
      column = guess;
      at = after_blanks(text, at + keys_[column].size);
      if (row[column].size != extent::absent) return refused;
      at = take_value(text, at, row[column]);
      if (at >= text.size()) return refused;
    } while (bytes[at] == ',');
    if (bytes[at] != '}') return refused;
    at += bytes[at + 1] == '\r' ? 2 : 1;
    return bytes[at] == '\n' ? at + 1 : refused;
  }

  static std::size_t after_blanks(std::string_view text, std::size_t at) {
    while (at < text.size() && text[at] == ' ') ++at;
    return at;
  }

  [[gnu::noinline]] bool look_up(std::string_view text, std::size_t at, std::size_t& column) const {
    auto const found = positions_.find(text.substr(at + 1, string_end(text, at) - at - 1));
    if (found == positions_.end()) return false;
    column = found->second;
    return keys_[column].stands_at(text.substr(at));
  }

  /// The first position from `at` on for which `stops` holds, or one past the text.
  template <class Stops>
  static std::size_t find(std::string_view text, std::size_t at, Stops stops) {
    for (; at < text.size(); at += 16) {
      if (auto const bits = bits_of(stops(load_sixteen(text.data() + at))); bits != 0)
        return at + static_cast<std::size_t>(std::countr_zero(bits));
    }
    return at;
  }

  static std::size_t string_end(std::string_view text, std::size_t opening) {
    return find(text, opening + 1, [](sixteen_bytes c) { return (c == '"') | (c == '\\') | (c < ' '); });
  }

  /// Gives the position after the value.
  [[gnu::always_inline]] static std::size_t take_value(std::string_view text, std::size_t at, extent& cell) {
    char const* const first = text.data() + at;
    if (*first == '"') {
      auto const end = string_end(text, at);
      cell = extent::between(at + 1, end);
      return end < text.size() && text[end] == '"' ? end + 1 : refused;
    }
    if (*first == '-' || (*first >= '0' && *first <= '9')) {
      auto const end = find(text, at, [](sixteen_bytes c) {
        return ((c < '+') | (c > '9') | (c == ',') | (c == '/')) & ((c | 0x20) != 'e');
      });
      cell = extent::between(at, end);
      return end;
    }
    for (std::string_view const word : {"null", "true", "false"}) {
      if (std::string_view(first, word.size()) != word) continue;
      cell = *first == 'n' ? extent{0, extent::null} : extent::between(at, at + word.size());
      return at + word.size();
    }
    return refused;
  }

  /// One for each column, and a last one that stands before the first key of a line.
  std::vector<key> keys_;
  std::unordered_map<std::string_view, std::size_t> positions_;
};

}  // namespace tailrace::columnar::detail
