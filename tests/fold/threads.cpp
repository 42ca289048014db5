#include <doctest/doctest.h>

#include "tailrace/columnar/pipeline.hpp"

namespace {

using namespace tailrace::columnar;
using numbers = pipeline<int>;

/// Gives the numbers from `first` up to `end`, by halves.
numbers::job count_up(int first, int end) {
  return [=] {
    numbers::step done{first, 1};
    int const middle = (first + 1 + end) / 2;
    if (first + 1 < middle) done.then.push_back(count_up(first + 1, middle));
    if (middle < end) done.then.push_back(count_up(middle, end));
    return done;
  };
}

TEST_CASE("nested loops visit each index once") {
  std::vector<std::atomic<int>> visits(100 * 100);
  parallel_io(100, [&](std::size_t i) { parallel_io(100, [&](std::size_t j) { ++visits[(100 * i) + j]; }); });
  CHECK(std::ranges::all_of(visits, [](auto const& count) { return count == 1; }));
}

TEST_CASE("a loop rethrows the exception of its lowest index") {
  auto const body = [](std::size_t i) {
    if (i >= 40) throw std::runtime_error(std::to_string(i));
  };
  for (int run = 0; run < 50; ++run) CHECK_THROWS_WITH(parallel_for(100, body, 4), "40");
}

TEST_CASE("a pipeline keeps order, however small its look-ahead, and nests") {
  parallel_io(40, [](std::size_t look_ahead) {
    numbers jobs({}, static_cast<std::int64_t>(look_ahead));
    jobs.push(count_up(0, 500));
    jobs.push(count_up(500, 501));
    int expected = 0;
    while (jobs.next() == expected) ++expected;
    CHECK(expected == 501);
  });
}

TEST_CASE("a pipeline runs only so far ahead, and drops the rest when destroyed") {
  std::atomic<int> begun = 0;
  {
    numbers jobs({}, 10);
    for (int i = 0; i < 1000; ++i) jobs.push([&] { return numbers::step{begun++, 1}; });
    CHECK(begun == 0);
    jobs.next();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  CHECK(begun <= 14 + std::max<int>(16, thread_count()));
}

TEST_CASE("a job's failure comes in its turn, and stays") {
  numbers jobs;
  jobs.push(count_up(0, 50));
  jobs.push([]() -> numbers::step { throw tailrace::io_error("broken"); });
  jobs.push(count_up(50, 60));
  for (int i = 0; i < 50; ++i) CHECK(jobs.next() == i);
  CHECK_THROWS_AS(jobs.next(), tailrace::io_error);
  CHECK_THROWS_AS(jobs.next(), tailrace::io_error);
}

TEST_CASE("a lone job runs on the caller's thread") {
  pipeline<std::thread::id> jobs;
  jobs.push([] { return pipeline<std::thread::id>::step{std::this_thread::get_id()}; });
  CHECK(jobs.next() == std::this_thread::get_id());
}

TEST_CASE("jobs that expect to wait begin together, as far as the look-ahead has room") {
  auto const most_at_once = [](std::int64_t bytes, int enough, std::chrono::milliseconds patience) {
    std::mutex mutex;
    std::condition_variable changed;
    int waiting = 0;
    int most = 0;
    auto const deadline = std::chrono::steady_clock::now() + patience;
    numbers jobs;
    for (int i = 0; i < 40; ++i) {
      jobs.push([&] {
        expect_wait(bytes);
        std::unique_lock lock(mutex);
        most = std::max(most, ++waiting);
        changed.notify_all();
        changed.wait_until(lock, deadline, [&] { return most >= enough; });
        --waiting;
        return numbers::step{0};
      });
    }
    while (jobs.next()) {
    }
    return most;
  };
  CHECK(most_at_once(1000, 40, std::chrono::minutes(1)) == 40);
  CHECK(most_at_once(16 << 20, 40, std::chrono::milliseconds(50)) <= 3 + thread_count());
}

TEST_CASE("jobs that wait get more threads than there are cores") {
  std::atomic<std::size_t> waiting = 0;
  std::atomic<bool> many = false;
  numbers jobs;
  for (int i = 0; i < 1000; ++i) {
    jobs.push([&] {
      if (++waiting >= 8) many = true;
      if (!many) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      --waiting;
      return numbers::step{0};
    });
  }
  while (jobs.next()) {
  }
  CHECK(many);
}

}  // namespace
