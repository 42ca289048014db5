#include "tailrace/time/window.hpp"

#include "support/orders.hpp"
#include "tailrace/time/backoff.hpp"
#include "tailrace/time/named_zone.hpp"

namespace {

using namespace std::chrono;
using namespace std::chrono_literals;
using namespace tailrace;

constexpr std::int64_t new_year = 1767225600000;

constexpr std::int64_t millis(time_bound bound, zone const& where = utc) {
  return epoch_millis(bound.resolve(where));
}

static_assert(millis("2026-01-01") == new_year);
static_assert(window("2026-01-01", 2026y / 1 / 2, utc).end() == from_epoch_millis(new_year + 86'400'000));
static_assert(window(0, 10).contains(from_epoch_millis(0)) && !window(0, 10).contains(from_epoch_millis(10)));

TEST_CASE("every spelling of one instant agrees") {
  for (char const* text : {"1767225600000", " 1767225600000\n", "2026-01-01 00:00:00", "2026-01-01",
                           "2026-01-01T00", "2026-01-01t00:00", "2026-01-01T00:00:00.000999999Z",
                           "2026-01-01T02:00:00+02:00", "2025-12-31 18:30:00-0530", "2026-01-01 01:00:00 +01",
                           "2026-01-01 00:00:00 UTC", "20260101T000000Z", "2025-12-31 24:00:00"}) {
    CAPTURE(text);
    CHECK(millis(text) == new_year);
  }
  CHECK(millis("2026-01-01T00:00:00,5") == new_year + 500);
  CHECK(millis("1969-12-31 23:59:59") == -1000);
  CHECK(millis(new_year) == new_year);
  CHECK(millis(2026y / 1 / 1) == new_year);
  CHECK(millis(sys_days{2026y / 1 / 1} + 999us) == new_year);
  CHECK(millis(local_days{2026y / 1 / 1} + 2h, zone::fixed(2h)) == new_year);
}

TEST_CASE("a daylight-saving gap moves forward, and an overlap takes the earlier instant") {
  zone const new_york = named_zone("America/New_York");
  CHECK(millis("2026-03-08 02:30:00", new_york) == 1772955000000);
  CHECK(millis("2026-11-01 01:30:00", new_york) == 1793511000000);
  CHECK(millis("2026-01-01T00:00Z", new_york) == new_year);
  // Midnight does not exist on this day.
  CHECK(millis(2026y / 9 / 6, named_zone("America/Santiago")) == millis("2026-09-06T01:00-03:00"));
  CHECK(millis("2026-01-01 05:30", named_zone("+05:30")) == new_year);
}

TEST_CASE("wall-clock times near every transition agree with the instants around it") {
  for (char const* name : {"Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Sao_Paulo"}) {
    auto const* rules = locate_zone(name);
    for (sys_seconds time = sys_days{2017y / 1 / 1}; time < sys_days{2028y / 1 / 1};
         time = rules->get_info(time).end) {
      for (auto const near : {time - 3h, time + 3h, time - 1s}) {
        CHECK(time_bound(rules->to_local(near)).resolve(rules) == near);
      }
    }
  }
}

TEST_CASE("the machine's zone follows TZ") {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  setenv("TZ", "Asia/Tokyo", 1);
  CHECK(millis("2026-01-01 09:00:00", machine_zone()) == new_year);
  setenv("TZ", "Nowhere/Land", 1);
  CHECK(millis("2026-01-01T00:00Z", machine_zone()) == new_year);
  CHECK_FAILS(millis("2026-01-01", machine_zone()), usage_error, "Nowhere/Land");
  unsetenv("TZ");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST_CASE("relative bounds share one reading of the clock") {
  auto const length = [](window const& span) { return span.end().value_or(span.start()) - span.start(); };
  CHECK(length(window("-1h", "now")) == 1h);
  CHECK(length(window("now-1d12h", "-90min")) == 34h + 30min);
  CHECK(length(window(-1500ms, "+2s")) == 3500ms);
  CHECK(length(window("-1w", "NOW")) == 168h);
  timestamp const before = now();
  timestamp const start = window::since("-5m").start() + 5min;
  CHECK((before <= start && start <= now()));
}

TEST_CASE("a bad bound is refused with its cause") {
  CHECK_FAILS(millis(" "), usage_error, "blank");
  for (char const* text :
       {"yesterday", "01/02/2026", "2026-1-1", "-5", "1h", "-1M", "-1x", "2026-01-01T", "1.5",
        "2026-01-01 00:00:00.", "2026-01-01T00:00+25:00", "-99999999999999999999d", "now now"}) {
    CAPTURE(text);
    CHECK_FAILS(millis(text), usage_error, "cannot read");
  }
  for (char const* text : {"2026-02-30", "2026-13-01", "2026-01-01 24:00:01", "2026-01-01 00:00:60"}) {
    CHECK_FAILS(millis(text), usage_error, "does not exist");
  }
  CHECK_FAILS(millis(2026y / 2 / 29), usage_error, "2026-02-29 does not exist");
  CHECK_FAILS(millis("1767225600"), usage_error, "write 1767225600000");
  CHECK_FAILS(millis("20260101"), usage_error, "write 2026-01-01 00:00:00");
  CHECK_FAILS(millis("20260101093000"), usage_error, "write 2026-01-01 09:30:00");
  CHECK(millis("99999999") == 99999999);
  CHECK_FAILS(millis("9223372036854775808"), usage_error, "out of range");
  CHECK_FAILS(millis(-1), usage_error, "out of range");
  CHECK_FAILS(window::since("2026-01-01"), usage_error, "needs a time zone");
  CHECK_FAILS(named_zone("Mars/Olympus"), usage_error, "unknown time zone");
}

TEST_CASE("a bad window is refused") {
  CHECK_FAILS(window(5, 5), usage_error, "start must be before its end");
  CHECK_FAILS(window("now", "-1h"), usage_error, "start must be before its end");
  CHECK_FAILS(window::from_bounds(std::nullopt, 5), usage_error, "no start");
  CHECK_FALSE(window::from_bounds(std::nullopt, std::nullopt).has_value());
}

TEST_CASE("a very long time is refused without being repeated") {
  CHECK_THROWS_WITH_AS(time_bound(std::string(300, '1')),
                       ("'" + std::string(40, '1') + "...' is not a time: it is over 256 bytes long").c_str(),
                       usage_error);
}

TEST_CASE("pauses between retries grow from the shortest to the longest, and stay random") {
  tailrace::detail::backoff pauses(10ms, 1s);
  for (auto const floor : {10ms, 20ms, 40ms, 80ms, 160ms, 320ms}) {
    auto const pause = pauses.next();
    CHECK((floor <= pause && pause <= 2 * floor));
  }
  std::set<microseconds> late;
  for (int i = 0; i < 100; ++i) late.insert(pauses.next());
  CHECK((late.size() > 1 && *late.begin() >= 500ms && *late.rbegin() <= 1s));
  CHECK(tailrace::detail::backoff(5s, 1s).next() == 1s);
  CHECK(tailrace::detail::backoff(-5s, milliseconds::max()).next() == 0s);
}

}  // namespace
