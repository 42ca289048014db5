// bench_fold INPUT OUTPUT READING KEY RUNS [BUDGET]
// Prints the seconds of the fastest run, and writes the result to OUTPUT as an Arrow file; with `-` each
// batch is dropped. KEY is a list with commas, or `-`. INPUT is a folder of Parquet files, each a commit, or
// of Arrow files, which are loaded first. Of those, N-removed.arrow holds what the commit of N.arrow removes.

#include <arrow/io/file.h>
#include <arrow/ipc/api.h>
#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <sstream>

#include "tailrace/columnar/batch_log.hpp"
#include "tailrace/columnar/parquet_file.hpp"
#include "tailrace/scan/scan_options.hpp"

namespace {

using namespace tailrace;
using columnar::check;
using columnar::unwrap;

columnar::parquet_file open_parquet(std::string const& path) {
  return {[path] { return unwrap(arrow::io::ReadableFile::Open(path)); }, path};
}

/// Each file is a commit and its one part.
struct parquet_log {
  struct row_group {
    struct reader {
      std::optional<columnar::change_batch> next() {
        auto const rows = batches.next();
        if (!rows) return std::nullopt;
        return {{arrow::RecordBatch::Make(columns, (*rows)->num_rows(), (*rows)->column_data())}};
      }

      columnar::parquet_file::batches batches;
      columnar::schema_ptr columns;
    };

    reader read(columnar::schema_ptr const& columns) const {
      std::vector<int> positions;
      for (auto const& field : columns->fields())
        positions.push_back(*columnar::find_column(file.fields(), field->name()));
      return {file.read(number, positions), columns};
    }

    columnar::parquet_file file;
    int number;
  };

  struct file_commit {
    commit_info info() const { return {at, at + 1}; }
    std::vector<file_commit> parts() const { return {*this}; }
    std::int64_t row_count() const { return static_cast<std::int64_t>(std::filesystem::file_size(path)); }

    std::vector<row_group> slices() const {
      auto const file = open_parquet(path);
      std::vector<row_group> groups;
      for (int const number : file.row_groups()) groups.push_back({file, number});
      return groups;
    }

    std::string path;
    offset at;
  };

  table_info info() const { return {.name = "files", .append_only = true}; }
  columnar::schema_ptr schema() const { return arrow::schema(open_parquet(paths.at(0)).fields()); }
  std::vector<std::string> key() const { return {}; }
  parquet_log narrow(columnar::pushdown const& /*hints*/) const { return *this; }
  std::vector<shard_offset> heads() const { return {{"0", std::ssize(paths)}}; }

  std::vector<file_commit> commits(std::string const& /*shard*/, offset from, offset to) const {
    std::vector<file_commit> found;
    for (offset at = from; at < to; ++at) found.push_back({paths.at(at), at});
    return found;
  }

  std::vector<std::string> paths;
};

columnar::batch_log load(std::vector<std::string> const& paths) {
  std::optional<columnar::batch_log> log;
  std::vector<columnar::change_batch> changes;
  for (auto const& path : paths) {
    auto const file =
        unwrap(arrow::ipc::RecordBatchFileReader::Open(unwrap(arrow::io::ReadableFile::Open(path))));
    if (!log) log.emplace(file->schema());
    bool const removes = path.ends_with("-removed.arrow");
    for (auto& rows : unwrap(file->ToRecordBatches())) {
      changes.push_back({std::move(rows), removes ? change_kind::remove : change_kind::insert});
    }
    if (!removes) log->commit(std::exchange(changes, {}));
  }
  return log.value();
}

void measure(auto const& source, std::vector<std::string> const& arguments) {
  std::vector<std::string> key;
  std::istringstream names(arguments.at(4));
  for (std::string name; std::getline(names, name, ',') && name != "-";) key.push_back(name);
  bool const keeps = arguments.at(2) != "-";
  auto const budget = arguments.size() > 6 ? std::stoll(arguments[6]) : columnar::default_memory_budget();

  std::chrono::duration<double> best = std::chrono::hours(1);
  std::shared_ptr<arrow::Table> table;
  for (int run = std::stoi(arguments.at(5)); run > 0; --run) {
    table = nullptr;
    auto const start = std::chrono::steady_clock::now();
    auto const rows =
        columnar::query(source.schema(), key)
            .memory_budget(budget)
            .read(parse_reading(arguments.at(3)), source, {{{.shard = "0", .to = source.heads()[0].at}}});
    if (keeps) table = rows.to_table();
    while (rows.next()) {
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  fmt::print("{}\n", best.count());
  if (!keeps) return;
  auto const writer = unwrap(
      arrow::ipc::MakeFileWriter(unwrap(arrow::io::FileOutputStream::Open(arguments[2])), table->schema()));
  check(writer->WriteTable(*table));
  check(writer->Close());
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> const arguments(argv, argv + argc);
  std::vector<std::string> paths;
  for (auto const& entry : std::filesystem::directory_iterator(arguments.at(1))) {
    if (entry.path().has_extension()) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  if (paths.at(0).ends_with(".parquet")) {
    measure(parquet_log{paths}, arguments);
  } else {
    measure(load(paths), arguments);
  }
}
