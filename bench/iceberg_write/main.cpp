// bench_iceberg_write CATALOG: runs one write for each line of its input, and prints the seconds that it
// took. The lines are `append TABLE FILE`, `merge TABLE FILE MODE`, `delete TABLE COLUMN LIMIT MODE` and
// `compact TABLE`.

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>

#include <chrono>
#include <iostream>
#include <map>
#include <sstream>

#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/write.hpp"

namespace {

namespace iceberg = tailrace::iceberg;
using tailrace::columnar::unwrap;

std::shared_ptr<arrow::Table> read_rows(std::string const& path) {
  return unwrap(unwrap(arrow::ipc::RecordBatchFileReader::Open(unwrap(arrow::io::ReadableFile::Open(path))))
                    ->ToTable());
}

void run(iceberg::table const& table, std::vector<std::string> const& words) {
  namespace compute = arrow::compute;
  auto const& verb = words[0];
  auto const rows = verb == "append" || verb == "merge" ? read_rows(words.at(2)) : nullptr;
  auto const start = std::chrono::steady_clock::now();
  if (verb == "append") {
    iceberg::insert(table, rows);
  } else if (verb == "merge") {
    iceberg::merge(table, rows, {"id"},
                   {iceberg::when_matched().update(), iceberg::when_not_matched().insert()},
                   {.mode = tailrace::parse_write_mode(words.at(3))});
  } else if (verb == "delete") {
    iceberg::delete_where(
        table, compute::less(compute::field_ref(words.at(2)), compute::literal(std::stoi(words.at(3)))),
        {.mode = tailrace::parse_write_mode(words.at(4))});
  } else {
    iceberg::compact(table);
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << std::endl;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw tailrace::usage_error("give a catalog");
  iceberg::catalog const catalog(arguments[1]);
  std::map<std::string, iceberg::table> tables;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream text(line);
    std::vector<std::string> const words(std::istream_iterator<std::string>(text), {});
    auto const& name = words.at(1);
    if (!tables.contains(name)) tables.emplace(name, catalog.load(name));
    run(tables.at(name), words);
  }
} catch (std::exception const& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
