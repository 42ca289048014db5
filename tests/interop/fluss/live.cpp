// Checks that need the C++ interface and a real cluster. A pytest test prepares the table, runs one case, and
// does its part when the case writes "your turn".

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <set>

#include "tailrace/columnar/conformance.hpp"
#include "tailrace/fluss/catalog.hpp"
#include "tailrace/scan/scan.hpp"

namespace {

using namespace tailrace;

std::string from_test(char const* name) {
  char const* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(value != nullptr);
  return value;
}

void let_the_test_act() {
  std::cout << "your turn\n" << std::flush;
  std::string done;
  REQUIRE(std::getline(std::cin, done));
}

struct tap {
  std::mutex mutex;
  std::set<fluss::api> calls;
  std::atomic<bool> is_cut = false;
  /// Replies are given `to` wherever they have `from`, which is as long.
  std::string from;
  std::string to;
};

class tapped_connection final : public fluss::connection {
 public:
  tapped_connection(std::unique_ptr<fluss::connection> inner, tap& log)
      : inner_(std::move(inner)), log_(&log) {}

  void send(std::string_view request, fluss::deadline limit) override {
    if (log_->is_cut) throw io_error("the line is cut");
    {
      std::scoped_lock const lock(log_->mutex);
      log_->calls.insert(static_cast<fluss::api>(static_cast<std::uint8_t>(request[4]) << 8 |
                                                 static_cast<std::uint8_t>(request[5])));
    }
    inner_->send(request, limit);
  }
  void receive(std::span<char> bytes, fluss::deadline limit) override {
    inner_->receive(bytes, limit);
    while (auto const found = std::ranges::search(bytes, log_->from))
      std::ranges::copy(log_->to, found.begin());
  }

 private:
  std::unique_ptr<fluss::connection> inner_;
  tap* log_;
};

fluss::table open(tap& log, options settings = {}) {
  settings.emplace("client.request-timeout", "5min");
  fluss::catalog const catalog(
      from_test("TAILRACE_CATALOG"), settings, [&](fluss::endpoint const& server, fluss::deadline limit) {
        return std::make_unique<tapped_connection>(fluss::connect_tcp(server, limit), log);
      });
  return catalog.open(from_test("FLUSS_TABLE"));
}

TEST_CASE("laws") {
  tap log;
  auto const breaches = columnar::check_laws(
      open(log), {.commit_more = let_the_test_act, .break_reads = [&] { log.is_cut = true; }, .max_cuts = 3});
  CHECK_MESSAGE(breaches.empty(), fmt::format("{}", fmt::join(breaches, "\n")));
}

TEST_CASE("windows ask for no snapshot") {
  using enum fluss::api;
  tap log;
  auto const window = scan(open(log)).since(from_epoch_millis(std::stoll(from_test("FLUSS_START"))));
  for (auto const as : {reading::rows, reading::changes, reading::net})
    CHECK(window.read(as).to_table()->num_rows() > 0);
  log.calls.erase(list_partitions);
  CHECK(log.calls == std::set{api_versions, table_info, metadata, fetch_log, list_offsets});
}

TEST_CASE("a plain read stays pinned") {
  tap log;
  auto const pinned = scan(open(log));
  auto const before = pinned.rows().to_table();
  CHECK(before->num_rows() > 0);
  let_the_test_act();
  CHECK(pinned.rows().to_table()->Equals(*before));
  CHECK_FALSE(scan(open(log)).rows().to_table()->Equals(*before));
}

TEST_CASE("what is dropped after a scan is pinned") {
  tap log;
  auto const window = scan(open(log)).since("-1h");
  auto const plan = window.plan(reading::rows);
  CHECK(window.rows(plan).to_table()->num_rows() == 2);
  let_the_test_act();  // It drops one of two partitions.
  CHECK(window.query().rows(open(log), plan).to_table()->num_rows() == 1);
  CHECK(window.cut_short());
  let_the_test_act();  // It drops the table, and makes another of its name.
  CHECK_THROWS_AS(window.table().heads(), not_found_error);
  CHECK_THROWS_AS(fluss::open(from_test("TAILRACE_CATALOG"), "db.absent"), not_found_error);
}

TEST_CASE("a read outlives its server") {
  tap log;
  auto const table = open(log, {{"client.scanner.log.fetch.max-bytes-for-bucket", "4kb"}});
  auto const heads = table.heads();
  std::vector<std::int64_t> ids;
  std::vector<pull_view<range_reader<fluss::table>>> logs;
  for (auto const& [shard, head] : heads) {
    logs.push_back(commits_of(table, {.shard = shard, .to = head, .whole = true}));
    REQUIRE(logs.back().begin() != logs.back().end());
  }
  let_the_test_act();
  for (auto const& commits : logs) {
    for (auto const& commit : commits) {
      auto const rows = commit.parts().at(0).read(table.schema()).next().value().rows;
      auto const& column = static_cast<arrow::Int64Array const&>(*rows->column(0));
      ids.insert(ids.end(), column.raw_values(), column.raw_values() + column.length());
    }
  }
  std::ranges::sort(ids);
  CHECK(std::ranges::equal(
      ids, std::views::iota(std::int64_t{0}, std::int64_t{std::stoll(from_test("FLUSS_ROWS"))})));
}

TEST_CASE("remote files on S3") {
  options keys{{"s3.endpoint", from_test("FLUSS_ENDPOINT")},
               {"s3.region", from_test("FLUSS_REGION")},
               {"s3.access-key-id", from_test("FLUSS_KEY")},
               {"s3.secret-access-key", from_test("FLUSS_SECRET")}};
  tap local;
  tap moved{.from = from_test("FLUSS_FROM"), .to = from_test("FLUSS_TO")};
  auto const read = [&](tap& log, bool whole) {
    auto const all = scan(open(log, keys));
    return (whole ? all : all.since(from_test("FLUSS_START"))).changes().to_table();
  };
  for (bool const whole : {false, true}) {
    auto const rows = read(moved, whole);
    CHECK(rows->num_rows() == (whole ? 40 : 20));
    CHECK(rows->Equals(*read(local, whole)));
  }
  keys["s3.secret-access-key"] = "wrong";
  for (bool const whole : {false, true}) CHECK_THROWS_AS(read(moved, whole), auth_error);
}

TEST_CASE("the manual's example") {
  auto const uri = from_test("TAILRACE_CATALOG");
  std::int64_t changed = 0;
  tailrace::fluss::catalog const cluster(uri, {{"client.request-timeout", "2min"}});
  auto const orders = cluster.open("demo.orders");
  for (auto const& batch : tailrace::scan(orders).since("-1h").rows()) changed += batch->num_rows();
  CHECK(changed == 3);
}

}  // namespace
