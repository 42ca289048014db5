// bench_iceberg_commit CATALOG ROWS.arrow load|keep TABLE...
// Appends the rows to each table in turn, and prints the seconds that each took. With `load`, those include
// loading the table; with `keep`, one handle serves for all appends to a table.

#include <arrow/ipc/reader.h>
#include <fmt/ranges.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/write.hpp"

int main(int argc, char** argv) try {
  namespace ice = tailrace::iceberg;
  using tailrace::columnar::unwrap;
  std::vector<std::string> const arguments(argv + 1, argv + argc);
  ice::catalog const lake(arguments.at(0));
  auto const file =
      unwrap(arrow::ipc::RecordBatchFileReader::Open(tailrace::io::storage().open(arguments.at(1))));
  auto const rows = unwrap(file->ToTable());
  bool const keep = arguments.at(2) == "keep";
  std::map<std::string, ice::table> kept;
  std::vector<double> seconds;
  for (auto const& name : std::span(arguments).subspan(3)) {
    if (keep && !kept.contains(name)) kept.emplace(name, lake.load(name));
    auto const start = std::chrono::steady_clock::now();
    ice::insert(keep ? kept.at(name) : lake.load(name), rows);
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  fmt::print("[{}]\n", fmt::join(seconds, ","));
} catch (std::exception const& failure) {
  fmt::print(stderr, "{}\n", failure.what());
  return 1;
}
