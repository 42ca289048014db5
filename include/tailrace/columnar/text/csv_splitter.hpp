#pragma once

// Splits the CSV records that every dialect reads alike. The first other one is left to a full parser.

#include "tailrace/columnar/text/grid.hpp"

namespace tailrace::columnar::detail {

/// A plain record is one line, not empty, with `width` fields and LF or CRLF at its end. A field is either
/// free of quotes, or wholly in quotes with no quote, escape or line break inside.
class csv_splitter {
 public:
  /// NUL stands for no quote, or no escape.
  csv_splitter(std::size_t width, char separator, char quote, char escape)
      : width_(width), separator_(separator), quote_(quote), escape_(escape) {}

  /// Fills `grid` with up to `most_rows` plain records from the start of `text`, and gives their length.
  std::size_t split(std::string_view text, cell_grid& grid, std::size_t most_rows = SIZE_MAX) const {
    grid.start(text, width_);
    mark_finder marks{text, separator_, quote_ == '\0' ? separator_ : quote_,
                      escape_ == '\0' ? separator_ : escape_};
    std::size_t done = 0;
    for (; grid.rows() < most_rows && done < text.size() && text[done] != '\n' && text[done] != '\r';
         grid.keep_row()) {
      auto* const row = grid.open_row();
      auto begin = done;
      for (std::size_t column = 0; column < width_; ++column) {
        char const ending = column + 1 < width_ ? separator_ : '\n';
        marks.advance();
        row[column] = cell_grid::extent::between(begin, marks.at);
        if (marks.mark != ending && take_rest(marks, row[column]) != ending) return done;
        begin = marks.at + 1;
      }
      done = begin;
    }
    return done;
  }

  /// For a cell of the grid, whose quotes lie just outside it.
  bool was_quoted(std::string_view cell) const { return *(cell.data() + cell.size()) == quote_; }

 private:
  /// Visits each separator, quote, escape and line break.
  struct mark_finder {
    static constexpr int no_more = 256;

    std::string_view text;
    char separator;
    char quote;
    char escape;
    std::size_t at = 0;
    int mark = no_more;
    std::size_t scanned = 0;
    std::uint64_t ahead = 0;

    [[gnu::always_inline]] void advance() {
      for (; ahead == 0 && scanned < text.size(); scanned += 64) {
        for (unsigned first = 0; first < 64; first += 16) {
          auto const bytes = load_sixteen(text.data() + scanned + first);
          auto const are = [&](char c) { return bytes == static_cast<unsigned char>(c); };
          ahead |= std::uint64_t{bits_of(are(separator) | are(quote) | are(escape) | are('\n') | are('\r'))}
                   << first;
        }
      }
      at = scanned - 64 + static_cast<std::size_t>(std::countr_zero(ahead));
      ahead &= ahead - 1;
      mark = at < text.size() ? text[at] : no_more;
    }
  };

  /// For a field whose first mark does not end it. Gives the mark that does.
  [[gnu::always_inline]] int take_rest(mark_finder& marks, cell_grid::extent& cell) const {
    if (marks.mark == quote_ && cell.size == 0) {
      do {
        marks.advance();
      } while (marks.mark == separator_);
      if (marks.mark != quote_) return mark_finder::no_more;
      cell = cell_grid::extent::between(cell.begin + 1, marks.at);
      if (!next_mark_adjoins(marks)) return mark_finder::no_more;
    } else {
      while (marks.mark == escape_) marks.advance();
      cell = cell_grid::extent::between(cell.begin, marks.at);
    }
    if (marks.mark != '\r') return marks.mark;
    return next_mark_adjoins(marks) && marks.mark == '\n' ? '\n' : mark_finder::no_more;
  }

  [[gnu::always_inline]] static bool next_mark_adjoins(mark_finder& marks) {
    auto const before = marks.at;
    marks.advance();
    return marks.at == before + 1;
  }

  std::size_t width_;
  char separator_;
  char quote_;
  char escape_;
};

}  // namespace tailrace::columnar::detail
