#include <doctest/doctest.h>

#include "support/faults.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/columnar/conformance.hpp"
#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/expire.hpp"

static_assert(tailrace::seekable_source<tailrace::iceberg::table> &&
              tailrace::expiring_source<tailrace::iceberg::table> &&
              tailrace::rewindable_source<tailrace::iceberg::table> &&
              tailrace::columnar::batch_source<tailrace::iceberg::table>);

namespace {

using namespace tailrace;

std::string const public_tables = TAILRACE_SOURCE_DIR "/../shared/tables/";
bool const no_public_tables = !std::filesystem::exists(public_tables);

std::string copy_of(std::string const& name, support::temp_folder const& folder) {
  std::filesystem::copy(public_tables + name, folder / name, std::filesystem::copy_options::recursive);
  return folder / name;
}

std::string breaches(iceberg::table const& table, testing::probes extra = {}) {
  return fmt::to_string(fmt::join(columnar::check_laws(table, std::move(extra)), "\n"));
}

std::int64_t count(columnar::result rows) { return rows.to_table()->num_rows(); }

// The pytest files run this on the tables that PyIceberg and Spark write.
TEST_CASE("the laws hold on a given table" * doctest::skip()) {
  char const* const path = std::getenv("TAILRACE_TEST_TABLE");  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(path);
  CHECK(breaches(iceberg::open(path)) == "");
}

TEST_CASE("the laws hold on public tables" * doctest::skip(no_public_tables)) {
  for (std::string const name :
       {"mytable_partitioned", "is_null_is_not_null", "hive_partitioned_table", "legacy_v1"}) {
    CAPTURE(name);
    support::temp_folder const folder;
    auto const path = copy_of(name, folder);
    CHECK(breaches(iceberg::open(path),
                   {.break_reads = [&] { std::filesystem::remove_all(path + "/data"); }}) == "");
  }
}

TEST_CASE("the example of the manual" * doctest::skip(no_public_tables)) {
  std::string const path = public_tables + "mytable_partitioned";
  auto const orders = tailrace::iceberg::open(path);
  auto const history = orders.history();
  auto const whole = tailrace::scan(orders).rows().to_table();
  auto const lately = tailrace::scan(orders).since(history[1].time).changes().to_table();
  auto const second = tailrace::scan(orders).after(history[0].snapshot.id).through(history[1].snapshot.id);
  auto const net = second.key({"id"}).net().to_table();

  CHECK(whole->num_rows() == 3);
  CHECK(lately->num_rows() == 5);
  CHECK(net->num_rows() == 1);
}

TEST_CASE("a failed read throws and leaves no file open" * doctest::skip(no_public_tables)) {
  std::string const path = public_tables + "mytable_partitioned";
  auto const table = iceberg::open(path);
  int const faults = support::sweep_faults(
      [] { return std::int64_t{-1}; },
      [&](std::int64_t& rows) { rows = count(scan(table).since(1).changes()); },
      [&](std::int64_t rows, support::outcome const& outcome) { CHECK(rows == (outcome.failed ? -1 : 9)); },
      {support::fault_kind::fail, support::fault_kind::truncate});
  CHECK(faults > 20);
  CHECK(support::open_files_under(std::filesystem::canonical(path)) == 0);
}

TEST_CASE("an idle poll reads no manifest and parses nothing" * doctest::skip(no_public_tables)) {
  auto const table = iceberg::open(public_tables + "mytable_partitioned");
  auto const before = table.metadata();
  support::call_log const calls;
  auto const head = table.heads().at(0);
  CHECK(table.commits(head.shard, head.at, head.at).empty());
  CHECK(table.metadata() == before);
  for (auto const& read : calls.locations(io::operation::read)) CHECK_FALSE(read.ends_with(".avro"));
}

TEST_CASE("a pinned scan loses only what has expired" * doctest::skip(no_public_tables)) {
  support::temp_folder const folder;
  auto const path = copy_of("mytable_partitioned", folder);
  auto const table = iceberg::open(path);
  auto const history = table.history();
  auto const appended = scan(table).between(history[0].time, history[1].time);
  auto const last = scan(table).since(history.back().time);
  CHECK(count(appended.rows()) == 4);
  CHECK_FALSE(appended.cut_short());

  iceberg::expire_snapshots(iceberg::open(path), {.older_than = history.back().time});
  CHECK(count(appended.rows()) == 0);
  CHECK(appended.cut_short());
  CHECK_THROWS_AS(appended.net(), history_error);
  CHECK(count(last.changes()) == 1);
  CHECK(count(scan(table).rows()) == 3);
}

}  // namespace

TEST_CASE("a row group is kept from its second use on, while there is room") {
  auto const rows = arrow::RecordBatch::Make(arrow::schema({{"n", arrow::int64()}}), 100,
                                             {*arrow::MakeArrayFromScalar(arrow::Int64Scalar(1), 100)});
  tailrace::iceberg::detail::decoded_groups groups(3000);
  int decoded = 0;
  auto const find = [&](std::string const& name) {
    return groups.find(name, [&, left = 2]() mutable { return left-- > 0 ? (++decoded, rows) : nullptr; });
  };
  CHECK_FALSE(find("a"));
  CHECK(find("a")->size() == 2);
  CHECK(find("a")->size() == 2);
  CHECK(decoded == 2);
  for (int use = 0; use < 3; ++use) CHECK_FALSE(find("b"));
  CHECK(decoded == 4);
  CHECK(find("a")->size() == 2);
}
