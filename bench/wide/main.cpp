// Does one job for each line of its input, and prints the seconds that it took. A line is a `Job` of job.py
// as JSON. If it has `checked`, the rows that were read are then saved there.

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>

#include <chrono>
#include <iostream>

#include "tailrace/columnar/output/row_writer.hpp"
#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/sync.hpp"
#include "tailrace/iceberg/write.hpp"
#include "tailrace/scan/scan.hpp"
#include "tailrace/stream/file_checkpoint.hpp"
#include "tailrace/stream/stream.hpp"

namespace {

using namespace tailrace;
using columnar::unwrap;
using nlohmann::json;
using batches = std::vector<columnar::batch>;
using names = std::vector<std::string>;
using table_ptr = std::shared_ptr<arrow::Table>;

iceberg::table source_of(json const& job) { return iceberg::open(job["source"].get<std::string>()); }

columnar::result read(json const& job) {
  auto window = scan(source_of(job));
  if (!job["after"].is_null()) window = window.after(job["after"].get<offset>());
  if (!job["key"].empty()) window = window.key(job["key"].get<names>());
  if (!job["columns"].empty()) window = window.columns(job["columns"].get<names>());
  return job["reading"] == "rows" ? window.rows() : job["reading"] == "net" ? window.net() : window.changes();
}

void drain(json const& job, batches& found) {
  for (auto const& batch :
       stream(source_of(job), file_checkpoint(job["output"].get<std::string>()), {.available_now = true})) {
    for (auto const& rows : batch.rows()) found.push_back(rows);
    batch.acknowledge();
  }
}

void write(json const& job, table_ptr const& given) {
  namespace compute = arrow::compute;
  auto const target =
      iceberg::catalog(job["catalog"].get<std::string>()).load(job["target"].get<std::string>());
  auto const is_cheap = compute::less(compute::field_ref("amount"), compute::literal(10.0));
  auto const key = job["key"].get<names>();
  auto const& verb = job["verb"];
  if (verb == "insert") iceberg::insert(target, given);
  if (verb == "merge") iceberg::upsert(target, given, key);
  if (verb == "update") iceberg::update(target, {{"status", compute::literal("void")}}, is_cheap);
  if (verb == "delete") iceberg::delete_where(target, is_cheap);
  if (verb == "compact") iceberg::compact(target);
  if (verb == "sync") {
    sync(source_of(job), iceberg::sync_target(target, key), {.available_now = true},
         [&](columnar::query const& query) { return query.key(key); });
  }
}

void run(json const& job, table_ptr const& given, batches& found) {
  if (job["verb"] == "read") {
    for (auto const& rows : read(job)) found.push_back(rows);
  } else if (job["verb"] == "export") {
    auto const path = job["output"].get<std::string>();
    auto const rows = read(job);
    columnar::write_rows(rows, rows.schema(), columnar::format_named(columnar::extension_of(path)).value(),
                         path);
  } else if (job["verb"] == "stream") {
    drain(job, found);
  } else {
    write(job, given);
  }
}

table_ptr load(std::string const& path) {
  if (path.empty()) return nullptr;
  return unwrap(unwrap(arrow::ipc::RecordBatchFileReader::Open(unwrap(arrow::io::ReadableFile::Open(path))))
                    ->ToTable());
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    auto const job = json::parse(line);
    auto const given = load(job["input"]);
    batches found;
    auto const start = std::chrono::steady_clock::now();
    run(job, given, found);
    std::chrono::duration<double> const took = std::chrono::steady_clock::now() - start;
    if (job.contains("checked") && !found.empty())
      columnar::write_rows(found, found[0]->schema(), columnar::file_format::arrow, job["checked"]);
    found.clear();
    std::cout << took.count() << '\n' << std::flush;
  }
} catch (std::exception const& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
