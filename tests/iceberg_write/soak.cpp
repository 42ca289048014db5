// soak_iceberg [SECONDS [SEED]]: writers, compaction, expiry, windows and two copies of a sync at once,
// checked against a model. The seed fixes the operations, though not how the threads interleave.

// The precompiled headers of the tests refer to doctest.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <atomic>
#include <future>
#include <thread>

#include "iceberg_write/orders.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/iceberg/expire.hpp"
#include "tailrace/iceberg/sync.hpp"

static_assert(tailrace::sync_target<tailrace::iceberg::sync_target, tailrace::columnar::result>);

namespace {

using namespace orders;
using namespace std::chrono_literals;

constexpr std::int64_t ids_per_writer = 60;

void expect_equal(rows const& actual, rows const& expected, std::string_view what) {
  if (actual != expected)
    throw std::logic_error(fmt::format("{}:\n  found {}\n  wanted {}", what, spell(actual), spell(expected)));
}

/// One pair of tables, until a deadline.
class soak_round {
 public:
  soak_round(unsigned seed, std::chrono::steady_clock::time_point end) : seed_(seed), end_(end) {
    tailrace::options const properties{{"format-version", seed % 2 == 0 ? "2" : "3"},
                                       {"write.parquet.row-group-limit", "8"}};
    make_table(source_, properties,
               seed % 3 == 0 ? std::vector<std::string>{"truncate(30, id)"} : std::vector<std::string>{});
    make_table(copy_, properties);
  }

  /// The number of writes.
  std::int64_t run() {
    std::vector<std::future<void>> jobs;
    std::vector<random_writer> writers;
    for (unsigned i = 0; i < 3; ++i)
      writers.emplace_back((seed_ * 3) + i, i * ids_per_writer, ids_per_writer);
    for (auto& writer : writers)
      jobs.push_back(repeat(source_, 5ms, [&](auto const& table) { write(table, writer); }));
    for (int i = 0; i < 2; ++i)
      jobs.push_back(repeat(source_, 20ms, [&](auto const& table) { follow(table); }));
    jobs.push_back(repeat(source_, 50ms, [&](auto const& table) { check_window(table); }));
    jobs.push_back(repeat(source_, 200ms, [&](auto const& table) { upkeep(table, oldest_need()); }));
    jobs.push_back(repeat(copy_, 300ms, [&](auto const& table) { upkeep(table, tailrace::now()); }));
    for (auto& job : jobs) job.get();

    rows expected;
    for (auto const& writer : writers)
      expected.insert(expected.end(), writer.model().begin(), writer.model().end());
    expect_equal(rows_of(iceberg::open(source_)), sorted(expected), "the source");
    follow(iceberg::open(source_));
    expect_equal(rows_of(iceberg::open(copy_)), sorted(expected), "the copy");
    return writes_;
  }

 private:
  template <class Step>
  std::future<void> repeat(std::string const& path, std::chrono::milliseconds pause, Step step) {
    return std::async(std::launch::async, [=, this, &began = began_.at(jobs_++)] {
      auto const table = iceberg::open(path);
      while (std::chrono::steady_clock::now() < end_) {
        try {
          auto const now = tailrace::now();
          step(table);
          began = now;
        } catch (tailrace::conflict_error const&) {  // It changed nothing, as the model will show.
        }
        std::this_thread::sleep_for(pause);
      }
    });
  }

  void write(iceberg::table const& table, random_writer& writer) {
    auto const done = writer.step(table, {.mode = static_cast<tailrace::write_mode>(writer.below(2))});
    if (done.actual != done.expected) throw std::logic_error("a summary differs from the model's counts");
    ++writes_;
  }

  void follow(iceberg::table const& table) {
    auto const mode = static_cast<tailrace::write_mode>(seed_ / 2 % 2);
    tailrace::sync(table, iceberg::open_sync_target(copy_, table.schema(), {}, {.mode = mode}),
                   {.available_now = true});
  }

  /// The state at one snapshot, with the net changes since, is the state at the head.
  void check_window(iceberg::table const& table) {
    auto const history = table.history();
    if (history.size() < 2) return;
    auto const from = history[history.size() - std::min<std::size_t>(history.size(), 6)].snapshot.id;
    auto const state_at = [&](tailrace::offset at) {
      return collect(table.query().rows(table, {{{.shard = table.ref(), .to = at, .state = true}}}));
    };
    auto const window = tailrace::scan(table).after(from).through(history.back().snapshot.id);
    auto before = state_at(from);
    auto after = state_at(history.back().snapshot.id);
    for (auto const& batch : window.net()) {
      auto const kinds = std::static_pointer_cast<arrow::StringArray>(batch->GetColumnByName("_change_type"));
      for (std::int64_t i = 0; order const& row : columnar::to_structs<order>(*batch)) {
        (kinds->GetView(i++) == "delete" ? after : before).push_back(row);
      }
    }
    expect_equal(sorted(before), sorted(after), "a window");
  }

  static void upkeep(iceberg::table const& table, tailrace::timestamp needed) {
    iceberg::expire_snapshots(table, {.older_than = needed, .retain_last = 8});
    iceberg::compact(table);
  }

  /// Expiry on the source must leave what was current when any job began its last finished step, since a
  /// reader of that is entitled to its files. The sync's target needs no such care.
  tailrace::timestamp oldest_need() const {
    auto oldest = tailrace::now();
    for (auto const& each : began_) oldest = std::min(oldest, each.load());
    return oldest;
  }

  unsigned seed_;
  std::chrono::steady_clock::time_point end_;
  support::temp_folder folder_;
  std::string source_ = folder_ / "source";
  std::string copy_ = folder_ / "copy";
  std::atomic<std::int64_t> writes_ = 0;
  std::array<std::atomic<tailrace::timestamp>, 8> began_{};
  std::size_t jobs_ = 0;
};

}  // namespace

int main(int count, char** arguments) {
  auto const seconds = std::chrono::seconds(count > 1 ? std::stoi(arguments[1]) : 6);
  unsigned seed = count > 2 ? std::stoi(arguments[2]) : 0;
  auto const end = std::chrono::steady_clock::now() + seconds;
  try {
    std::int64_t writes = 0;
    for (; std::chrono::steady_clock::now() < end; ++seed) {
      writes +=
          soak_round(seed, std::min(end, std::chrono::steady_clock::now() + std::clamp(seconds / 4, 2s, 20s)))
              .run();
    }
    fmt::print("{} writes agree with the model\n", writes);
    return writes > 0 ? 0 : 1;
  } catch (std::exception const& failure) {
    fmt::print(stderr, "seed {}: {}\n", seed, failure.what());
    return 1;
  }
}
