#pragma once

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "support/faults.hpp"
#include "support/messages.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/columnar/parse_filter.hpp"
#include "tailrace/paimon/paimon.hpp"

namespace paimon_test {

using namespace tailrace;
using columnar::unwrap;
using support::temp_folder;
namespace fs = std::filesystem;

/// One batch, from a JSON list of rows that are lists.
inline std::vector<columnar::batch> rows_of(columnar::schema_ptr const& schema, std::string const& json) {
  auto const rows = unwrap(arrow::json::ArrayFromJSONString(arrow::struct_(schema->fields()), json));
  return {unwrap(arrow::RecordBatch::FromStructArray(rows))};
}

/// Rows as `a|b`, with spaces between them.
template <class Batches>
std::string text_of(Batches&& batches, bool sorted = true) {
  std::vector<std::string> lines;
  for (columnar::batch const& rows : batches) {
    columnar::check(rows->ValidateFull());
    for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
      std::vector<std::string> cells;
      for (auto const& column : rows->columns()) cells.push_back(unwrap(column->GetScalar(row))->ToString());
      lines.push_back(fmt::to_string(fmt::join(cells, "|")));
    }
  }
  if (sorted) std::ranges::sort(lines);
  return fmt::to_string(fmt::join(lines, " "));
}

inline std::string read(auto const& table) { return text_of(scan(table).rows()); }

inline std::string read(auto const& table, std::vector<std::string> const& conditions) {
  auto reading = scan(table);
  for (auto const& text : conditions)
    reading = reading.where(columnar::parse_condition(text, *table.schema()));
  return text_of(reading.rows());
}

inline std::string listed(auto const& table, std::vector<partition_spec> const& wanted = {}) {
  return text_of(std::array{paimon::list_partitions(table, wanted)}, false);
}

inline std::vector<partition_spec> specs(std::vector<std::string> const& texts) {
  std::vector<partition_spec> parsed;
  for (auto const& text : texts) parsed.push_back(parse_partition_spec(text));
  return parsed;
}

inline void put(std::string const& path, std::string_view bytes) { io::storage().write(path, bytes); }

inline std::set<std::string> files_under(std::string const& folder) {
  std::set<std::string> found;
  for (auto const& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) found.insert(entry.path().lexically_relative(folder));
  }
  return found;
}

/// An id, partitioned by a string and an integer, in CSV so that tests can write its files.
inline paimon::definition events(options settings = {}) {
  settings.try_emplace("file.format", "csv");
  return {arrow::schema({arrow::field("id", arrow::int32()), arrow::field("dt", arrow::utf8()),
                         arrow::field("h", arrow::int32())}),
          {"dt", "h"},
          std::move(settings)};
}

inline std::vector<columnar::batch> event_rows(std::string const& json) {
  return rows_of(events().schema, json);
}

inline std::vector<columnar::batch> ids(std::string const& json) {
  return rows_of(arrow::schema({arrow::field("id", arrow::int32())}), json);
}

inline options const value_only{{"format-table.partition-path-only-value", "true"}};

}  // namespace paimon_test
