#include "tailrace/testing/conformance.hpp"

#include <fmt/ranges.h>

#include "core/journal.hpp"
#include "support/orders.hpp"
#include "support/temp_folder.hpp"

namespace {

using namespace support;
using namespace tailrace;

template <class Table>
std::string breaches(Table const& table, testing::probes const& extra = {}) {
  return fmt::to_string(fmt::join(testing::check_laws(table, extra), "\n"));
}

/// An unenforced key, as Iceberg's identifier fields are.
struct identified_log : order_log {
  static auto query() { return row_query(&order::id); }
};

template <class Table, class Write>
void check_random_history(Table table, test_clock const& clock, dice& roll, Write write) {
  for (int time = 100; time < 120; time += roll.below(3)) {
    clock.set(time - roll.below(2));
    write();
  }
  if (roll.below(2) == 0) table.expire_before(from_epoch_millis(100 + roll.below(10)));
  CHECK(breaches(table, {.commit_more = write}) == "");
}

TEST_CASE("the memory backend obeys the laws on random histories") {
  for (unsigned seed = 0; seed < 25; ++seed) {
    CAPTURE(seed);
    dice roll(seed);
    test_clock const clock;
    memory::table_options settings{
        .buckets = 3, .clock = clock, .index_interval = 1 + roll.below(4), .part_rows = 2};

    order_log log(settings);
    check_random_history(log, clock, roll,
                         [&] { log.append(roll.rows(6), static_cast<std::size_t>(roll.below(3))); });

    keyed_orders orders(&order::id, settings);
    check_random_history(orders, clock, roll, [&] {
      orders.erase(roll.rows(2));
      if (roll.below(5) == 0) orders.take_snapshot();
      orders.upsert({roll.row(), roll.row()});
    });

    settings.buckets = 1;
    settings.allows_removals = true;
    std::vector<order> live;
    order_log multiset(settings);
    check_random_history(multiset, clock, roll, [&] { multiset.commit(roll.changes_to(live)); });

    live.clear();
    identified_log identified{order_log(settings)};
    check_random_history(identified, clock, roll, [&] { identified.commit(roll.changes_to(live)); });
  }
}

TEST_CASE("a backend defined outside the library obeys the laws") {
  temp_folder const folder;
  std::filesystem::path const monday = std::filesystem::path(folder.path()) / "monday";
  std::ofstream(monday) << "10 1.5\n20 2.5\n20 2.5\n";
  std::ofstream(monday.parent_path() / "tuesday") << "30 4\n45 8\n";
  journal const readings{folder.path()};

  auto const breaches_found = tailrace::testing::check_laws(
      readings, {.commit_more = [&] { std::ofstream(monday, std::ios::app) << "50 16\n"; },
                 .break_reads = [&] { std::ofstream(monday) << "10 1.5\n20 ???\n20 2.5\n"; }});
  CHECK(breaches_found.empty());
}

struct late_lookups : order_log {
  std::vector<offset> seek(std::span<shard_offset const> stops, timestamp time) const {
    return order_log::seek(stops, time + std::chrono::milliseconds{1});
  }
};

struct stale_states : order_log {
  auto state(std::string const& shard, offset at) const { return order_log::state(shard, at - 1); }
};

struct lost_tails : order_log {
  auto commits(std::string const& shard, offset from, offset to) const {
    return order_log::commits(shard, from, to - 1);
  }
};

TEST_CASE("the kit catches a backend that breaks a law") {
  test_clock const clock;
  order_log log({.clock = clock});
  CHECK(breaches(log) == doctest::Contains("no commit"));
  for (int time = 0; time < 6; ++time) {
    clock.set(time);
    log.append({{time, "x"}});
  }
  CHECK(breaches(late_lookups{log}) == doctest::Contains("is late"));
  CHECK(breaches(late_lookups{log}) == doctest::Contains("do not add up"));
  CHECK(breaches(stale_states{log}) == doctest::Contains("law 4"));
  CHECK(breaches(lost_tails{log}) == doctest::Contains("commits: it threw"));
  CHECK(breaches(log, {.break_reads = [] {}}) == doctest::Contains("law 6"));
}

}  // namespace
