#include "tailrace/stream/stream.hpp"

#include <thread>

#include "support/orders.hpp"

namespace {

using namespace support;
using namespace tailrace;

/// Acknowledges every batch that is there now, and spells each, followed by a semicolon.
template <class Table>
std::string drain(Table const& table, memory_checkpoint const& store, stream_options chosen = {}) {
  chosen.available_now = true;
  std::string text;
  for (auto const& batch : stream(table, store, std::move(chosen))) {
    text += (batch.as() == reading::rows ? spell(batch.rows()) : spell(batch.changes())) + ";";
    batch.acknowledge();
  }
  return text;
}

stream_options starting(std::string mode) {
  return {.settings = {{"streaming-starting-offset", std::move(mode)}}};
}

/// 1 and 2 at time 0, which has expired; 3 at 10; 4 at 20.
order_log expired_history() {
  test_clock const clock;
  order_log log({.clock = clock, .index_interval = 4, .allows_removals = true});
  log.append({{1, "a"}, {2, "b"}});
  clock.set(10);
  log.append({{3, "c"}});
  clock.set(20);
  log.append({{4, "d"}});
  log.expire_before(from_epoch_millis(5));
  return log;
}

TEST_CASE("the four starts") {
  for (auto const& [mode, first] : {std::pair{"earliest", "3c 4d;"},
                                    {"LATEST", ""},
                                    {"Earliest-Snapshot", "1a 2b;3c 4d;"},
                                    {" latest-snapshot", "1a 2b 3c 4d;"}}) {
    auto log = expired_history();
    memory_checkpoint const store;
    CHECK(drain(log, store, starting(mode)) == std::string(first));
    log.append({{5, "e"}});
    CHECK(drain(log, store, starting(mode)) == "5e;");

    order_log empty;
    memory_checkpoint const fresh;
    CHECK(drain(empty, fresh, starting(mode)).empty());
    empty.append({{1, "a"}});
    CHECK(drain(empty, fresh, starting(mode)) == "1a;");
  }
  CHECK(drain(expired_history(), {}) == "3c 4d;");
  CHECK_FAILS(drain(order_log(), {}, starting("newest")), usage_error,
              "earliest, latest, earliest-snapshot, latest-snapshot");
}

TEST_CASE("scan.startup.mode names the same starts") {
  auto const log = expired_history();
  CHECK(drain(log, {}, {.settings = {{"scan.startup.mode", "full"}}}) == "1a 2b 3c 4d;");
  stream_options both = starting("latest-snapshot");
  both.settings["scan.startup.mode"] = "FULL";
  CHECK(drain(log, {}, both) == "1a 2b 3c 4d;");
  both.settings["scan.startup.mode"] = "latest";
  CHECK_FAILS(drain(log, {}, both), usage_error, "different starts");
}

TEST_CASE("a checkpoint wins over a timestamp, which wins over a starting offset") {
  auto log = expired_history();
  std::string warnings;
  stream_options chosen = starting("latest-snapshot");
  chosen.warn = [&](std::string_view message) { warnings += message; };
  chosen.settings["stream-from-timestamp"] = "20";
  chosen.settings["scan.incremental.start.timestamp"] = "ignored";
  memory_checkpoint const store;
  CHECK(drain(log, store, chosen) == "4d;");
  CHECK(warnings == "stream-from-timestamp is set, so streaming-starting-offset is ignored");

  log.append({{5, "e"}});
  CHECK(drain(log, store,
              {.settings = {{"stream-from-timestamp", "now"}, {"streaming-starting-offset", "?"}}}) == "5e;");
}

TEST_CASE("a timestamp in the future holds back what comes before it, across restarts") {
  test_clock const clock;
  order_log log({.clock = clock, .allows_removals = true});
  memory_checkpoint const store;
  CHECK(drain(log, store, {.start = offsets::at_time{from_epoch_millis(50)}}).empty());
  log.append({{1, "a"}});
  log.commit({removed(1, "a")});
  CHECK(drain(log, store).empty());
  clock.set(50);
  log.append({{2, "b"}});
  CHECK(drain(log, store) == "2b;");
}

TEST_CASE("latest is saved when the stream is made") {
  order_log log;
  memory_checkpoint const store;
  log.append({{1, "a"}});
  stream(log, store, starting("latest"));
  log.append({{2, "b"}});
  CHECK(drain(log, store, starting("latest")) == "2b;");
}

TEST_CASE("a batch that is not acknowledged comes again, unchanged") {
  order_log log;
  memory_checkpoint const store;
  log.append({{1, "a"}});
  CHECK(stream(log, store).poll().value().id() == 0);
  log.append({{2, "b"}});
  CHECK_FAILS(stream(log, store, {.as = reading::changes}), checkpoint_error, "delivered as rows");

  auto const again = stream(log, store);
  auto const first = again.poll().value();
  CHECK(first.id() == 0);
  CHECK(spell(first.rows()) == "1a");
  first.acknowledge();
  CHECK(again.poll().value().id() == 1);
  first.acknowledge();
  CHECK(drain(log, store) == "2b;");
}

TEST_CASE("rows stop at an overwrite or a delete, after what came before") {
  order_log log({.allows_removals = true});
  log.append({{1, "a"}, {2, "b"}});
  log.commit({removed(1, "a"), added(1, "c")});
  log.append({{3, "d"}});
  log.commit({removed(2, "b")});
  log.append({{4, "e"}});

  memory_checkpoint const store;
  auto const rows = stream(log, store);
  CHECK(spell(rows.poll().value().rows()) == "1a 2b");
  rows.poll().value().acknowledge();
  CHECK_FAILS(rows.poll(), history_error,
              "stream changes instead, or set streaming-skip-overwrite-snapshots=true");
  CHECK_FAILS(drain(log, store, {.skip_overwrites = true}), history_error, "streaming-skip-delete-snapshots");
  CHECK(drain(log, store, {.settings = {{"streaming-skip-delete-snapshots", "true"}}}) == "4e;");
  CHECK(drain(log, {}, {.skip_overwrites = true, .skip_deletes = true}) == "1a 2b 3d 4e;");
  CHECK(drain(log, {}, {.as = reading::changes}) == "+1a +2b -1a +1c +3d -2b +4e;");
  CHECK(drain(log, {}, starting("latest-snapshot")) == "1c 3d 4e;");
}

TEST_CASE("a key table streams changes, and refuses rows") {
  memory::table orders(&order::id, {.part_rows = 1});
  orders.upsert({{1, "a"}});
  orders.upsert({{1, "b"}, {2, "c"}});
  CHECK(drain(orders, {}) == "+1a <1a >1b +2c;");
  CHECK(drain(orders, {}, {.max_files = 2}) == "+1a;<1a >1b +2c;");
  CHECK_FAILS(drain(orders, {}, {.as = reading::rows}), usage_error, "has a primary key");
}

TEST_CASE("caps cut appends and bootstraps between parts") {
  order_log log({.part_rows = 2});
  log.append({{1, ""}, {2, ""}, {3, ""}, {4, ""}, {5, ""}});
  log.append({{6, ""}});
  CHECK(drain(log, {}, {.max_files = 2}) == "1 2 3 4;5 6;");
  CHECK(drain(log, {}, {.settings = {{"streaming-max-files-per-micro-batch", "1"}}}) == "1 2;3 4;5;6;");
  CHECK(drain(log, {}, {.settings = {{"streaming-max-rows-per-micro-batch", "3"}}}) == "1 2 3 4;5 6;");
  CHECK(drain(log, {}, {.start = offsets::full{}, .max_files = 2}) == "1 2 3 4;5 6;");
  CHECK_FAILS(drain(log, {}, {.max_rows = 0}), usage_error, "at least 1");

  memory_checkpoint const store;
  stream(log, store, {.start = offsets::full{}, .max_files = 1}).poll().value().acknowledge();
  log.append({{7, ""}});
  CHECK(drain(log, store) == "3 4 5 6;7;");
}

TEST_CASE("a busy shard starves no other, and a new shard is read from its origin") {
  order_log log({.buckets = 2});
  for (int id = 1; id <= 2; ++id) log.append({{id, "a"}}, 0);
  log.append({{3, "b"}}, 1);
  memory_checkpoint const store;
  CHECK(drain(log, store, {.max_files = 1}) == "1a;3b;2a;");
  log.add_bucket();
  log.append({{4, "c"}}, 2);
  CHECK(drain(log, store) == "4c;");
}

/// The table as it looks after a rollback, or after a shard was dropped.
struct with_heads : order_log {
  std::vector<shard_offset> shown;
  std::vector<shard_offset> heads() const { return shown; }
};

TEST_CASE("history that is lost under a checkpoint is an error") {
  for (bool const allows_removals : {false, true}) {
    test_clock const clock;
    order_log log({.clock = clock, .allows_removals = allows_removals});
    memory_checkpoint const store;
    log.append({{1, "a"}, {2, "b"}});
    CHECK(drain(log, store) == "1a 2b;");
    CHECK_FAILS(drain(with_heads{log, {{"0", 1}}}, store), history_error, "rolled back");
    CHECK_FAILS(drain(with_heads{log, {}}, store), history_error, "streaming-skip-dropped-partitions");

    clock.set(10);
    log.append({{3, "c"}});
    log.expire_before(from_epoch_millis(10));
    CHECK(drain(log, store) == "3c;");
    log.append({{4, "d"}});
    log.expire_before(from_epoch_millis(11));
    CHECK_FAILS(drain(log, store), history_error, "expired");
  }
}

TEST_CASE("a dropped shard is passed over on request") {
  order_log log({.buckets = 2});
  memory_checkpoint const store;
  CHECK(drain(log, store).empty());
  log.append({{1, "a"}}, 1);
  CHECK(drain(with_heads{log, {{"1", 1}}}, store, {.skip_dropped_shards = true}) == "1a;");
}

TEST_CASE("available-now ends at the commits that were there") {
  order_log log;
  log.append({{1, "a"}});
  int batches = 0;
  for (auto const& batch : stream(log, memory_checkpoint(), {.available_now = true})) {
    log.append({{2, "b"}});
    batch.acknowledge();
    ++batches;
  }
  CHECK(batches == 1);
}

TEST_CASE("a stream waits for commits, but not for one more than is taken") {
  order_log log;
  std::jthread const writer([&] {
    for (int id = 0; id < 3; ++id) log.append({{id, "x"}});
  });
  std::string text;
  stream_options const chosen{.max_files = 1, .poll_interval = std::chrono::milliseconds{1}};
  for (auto const& batch : stream(log, memory_checkpoint(), chosen) | std::views::take(3)) {
    text += spell(batch.rows());
    batch.acknowledge();
  }
  CHECK(text == "0x1x2x");
}

TEST_CASE("a stop token ends a stream that is waiting") {
  std::stop_source stopper;
  auto const idle = stream(order_log(), memory_checkpoint(),
                           {.poll_interval = std::chrono::hours{1}, .stop = stopper.get_token()});
  std::jthread const later([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    stopper.request_stop();
  });
  CHECK_FALSE(idle.next().has_value());
}

TEST_CASE("an engine that picks a batch's end gets the same checks") {
  order_log log({.allows_removals = true});
  log.append({{1, "a"}});
  auto const from = start_position(log, log.heads(), offsets::full{});
  log.append({{2, "b"}});
  auto const chosen = resolve_options({.max_files = 1}, log.info());
  CHECK(spell(log.query().rows(log, split_through(log, from, log.heads(), chosen))) == "1a 2b");
  log.commit({removed(1, "a")});
  CHECK_FAILS(split_through(log, from, log.heads(), chosen), history_error, "a delete");
}

}  // namespace
