// Times the row views beside the loops that a programmer would write instead. Prints JSON.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <queue>
#include <random>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <vector>

#include "tailrace/views/latest_by.hpp"
#include "tailrace/views/sort_merge.hpp"
#include "tailrace/views/within.hpp"

namespace {

/// Each contender gives a digest of its output. They take turns, so that noise falls on both.
void race(std::string_view name, int rounds, auto ours, auto theirs) {
  std::array<double, 2> best{1e9, 1e9};
  auto const timed = [&](std::size_t side, auto work) {
    auto const start = std::chrono::steady_clock::now();
    std::uint64_t const volatile digest = work();
    best[side] =
        std::min(best[side], std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return digest;
  };
  for (int round = 0; round < rounds; ++round) {
    if (timed(0, ours) != timed(1, theirs))
      throw std::logic_error(fmt::format("{}: the results differ", name));
  }
  fmt::print("\"{}\": [{}, {}],", name, best[0], best[1]);
}

std::uint64_t digest_of(std::int64_t key) { return static_cast<std::uint64_t>(key); }
std::uint64_t digest_of(std::string const& key) { return static_cast<unsigned char>(key[5]); }

template <class Key>
std::uint64_t merge_by_heap(std::vector<std::vector<Key>> const& runs) {
  struct head {
    std::conditional_t<std::is_integral_v<Key>, Key, std::string_view> key;
    std::uint32_t run;
    std::uint32_t at;
    bool operator<(head const& other) const { return std::tie(other.key, other.run) < std::tie(key, run); }
  };
  std::priority_queue<head> heads;
  for (std::uint32_t run = 0; run < runs.size(); ++run) heads.push({runs[run][0], run, 0});
  std::uint64_t digest = 0;
  while (!heads.empty()) {
    head const top = heads.top();
    heads.pop();
    auto const& run = runs[top.run];
    digest = digest * 31 + digest_of(run[top.at]);
    if (top.at + 1 < run.size()) heads.push({run[top.at + 1], top.run, top.at + 1});
  }
  return digest;
}

void race_merges(std::string_view name, std::size_t run_count, std::size_t rows, auto make_key) {
  std::vector<std::vector<decltype(make_key())>> runs(run_count);
  for (auto& run : runs) {
    std::generate_n(std::back_inserter(run), rows / run_count, make_key);
    std::ranges::sort(run);
  }
  auto const merge = [&] {
    std::uint64_t digest = 0;
    for (auto const& key : tailrace::views::sort_merge(runs)) digest = digest * 31 + digest_of(key);
    return digest;
  };
  race(name, 3, merge, [&] { return merge_by_heap(runs); });
}

struct order {
  std::int64_t id;
  std::uint64_t amount;
};

void race_windows(std::mt19937_64& random) {
  std::vector<tailrace::change<order>> log(10'000'000);
  for (std::size_t i = 0; i < log.size(); ++i) {
    log[i] = {.row = {static_cast<std::int64_t>(random() % 1'000'000), random()},
              .time = tailrace::from_epoch_millis(static_cast<std::int64_t>(i))};
  }
  tailrace::window const span(1'000'000, 9'000'000);
  auto const find = [&](tailrace::timestamp time) {
    return std::ranges::lower_bound(log, time, {}, &tailrace::change<order>::time);
  };
  auto const total = [](auto&& range, auto amount) {
    std::uint64_t sum = 0;
    for (auto const& next : range) sum += amount(next);
    return sum;
  };
  auto const by_hand = [&] {
    std::uint64_t sum = 0;
    for (auto at = find(span.start()), end = find(span.end().value()); at != end; ++at) sum += at->row.amount;
    return sum;
  };
  race(
      "window", 30,
      [&] {
        return total(log | tailrace::views::within(span), [](auto const& next) { return next.row.amount; });
      },
      by_hand);

  auto const fold = [&] {
    return total(log | tailrace::views::within(span) | tailrace::views::latest_by(&order::id),
                 [](order const& next) { return next.amount; });
  };
  auto const fold_by_hand = [&] {
    std::unordered_set<std::int64_t> seen;
    std::uint64_t sum = 0;
    for (auto at = find(span.end().value()), first = find(span.start()); at != first;) {
      if (seen.insert((--at)->row.id).second) sum += at->row.amount;
    }
    return sum;
  };
  race("fold", 3, fold, fold_by_hand);
}

}  // namespace

int main() {
  std::mt19937_64 random(1);
  auto const integer = [&] { return static_cast<std::int64_t>(random()); };
  fmt::print("{{");
  race_merges("merge 16", 16, 8'000'000, integer);
  race_merges("merge 256", 256, 8'000'000, integer);
  race_merges("merge text", 16, 2'000'000, [&] { return fmt::format("{:016x}", random()); });
  race_merges("merge prefixed text", 16, 2'000'000,
              [&] { return fmt::format("customer-{:016x}", random()); });
  race_windows(random);
  fmt::print("\"done\": []}}\n");
}
