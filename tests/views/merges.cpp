#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <limits>
#include <map>

#include "support/orders.hpp"
#include "tailrace/views/merge_changelog.hpp"
#include "tailrace/views/sort_merge.hpp"

namespace {

using namespace support;
using namespace tailrace;

constexpr bool merges_as_a_constant() {
  std::vector<std::vector<int>> const runs{{1, 4}, {}, {-2, 3}};
  return std::ranges::equal(views::sort_merge(runs), std::vector{-2, 1, 3, 4});
}
static_assert(merges_as_a_constant());

/// Each element is a key and a serial number, so that a merge that is not stable shows.
template <class MakeKey, class Less>
void check_against_stable_sort(MakeKey make_key, Less less) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    dice roll(seed);
    using element = std::pair<decltype(make_key(roll)), int>;
    std::vector<std::vector<element>> runs(static_cast<std::size_t>(roll.below(12)));
    std::vector<element> expected;
    for (auto& run : runs) {
      for (int left = roll.below(8); left > 0; --left)
        run.emplace_back(make_key(roll), roll.below(1'000'000));
      std::ranges::stable_sort(run, less, &element::first);
      expected.insert(expected.end(), run.begin(), run.end());
    }
    std::ranges::stable_sort(expected, less, &element::first);
    CHECK(std::ranges::equal(runs | views::sort_merge(less, &element::first), expected));
  }
}

TEST_CASE("sort_merge is a stable sort of its runs") {
  auto const extremes = [](dice& roll) {
    using limits = std::numeric_limits<std::int64_t>;
    return std::array<std::int64_t, 5>{limits::min(), -1, 0, 1,
                                       limits::max()}[static_cast<std::size_t>(roll.below(5))];
  };
  auto const text = [](dice& roll) {
    return std::string(static_cast<std::size_t>(roll.below(3)) * 4, '\xff') +
           std::string(static_cast<std::size_t>(roll.below(3)), "\0ab"[roll.below(3)]);
  };
  check_against_stable_sort(extremes, std::ranges::less{});
  check_against_stable_sort(extremes, std::ranges::greater{});
  check_against_stable_sort([&](dice& roll) { return static_cast<std::uint64_t>(extremes(roll)); },
                            std::less<>{});
  check_against_stable_sort(text, std::ranges::less{});
  check_against_stable_sort(
      [](dice& roll) {
        return std::pair(roll.below(2) == 0 ? std::nullopt : std::optional(roll.below(2)), roll.row());
      },
      std::ranges::less{});
}

TEST_CASE("sort_merge takes temporary and single-pass runs") {
  struct countdown {
    int left;
    std::optional<int> next() { return left == 0 ? std::nullopt : std::optional(left--); }
  };
  auto const runs =
      std::views::iota(1, 4) | std::views::transform([](int size) { return pull_view(countdown{size}); });
  CHECK((views::sort_merge(runs, std::ranges::greater{}) | ::ranges::views::transform(std::negate{}) |
         ::ranges::to<std::vector>()) == std::vector{-3, -2, -2, -1, -1, -1});
}

TEST_CASE("a changelog's new keys follow those of the snapshot") {
  std::vector<order> const snapshot{{1, "a"}, {2, "b"}};
  CHECK(spell(snapshot | views::merge_changelog(std::vector{added(4, "d"), added(3, "c")}, &order::id)) ==
        "1a 2b 3c 4d");
}

TEST_CASE("keys that the order cannot tell apart are one key in a merge") {
  using row = std::pair<double, int>;
  std::vector<row> const snapshot{{0.0, 1}, {1.0, 2}};
  std::vector<change<row>> log{
      {change_kind::insert, {-0.0, 3}}, {change_kind::insert, {0.0, 4}}, {change_kind::insert, {2.0, 5}}};
  auto const merged = [&] {
    std::vector<int> values;
    for (row const& each : views::merge_changelog(snapshot, log, &row::first)) values.push_back(each.second);
    return values;
  };
  CHECK(merged() == std::vector{4, 2, 5});
  log.push_back({change_kind::remove, {-0.0, 0}});
  CHECK(merged() == std::vector{2, 5});
}

TEST_CASE("merge_changelog agrees with a map") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    dice roll(seed);
    std::map<int, order> model;
    for (order const& row : roll.rows(8)) model[row.id] = row;
    auto const snapshot = model | std::views::values;
    std::vector<order> const stored(snapshot.begin(), snapshot.end());
    std::vector<change<order>> log;
    for (order const& row : roll.rows(10)) {
      log.push_back({static_cast<change_kind>(roll.below(4)), row});
      if (is_addition(log.back().kind)) model[row.id] = row;
      if (log.back().kind == change_kind::remove) model.erase(row.id);
    }
    CHECK(spell(views::merge_changelog(stored, log, &order::id)) == spell(model | std::views::values));
  }
}

}  // namespace
