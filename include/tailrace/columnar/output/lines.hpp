#pragma once

// Rows as lines of delimited text or of JSON.

#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/output/column_text.hpp"

namespace tailrace::columnar::detail {

struct line_marks {
  std::string separator = ",";
  /// For a field; JSON has its own.
  std::string null_text{};
  std::string end = "\n";
};

/// Text that is put many times, and if it is short, with one move.
class snippet {
 public:
  explicit snippet(std::string text) : size_(text.size()), text_(std::move(text)) {
    text_.resize(std::max(size_, at_once));
  }

  std::size_t longest() const { return text_.size(); }

  char* put(char* out) const {
    if (size_ > at_once) return put_text(out, text_);
    std::memcpy(out, text_.data(), at_once);
    return out + size_;
  }

 private:
  static constexpr std::size_t at_once = 16;

  std::size_t size_;
  std::string text_;
};

/// Appends a line for each row, and shows it to `check` with its end.
template <text_style Style, class Check>
void append_lines(text_buffer& text, arrow::RecordBatch const& rows, line_marks const& marks, Check check) {
  constexpr bool is_json = Style == text_style::json;
  struct field {
    column_text const* column;
    snippet lead;
    std::size_t longest;
  };
  auto const columns = column_texts(rows);
  snippet const null(is_json ? "null" : marks.null_text);
  snippet const end((!is_json ? "" : columns.empty() ? "{}" : "}") + marks.end);
  std::vector<field> fields;
  std::size_t longest = end.longest();
  for (auto const& column : columns) {
    std::string const lead = !fields.empty() ? marks.separator : is_json ? "{" : "";
    fields.push_back({&column, snippet(is_json ? lead + column.label() : lead), column.longest<Style>()});
    longest += fields.back().lead.longest() + std::max(fields.back().longest, null.longest());
  }

  constexpr std::int64_t sample = 64;
  auto const before = text.view().size();
  for (std::int64_t row = 0, count = rows.num_rows(); row < count; ++row) {
    auto const start = text.view().size();
    if (row == sample) text.room((start - before) * static_cast<std::size_t>(count / 50));
    char* out = text.room(longest);
    for (field const& next : fields) {
      out = next.lead.put(out);
      if (next.column->is_null(row)) {
        out = null.put(out);
      } else if (next.longest > 0) {
        out = next.column->template put<Style>(out, row);
      } else {
        text.advance_to(out);
        next.column->template append<Style>(text, row);
        out = text.room(longest);
      }
    }
    text.advance_to(end.put(out));
    check(text.view().substr(start));
  }
}

}  // namespace tailrace::columnar::detail
