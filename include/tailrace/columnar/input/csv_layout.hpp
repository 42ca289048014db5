#pragma once

// Finds the separator and the header of a CSV file.

#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tailrace/columnar/input/blocks.hpp"
#include "tailrace/columnar/input/guess.hpp"
#include "tailrace/columnar/input/options.hpp"
#include "tailrace/columnar/names.hpp"

namespace tailrace::columnar::detail {

inline arrow::csv::ParseOptions csv_syntax(char separator) {
  arrow::csv::ParseOptions syntax;
  syntax.delimiter = separator;
  syntax.newlines_in_values = true;
  return syntax;
}

/// Arrow takes a quote after a blank, as in `a, "b"`, for text.
inline std::string_view without_padding(std::string_view cell) {
  cell = tailrace::detail::trim(cell);
  return cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"') ? cell.substr(1, cell.size() - 2)
                                                                          : cell;
}

struct csv_record {
  std::vector<std::string> cells;
  std::size_t begin = 0;
  std::size_t end = 0;
  /// Whether a blank follows each separator.
  bool padded = true;
  /// Whether every field is in quotes.
  bool quoted = true;

  std::size_t filled() const {
    return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, std::string()));
  }
  /// A year can be a column's name.
  bool has_values() const {
    return std::ranges::any_of(cells, [](std::string const& cell) {
      auto const kind = kind_of(cell);
      bool const year = cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
      return kind != text_kind::string && std::ranges::any_of(cell, is_digit) && !year;
    });
  }
};

/// The first few records that are not blank.
inline std::vector<csv_record> first_records(std::string_view text, char separator) {
  constexpr std::size_t most = 40;
  std::vector<csv_record> records;
  for (std::size_t at = 0, tried = 0; records.size() < most && tried < 25 * most; ++tried) {
    at = std::min(text.find_first_not_of("\r\n", at), text.size());
    arrow::csv::BlockParser parser(csv_syntax(separator), -1, -1, 1);
    std::uint32_t size = 0;
    if (at == text.size() || !parser.Parse(text.substr(at), &size).ok() || size == 0) break;
    csv_record record{.begin = at, .end = at + size};
    check(parser.VisitLastRow([&](std::uint8_t const* data, std::uint32_t length, bool quoted) {
      record.quoted &= quoted;
      std::string_view const cell(reinterpret_cast<char const*>(data), length);
      record.padded &= record.cells.empty() || cell.starts_with(' ');
      record.cells.emplace_back(without_padding(cell));
      return arrow::Status::OK();
    }));
    at = record.end;
    if (record.filled() > 0) records.push_back(std::move(record));
  }
  return records;
}

/// The first record that mostly names columns of the table.
inline csv_record const* header_naming(std::span<csv_record const> records, arrow::Schema const& table) {
  auto const found = std::ranges::find_if(records, [&](csv_record const& record) {
    auto const known = std::ranges::count_if(record.cells, [&](std::string const& cell) {
      return record.cells.size() <= max_columns && find_column(table.fields(), cell).has_value();
    });
    return std::cmp_greater(2 * known, record.filled());
  });
  return found == records.end() ? nullptr : &*found;
}

/// The first record that fills every column, unless that is plainly data; then the first that fills most.
inline csv_record const* likely_header(std::span<csv_record const> records) {
  std::map<std::size_t, int> widths;
  for (auto const& record : records) ++widths[record.cells.size()];
  auto const usual = std::ranges::max_element(widths, {}, [](auto const& width) {
                       return std::pair(width.second, width.first);
                     })->first;
  std::size_t fullest = 0;
  for (auto const& record : records) {
    if (record.cells.size() == usual) fullest = std::max(fullest, record.filled());
  }
  auto const full =
      std::ranges::find_if(records, [&](auto const& record) { return record.filled() >= fullest; });
  if (!full->has_values()) return &*full;
  return &*std::ranges::find_if(records, [&](auto const& record) { return 2 * record.filled() > fullest; });
}

struct csv_layout {
  char separator = ',';
  csv_record header;
  /// A writer that quotes even numbers has no other way to write null than "".
  bool quotes_nulls = false;
};

/// `table`, if there is one, tells which line is the header.
inline csv_layout find_layout(std::string_view head, std::string_view separators, bool header_first,
                              arrow::Schema const* table) {
  csv_layout best;
  std::tuple<bool, std::ptrdiff_t, std::size_t> best_score;
  for (char const separator : separators) {
    auto const records = first_records(head, separator);
    if (records.empty()) continue;
    auto const candidates = std::span(records).first(header_first ? 1 : records.size());
    auto const* const named = table == nullptr ? nullptr : header_naming(candidates, *table);
    auto const& header = *(named != nullptr ? named : likely_header(candidates));
    auto const width = header.cells.size();
    auto const agreeing =
        std::ranges::count_if(records, [&](auto const& record) { return record.cells.size() == width; });
    std::tuple const score(named != nullptr, width > 1 ? agreeing : 0, width);
    if (score <= best_score) continue;
    best_score = score;
    auto const rest = std::span(records).subspan(static_cast<std::size_t>(&header - records.data()));
    best = {
        separator, header,
        std::ranges::all_of(rest, &csv_record::quoted) && std::ranges::any_of(rest, &csv_record::has_values)};
  }
  return best;
}

/// Moves `source` past the header.
inline csv_layout take_layout(block_source& source, input_options const& settings,
                              arrow::Schema const* table) {
  auto const& ahead = source.ahead();
  auto const skip_line = [&] {
    source.skip(std::min(ahead.text.find(ahead.newline), ahead.text.size() - 1) + 1);
  };
  for (auto left = settings.skip_rows.value_or(0); left > 0 && !ahead.text.empty(); --left) skip_line();
  std::string separators = ",;\t|";
  if (ahead.text.starts_with("sep=") && ahead.text.find_first_of("\r\n") == 5) {
    separators = ahead.text[4];
    skip_line();
  }
  if (settings.separator != 0) separators = settings.separator;
  auto layout = find_layout(ahead.text, separators, settings.skip_rows.has_value(), table);
  auto const& header = layout.header;
  auto const place = fmt::format("{}, line {}", source.name(), ahead.line_at(header.begin));
  if (header.cells.empty()) {
    if (std::ssize(ahead.text) >= block_bytes / 2)
      fail<data_error>("{} has no whole line of column names in its first megabyte", source.name());
    if (ahead.text.find('"') != std::string_view::npos) fail<data_error>("{}: a quote is not closed", place);
    fail<data_error>("{} has no line of column names", source.name());
  }
  if (header.cells.size() > max_columns)
    fail<data_error>("{}: there are over {} columns", place, max_columns);
  bool const known = table != nullptr && header_naming({&header, 1}, *table) != nullptr;
  if (!known && !settings.skip_rows && header.has_values()) {
    fail<data_error>(
        "{}: this looks like values, not column names; add a header, or set the option skip-rows to "
        "the number of lines above it",
        place);
  }
  auto const above = ahead.text.substr(0, header.begin);
  if (settings.note &&
      above.find_first_not_of(std::string(" \t\r\n\"") + layout.separator) != std::string_view::npos) {
    settings.note(place + ": taking this for the header, and what is above it for a title");
  }
  source.skip(header.end);
  return layout;
}

}  // namespace tailrace::columnar::detail
