// Times streams over an Iceberg table, and prints JSON.
//   make TABLE COMMITS ROWS [PARTITION_BY] | drain TABLE CHECKPOINT MAX_FILES | latency TABLE CHECKPOINT
//   COMMITS

#include <arrow/api.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/write.hpp"
#include "tailrace/stream/file_checkpoint.hpp"
#include "tailrace/stream/stream.hpp"

namespace {

using namespace tailrace;
using steady = std::chrono::steady_clock;

double seconds_between(steady::time_point start, steady::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(getpagesize()) / (1 << 20);
}

columnar::batch orders(std::int64_t first, std::int64_t count) {
  std::mt19937_64 random(static_cast<std::uint64_t>(first));
  arrow::Int64Builder ids;
  arrow::DoubleBuilder amounts;
  arrow::StringBuilder customers;
  for (std::int64_t id = first; id < first + count; ++id) {
    columnar::check(ids.Append(id));
    columnar::check(amounts.Append(static_cast<double>(random() % 100'000) / 100));
    columnar::check(customers.Append(fmt::format("customer-{}", random() % 50'000)));
  }
  auto const schema =
      arrow::schema({{"id", arrow::int64()}, {"amount", arrow::float64()}, {"customer", arrow::utf8()}});
  return arrow::RecordBatch::Make(schema, count, {*ids.Finish(), *amounts.Finish(), *customers.Finish()});
}

iceberg::table create(std::string const& path, std::vector<std::string> partition_by = {}) {
  return iceberg::create(path, {.schema = orders(0, 0)->schema(), .partition_by = std::move(partition_by)});
}

void drain(std::string const& path, std::string const& folder, std::int64_t max_files) {
  auto const start = steady::now();
  std::int64_t rows = 0;
  std::int64_t id_sum = 0;
  std::vector<double> memory;
  stream_options const chosen{.max_files = max_files == 0 ? unlimited : max_files, .available_now = true};
  for (auto const& batch : stream(iceberg::open(path), file_checkpoint(folder), chosen)) {
    for (auto const& some : batch.rows()) {
      rows += some->num_rows();
      for (auto const id : static_cast<arrow::Int64Array const&>(*some->column(0))) id_sum += *id;
    }
    batch.acknowledge();
    if (batch.id() % 1000 == 999) memory.push_back(resident_mib());
  }
  fmt::print(R"({{"seconds": {}, "rows": {}, "id_sum": {}, "mib": [{}]}})",
             seconds_between(start, steady::now()), rows, id_sum, fmt::join(memory, ","));
}

/// From each commit's stamp, which comes before its files are synced, to the moment that its rows have been
/// read.
void latency(std::string const& path, std::string const& folder, int commits) {
  auto const target = create(path);
  auto const batches =
      stream(iceberg::open(path), file_checkpoint(folder), {.poll_interval = std::chrono::milliseconds{10}});
  std::jthread writer([&] {
    std::mt19937 random(1);
    for (int i = 0; i < commits; ++i) {
      std::this_thread::sleep_for(std::chrono::microseconds{10'000 + random() % 20'000});
      iceberg::insert(target, orders(std::int64_t{10'000} * i, 10'000));
    }
  });
  std::vector<std::chrono::system_clock::time_point> delivered;
  for (std::int64_t rows = 0; std::ssize(delivered) < commits;) {
    auto const batch = batches.next().value();
    for (auto const& some : batch.rows()) rows += some->num_rows();
    delivered.resize(static_cast<std::size_t>(rows / 10'000), std::chrono::system_clock::now());
    batch.acknowledge();
  }
  writer.join();
  std::vector<double> waits(delivered.size());
  std::ranges::transform(target.history(), delivered, waits.begin(), [](auto const& commit, auto read) {
    return std::chrono::duration<double>(read - commit.time).count();
  });
  fmt::print("[{}]", fmt::join(waits, ","));
}

}  // namespace

int main(int count, char** values) {
  std::vector<std::string> const args(values + 1, values + count);
  int const number = std::stoi(args.at(3));
  if (args[0] == "drain") drain(args[1], args[2], number);
  if (args[0] == "latency") latency(args[1], args[2], number);
  if (args[0] == "make") {
    auto const target = create(args[1], {args.begin() + 4, args.end()});
    for (std::int64_t i = 0; i < std::stoi(args[2]); ++i) iceberg::insert(target, orders(i * number, number));
    fmt::print("null");
  }
}
