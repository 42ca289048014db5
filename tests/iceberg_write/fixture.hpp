#pragma once

#include <arrow/json/from_string.h>
#include <doctest/doctest.h>

#include <filesystem>
#include <set>

#include "iceberg_write/orders.hpp"
#include "support/temp_folder.hpp"

namespace orders {

inline constexpr auto copy_on_write = tailrace::write_mode::copy_on_write;
inline constexpr auto merge_on_read = tailrace::write_mode::merge_on_read;

inline tailrace::options format(int version) { return {{"format-version", std::to_string(version)}}; }

/// Calls `test(table, options)` with an empty table, for both formats and both modes.
template <class Test>
void in_every_mode(Test test, tailrace::options properties = {},
                   std::vector<std::string> const& partition_by = {}) {
  for (int const version : {2, 3}) {
    for (auto const mode : {copy_on_write, merge_on_read}) {
      INFO("format ", version, ", ", format_as(mode));
      support::temp_folder const folder;
      properties["format-version"] = std::to_string(version);
      test(make_table(folder.path(), properties, partition_by), iceberg::write_options{.mode = mode});
    }
  }
}

inline std::vector<iceberg::file_task> files_of(iceberg::table const& table) {
  table.refresh();
  auto const files = table.files();
  return iceberg::live_files(files, *files.metadata().head());
}

inline std::vector<iceberg::removed_file> deletes_of(iceberg::table const& table) {
  auto const files = table.files();
  return iceberg::detail::writing::all_deletes(files, *files.metadata().head());
}

inline tailrace::options last_summary(iceberg::table const& table) { return table.history().back().summary; }

inline std::set<std::string> files_under(std::string const& folder) {
  std::set<std::string> names;
  for (auto const& each : std::filesystem::recursive_directory_iterator(folder)) {
    if (each.is_regular_file()) names.insert(each.path());
  }
  return names;
}

inline columnar::batch batch_of(arrow::FieldVector const& fields, std::string const& json) {
  return columnar::unwrap(arrow::RecordBatch::FromStructArray(
      columnar::unwrap(arrow::json::ArrayFromJSONString(arrow::struct_(fields), json))));
}

}  // namespace orders

/// The expression throws `Error`, with `words` in its message.
#define CHECK_REFUSED(expression, Error, words) \
  CHECK_THROWS_WITH_AS((void)(expression), doctest::Contains(words), tailrace::Error)
