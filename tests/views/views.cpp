#include <range/v3/range/conversion.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/transform.hpp>

#include <cmath>
#include <forward_list>
#include <list>
#include <map>

#include "support/orders.hpp"
#include "tailrace/views/latest_by.hpp"
#include "tailrace/views/within.hpp"

namespace {

using namespace support;
using namespace tailrace;
using changes = std::vector<change<order>>;

change<order> at(std::int64_t millis, change<order> next) {
  next.time = from_epoch_millis(millis);
  return next;
}

changes sample() {
  return {at(0, added(1, "a")),  at(10, added(2, "b")),   at(10, added(3, "c")),
          at(15, added(2, "d")), at(19, removed(3, "c")), at(20, added(4, "e"))};
}

/// A single-pass range that counts what is taken from it.
struct counting_reader {
  changes log;
  std::size_t* taken;

  std::optional<change<order>> next() {
    if (*taken == log.size()) return std::nullopt;
    return log[(*taken)++];
  }
};

template <class View>
constexpr bool is_view_to_both =
    std::ranges::view<View> && ::ranges::view_<View> && ::ranges::input_range<View>;

using windowed = decltype(std::declval<changes&>() | views::within(window(0, 1)));
static_assert(is_view_to_both<windowed> && std::ranges::contiguous_range<windowed> &&
              std::ranges::sized_range<windowed>);
static_assert(is_view_to_both<decltype(std::declval<windowed>() | views::latest_by(&order::id))>);
static_assert(is_view_to_both<pull_view<counting_reader>> &&
              !std::ranges::forward_range<pull_view<counting_reader>>);

constexpr int total_of_latest() {
  struct tick {
    int id;
    int price;
  };
  using enum change_kind;
  std::vector<change<tick>> const log{
      {insert, {1, 1}, from_epoch_millis(1)},      {insert, {2, 20}, from_epoch_millis(2)},
      {insert, {3, 300}, from_epoch_millis(3)},    {update_after, {2, 4000}, from_epoch_millis(4)},
      {insert, {4, 50000}, from_epoch_millis(4)},  {remove, {3, 300}, from_epoch_millis(5)},
      {update_after, {2, 7}, from_epoch_millis(6)}};
  int total = 0;
  for (tick const& next : log | views::within(window(2, 6)) | views::latest_by(&tick::id))
    total += next.price;
  return total;
}
static_assert(total_of_latest() == 54000);

TEST_CASE("a window is start inclusive and end exclusive on every kind of range") {
  changes const log = sample();
  std::forward_list<change<order>> const linked(log.begin(), log.end());
  auto const tens = views::within(window(10, 20));
  CHECK(spell(log | tens) == "+2b +3c +2d -3c");
  CHECK(spell(linked | tens) == "+2b +3c +2d -3c");
  CHECK(spell(sample() | tens) == "+2b +3c +2d -3c");
  CHECK(spell(log | views::within(window::since(20))) == "+4e");
  CHECK(spell(log | views::within(window(11, 12))).empty());
  CHECK(spell(changes{} | tens | views::latest_by(&order::id)).empty());
  CHECK(spell(changes{} | views::net_by(&order::id)).empty());
}

TEST_CASE("a window searches a random-access range, and stops early on any other") {
  int looks = 0;
  auto const counted = [&looks](std::int64_t millis) { return ++looks, millis; };
  CHECK((std::views::iota(std::int64_t{0}, std::int64_t{1} << 30) | views::within(window(5, 9), counted))
            .size() == 4);
  CHECK(looks < 70);

  std::size_t taken = 0;
  auto lazy = pull_view(counting_reader{sample(), &taken}) | views::within(window(0, 15)) |
              views::latest_by(&order::id);
  CHECK(taken == 0);
  CHECK(spell(lazy) == "1a 2b 3c");
  CHECK(taken == 4);
}

TEST_CASE("taking n values of a single-pass view fetches no more") {
  std::size_t taken = 0;
  CHECK(spell(pull_view(counting_reader{sample(), &taken}) | std::views::take(2)) == "+1a +2b");
  CHECK(taken == 2);
}

TEST_CASE("views pipe with range-v3 and std::ranges, in either order") {
  changes const log = sample();
  auto const fold = views::within(window(0, 20)) | views::latest_by(&order::id);
  auto const not_first = [](change<order> const& next) { return next.row.id != 1; };
  CHECK((log | fold | ::ranges::views::transform(&order::id) | ::ranges::to<std::vector>()) ==
        std::vector{1, 2});
  CHECK(spell(log | fold | std::views::drop(1)) == "2d");
  CHECK(spell(log | ::ranges::views::filter(not_first) | fold) == "2d");
  CHECK(spell(log | std::views::filter(not_first) | fold) == "2d");
  CHECK((log | std::views::filter(not_first) | fold | ::ranges::views::transform(&order::status) |
         ::ranges::to<std::vector>()) == std::vector<std::string>{"d"});
}

TEST_CASE("keys may be composite, text, nullable or NaN") {
  struct region_key {
    std::string region;
    std::optional<double> level;
  };
  struct reading_row {
    region_key key;
    int value;
  };
  std::vector<reading_row> const log{{{"north", {}}, 1},  {{"north", NAN}, 2}, {{"north", 0.0}, 3},
                                     {{"south", {}}, 4},  {{"north", {}}, 5},  {{"north", -NAN}, 6},
                                     {{"north", -0.0}, 7}};
  auto const values = [&](auto key) {
    return log | views::latest_by(key) | ::ranges::views::transform(&reading_row::value) |
           ::ranges::to<std::vector>();
  };
  CHECK(values(&reading_row::key) == std::vector{3, 4, 5, 6, 7});
  CHECK(values([](auto const& row) { return std::tie(row.key.region, row.key.level); }) ==
        std::vector{3, 4, 5, 6, 7});
  CHECK(values([](auto const& row) { return std::string_view(row.key.region); }) == std::vector{4, 7});
  CHECK(values([](auto const& row) { return row.key.level; }) == std::vector{3, 5, 6, 7});
}

TEST_CASE("a struct whose members cannot be bound is compared by its own ==") {
  struct with_array {
    int cells[2];  // NOLINT(modernize-avoid-c-arrays)
    bool operator==(with_array const&) const = default;
  };
  struct derived : order {
    int extra;
    bool operator==(derived const&) const = default;
  };
  static_assert(!detail::plain_struct<with_array> && !detail::plain_struct<derived> &&
                detail::plain_struct<order>);
  CHECK((std::vector<with_array>{{{1, 2}}, {{1, 3}}, {{1, 2}}} | views::latest_by(std::identity{})).size() ==
        2);
}

TEST_CASE("folds agree with a map, newest first and in one pass") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    dice roll(seed);
    changes log;
    std::map<int, change<order>> last;
    for (int left = roll.below(40); left > 0; --left) {
      log.push_back({static_cast<change_kind>(roll.below(4)), roll.row()});
      if (log.back().kind != change_kind::update_before) last[log.back().row.id] = log.back();
    }
    std::vector<order> rows;
    changes net;
    for (auto const& [id, next] : last) {
      if (is_addition(next.kind)) rows.push_back(next.row);
      net.push_back(is_addition(next.kind) ? added(id, next.row.status) : removed(id, next.row.status));
    }
    std::size_t taken = 0;
    CHECK(spell_sorted(log | views::latest_by(&order::id)) == spell_sorted(rows));
    CHECK(spell_sorted(log | views::net_by(&order::id)) == spell_sorted(net));
    CHECK(spell(pull_view(counting_reader{log, &taken}) | views::net_by(&order::id)) ==
          spell(log | views::net_by(&order::id)));
  }
}

}  // namespace
