// bench_paimon WORK RUNS RESULT_FILE (FOLDER FORMAT | CATALOG TOKEN TABLE) [CONDITION...]
// Prints the seconds of the fastest run, and saves what the last one gave. A write takes its rows
// from that file.

#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include <chrono>
#include <span>

#include "tailrace/columnar/parse_filter.hpp"
#include "tailrace/paimon/paimon.hpp"

using namespace tailrace;
using columnar::check;
using columnar::unwrap;
using table_ptr = std::shared_ptr<arrow::Table>;

namespace {

table_ptr as_table(columnar::batch const& rows) { return unwrap(arrow::Table::FromRecordBatches({rows})); }

table_ptr count_of(std::size_t count) {
  auto const column =
      unwrap(arrow::MakeArrayFromScalar(arrow::Int64Scalar(static_cast<std::int64_t>(count)), 1));
  return arrow::Table::Make(arrow::schema({{"count", arrow::int64()}}), {column});
}

template <class Table>
table_ptr run(std::string_view work, Table const& table, std::span<std::string const> conditions) {
  if (work == "list") return as_table(paimon::list_partitions(table));
  if (work == "plan") return count_of(scan(table).plan(reading::rows).ranges.size());
  if constexpr (Table::is_managed) {
    if (work == "repair") return count_of(repair_partitions(table).added.size());
  }
  auto filtered = scan(table);
  for (auto const& text : conditions)
    filtered = filtered.where(columnar::parse_condition(text, *table.schema()));
  return filtered.rows().to_table();
}

}  // namespace

int main(int count, char** words) {
  std::vector<std::string> const arguments(words + 1, words + count);
  std::optional<paimon::managed_table> managed;
  if (arguments.at(3).starts_with("paimon+")) {
    paimon::catalog const catalog(arguments[3], {{"token", arguments.at(4)}});
    managed = std::get<paimon::managed_table>(catalog.load("bench", arguments.at(5)));
  }
  auto const conditions = std::span(arguments).subspan(managed ? 6 : 5);
  auto const schema = arrow::schema({{"id", arrow::int64()},
                                     {"amount", arrow::float64()},
                                     {"name", arrow::utf8()},
                                     {"dt", arrow::utf8()},
                                     {"h", arrow::int32()}});
  columnar::init_compute();
  auto const folder = [&] {
    return paimon::open_folder(arguments[3], {schema, {"dt", "h"}, {{"file.format", arguments.at(4)}}});
  };
  arrow::RecordBatchVector input;
  if (arguments[0] == "write") {
    input = unwrap(unwrap(arrow::ipc::RecordBatchStreamReader::Open(io::storage().open(arguments[2])))
                       ->ToRecordBatches());
  }

  auto best = std::chrono::duration<double>::max();
  table_ptr result;
  for (int runs = std::stoi(arguments[1]); runs > 0; --runs) {
    result.reset();
    auto const start = std::chrono::steady_clock::now();
    if (!input.empty()) {
      result = count_of(static_cast<std::size_t>(paimon::overwrite(folder(), input).rows));
    } else {
      result = managed ? run(arguments[0], *managed, conditions) : run(arguments[0], folder(), conditions);
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }

  auto const file = io::storage().create(arguments[2]);
  auto const writer = unwrap(arrow::ipc::MakeStreamWriter(file, result->schema()));
  check(writer->WriteTable(*result));
  check(writer->Close());
  file->close();
  fmt::print("{}\n", best.count());
}
