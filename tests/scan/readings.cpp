#include <map>
#include <set>

#include "support/orders.hpp"
#include "tailrace/scan/scan.hpp"

namespace {

using namespace support;
using namespace tailrace;

bool is_open(order const& row) { return row.status != "z"; }

TEST_CASE("the three readings of a key table") {
  test_clock const clock;
  memory::table orders(&order::id, {.clock = clock});
  orders.upsert({{1, "a"}, {2, "a"}, {3, "a"}, {5, "z"}});
  clock.set(10);
  orders.upsert({{1, "b"}, {4, "a"}, {3, "z"}, {5, "a"}});
  orders.erase({{2, ""}, {4, ""}, {9, ""}});

  auto const window = scan(orders).since(10);
  CHECK(spell(window.rows()) == "1b 3z 5a");
  CHECK(spell(window.changes()) == "<1a >1b +4a <3a >3z <5z >5a -2a -4a");
  CHECK(spell(window.net()) == "+1b +3z +5a -2a -4a");

  CHECK(spell(window.where(is_open).rows()) == "1b 5a");
  CHECK(spell(window.where(is_open).changes()) == "<1a >1b +4a -3a +5a -2a -4a");
  CHECK(spell(window.where(is_open).net()) == "+1b -3z +5a -2a -4a");
  CHECK(window.changes().begin()->time == from_epoch_millis(10));
}

TEST_CASE("where keys are not enforced, rows are a multiset") {
  test_clock const clock;
  order_log log({.clock = clock, .allows_removals = true});
  log.append({{1, "old"}, {1, "dup"}, {2, "a"}, {3, "a"}});
  clock.set(10);
  log.commit({removed(2, "a"), removed(3, "a"), added(3, "a"), added(2, "b")});
  log.append({{4, "a"}, {4, "b"}, {4, "b"}});
  log.commit({removed(4, "b"), removed(4, "b"), removed(1, "dup"), removed(3, "a")});

  auto const window = scan(log).since(10);
  CHECK(spell(window.rows()) == "2b 4a");
  CHECK(spell(window.changes()) == "-2a +2b +4a +4b +4b -4b -4b -1dup -3a");
  CHECK(spell_sorted(window.net()) == "+2b +4a -1dup -2a -3a");

  auto const keyed = window.key(&order::id);
  CHECK(spell(keyed.rows()) == "2b 4a");
  CHECK(spell(keyed.changes()) == "<2a >2b +4a +4b +4b -4b -4b -1dup -3a");
  CHECK(spell_sorted(keyed.net()) == "+1old +2b +4a -3a");
}

TEST_CASE("across shards, the later commit holds a key's value") {
  test_clock const clock;
  order_log log({.buckets = 2, .clock = clock});
  log.append({{1, "early"}}, 1);
  clock.set(5);
  log.append({{1, "late"}}, 0);
  CHECK(spell(scan(log).since(0).key(&order::id).rows()) == "1late");
  CHECK(scan(log).since(0).key(&order::id).splits(reading::rows).size() == 1);
}

TEST_CASE("a long key log folds to its last values") {
  memory::table orders(&order::id, {.buckets = 2});
  for (int round = 0; round < 600; ++round) orders.upsert({{round % 3, std::to_string(round)}, {7, "x"}});
  CHECK(spell_sorted(scan(orders).since(0).rows()) == "0597 1598 2599 7x");
}

/// Applies one commit to the rows that the window has added so far, and to its balance of rows.
void replay(std::vector<change<order>> const& commit, std::vector<order>& fresh,
            std::map<order, int>& balance) {
  std::map<order, int> own;
  for (auto const& next : commit) own[next.row] += is_addition(next.kind) ? 1 : -1;
  for (auto const& [row, count] : own) {
    balance[row] += count;
    for (int i = 0; i < count; ++i) fresh.push_back(row);
    for (int i = 0; i > count; --i) {
      if (auto const found = std::ranges::find(fresh, row); found != fresh.end()) fresh.erase(found);
    }
  }
}

TEST_CASE("windows over removals agree with a replay") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    dice roll(seed);
    test_clock const clock;
    order_log log({.clock = clock, .index_interval = 3, .part_rows = 2, .allows_removals = true});
    int const start = roll.below(6);
    int const end = start + 1 + roll.below(6);
    std::vector<order> live;
    std::vector<order> fresh;
    std::map<order, int> balance;
    for (int time = 0; time < 12; time += roll.below(2)) {
      auto const commit = roll.changes_to(live);
      clock.set(time);
      log.commit(commit);
      if (start <= time && time < end) replay(commit, fresh, balance);
    }
    std::vector<change<order>> net;
    for (auto const& [row, count] : balance) {
      net.insert(net.end(), static_cast<std::size_t>(std::abs(count)),
                 (count > 0 ? added : removed)(row.id, row.status));
    }
    auto const window = scan(log).between(start, end);
    CHECK(spell_sorted(window.rows()) == spell_sorted(fresh));
    CHECK(spell_sorted(window.net()) == spell_sorted(net));
    CHECK(spell_sorted(scan(log).rows()) == spell_sorted(live));

    std::set<int> keys;
    for (order const& row : fresh) keys.insert(row.id);
    for (order const& row : window.key(&order::id).rows())
      CHECK((keys.erase(row.id) == 1 && std::ranges::count(fresh, row) > 0));
    CHECK(keys.empty());
  }
}

}  // namespace
