// The snippets of the manual's pages on the core.

#include <range/v3/view/take.hpp>

#include "core/journal.hpp"
#include "support/orders.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/tailrace.hpp"
#include "tailrace/testing/conformance.hpp"

namespace {

using namespace std::chrono_literals;
using support::order;

struct collector {
  std::string seen;

  void operator()(auto const& next) { seen += support::spell(next) + " "; }
};

TEST_CASE("manual: windows") {
  collector use;
  tailrace::memory::table orders(&order::id);
  orders.upsert({{1, "placed"}, {2, "placed"}});
  orders.upsert({{1, "paid"}});

  auto const last_hour = tailrace::scan(orders).since(-1h);
  for (order const& row : last_hour.rows()) use(row);
  for (tailrace::change<order> const& change : last_hour.changes()) use(change);
  CHECK(use.seen == "2placed 1paid +1placed +2placed <1placed >1paid ");

  auto const morning = tailrace::scan(orders).between("2026-01-01 09:00:00", "2026-01-01 12:00:00",
                                                      tailrace::named_zone("Europe/Paris"));
  CHECK(fmt::to_string(morning) ==
        "Scan: [memory], Type: [Upsert] [TimeRange: [1767254400000, 1767265200000)]");

  use.seen.clear();
  for (tailrace::split const& piece : last_hour.splits(tailrace::reading::rows, {.max_rows = 1'000'000})) {
    std::string const sent = tailrace::serialize(piece);
    for (order const& row : tailrace::scan(orders).rows(tailrace::parse_split(sent))) use(row);
  }
  CHECK(use.seen == "2placed 1paid ");

  tailrace::options const session{{"scan.incremental.start.timestamp", "+1h"}};
  tailrace::options const own{{"scan.incremental.start.timestamp", "-1h"}};
  auto const configured = tailrace::scan(orders, tailrace::query_options(session, own), tailrace::utc);
  CHECK(support::spell(configured.rows()) == "2placed 1paid");
}

TEST_CASE("manual: views") {
  collector use;
  std::vector<std::vector<order>> const runs{{{1, "a"}, {4, "d"}}, {{2, "b"}, {3, "c"}}};
  for (order const& row :
       runs | tailrace::views::sort_merge(std::ranges::less{}, &order::id) | ranges::views::take(3))
    use(row);

  std::vector<order> const snapshot{{1, "placed"}, {2, "placed"}};
  std::vector const changelog{support::added(3, "placed"), support::removed(1, "placed")};
  for (order const& row : snapshot | tailrace::views::merge_changelog(changelog, &order::id)) use(row);
  CHECK(use.seen == "1a 2b 3c 2placed 3placed ");
}

TEST_CASE("manual: streams") {
  collector use;
  support::temp_folder const scratch;
  std::string const folder = scratch / "checkpoint";
  tailrace::memory::table<order> orders;
  orders.append({{1, "placed"}});

  tailrace::stream_options const options{
      .start = tailrace::offsets::full{}, .max_rows = 100'000, .available_now = true};
  for (auto const& batch : tailrace::stream(orders, tailrace::file_checkpoint(folder), options)) {
    for (order const& row : batch.rows()) use(row);
    batch.acknowledge();
  }
  CHECK(use.seen == "1placed ");
}

TEST_CASE("manual: a backend") {
  support::temp_folder const scratch;
  std::string const& folder = scratch.path();
  std::ofstream(scratch / "monday") << "10 1.5\n20 2.5\n30 4\n";

  double total = 0;
  for (double const value : tailrace::scan(journal{folder}).between(20, 40).rows()) total += value;
  CHECK(total == 6.5);

  std::vector<std::string> const breaches = tailrace::testing::check_laws(journal{folder});
  CHECK(breaches.empty());
}

}  // namespace
