// usage: bench_fluss URI TABLE START RUNS
// Connects and reads the rows since START, or the whole table if that is "all". Prints the fastest run as
// JSON.

#include <arrow/array.h>

#include <chrono>
#include <ctime>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "tailrace/fluss/catalog.hpp"
#include "tailrace/scan/scan.hpp"

namespace {

struct figures {
  double seconds = 1e9;
  double cpu_seconds = 0;
  std::int64_t rows = 0;
  std::int64_t sum = 0;
};

figures read(std::string const& uri, std::string const& table, std::string const& start) {
  auto const began = std::chrono::steady_clock::now();
  auto const cpu_began = std::clock();
  figures run;
  auto const all = tailrace::scan(tailrace::fluss::open(uri, table));
  for (auto const& rows : (start == "all" ? all : all.since(start)).rows()) {
    auto const amounts = std::static_pointer_cast<arrow::Int64Array>(rows->GetColumnByName("amount"));
    run.rows += rows->num_rows();
    run.sum = std::reduce(amounts->raw_values(), amounts->raw_values() + amounts->length(), run.sum);
  }
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  run.cpu_seconds = static_cast<double>(std::clock() - cpu_began) / CLOCKS_PER_SEC;
  return run;
}

}  // namespace

int main(int count, char** values) try {
  std::vector<std::string> const arguments(values, values + count);
  figures best;
  for (int runs = std::stoi(arguments.at(4)); runs > 0; --runs) {
    if (auto const run = read(arguments[1], arguments[2], arguments[3]); run.seconds < best.seconds)
      best = run;
  }
  fmt::print(R"({{"seconds": {}, "cpu_seconds": {}, "rows": {}, "sum": {}}})"
             "\n",
             best.seconds, best.cpu_seconds, best.rows, best.sum);
} catch (std::exception const& cause) {
  std::fputs(cause.what(), stderr);
  return 1;
}
