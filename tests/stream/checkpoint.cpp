#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "support/orders.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/stream/file_checkpoint.hpp"
#include "tailrace/stream/stream.hpp"

namespace {

using namespace support;
using namespace tailrace;

static_assert(checkpoint_store<memory_checkpoint> && checkpoint_store<file_checkpoint>);

std::string first_format() {
  return file_checkpoint(TAILRACE_SOURCE_DIR "/tests/stream/fixtures/format-1").load().value();
}

TEST_CASE("a checkpoint of the first format opens whole") {
  stream_position const acknowledged{
      "9c1f0c7e/main",
      from_epoch_millis(1767225600000),
      {{"main", 8904642012249016277, false, 2, 1915606074736806848}, {"dt=a b/0", 7, true, 1}}};
  stream_position offered = acknowledged;
  offered.shards[1] = {"dt=a b/0", 7};
  CHECK(parse_checkpoint(first_format()) == checkpoint{41, acknowledged, offered, true});
}

TEST_CASE("a corrupt, newer or foreign checkpoint is never a fresh start") {
  order_log const log;
  std::string const text = first_format();
  auto const open = [&](std::string const& saved) {
    memory_checkpoint store;
    store.save(saved);
    return stream(log, store);
  };
  CHECK_FAILS(open(text), checkpoint_error, "another table or branch");
  CHECK_FAILS(open("tailrace-checkpoint 2 whatever comes later"), checkpoint_error,
              "newer than this release");
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    std::string flipped = text;
    flipped[at] = static_cast<char>(flipped[at] ^ 1);
    CHECK_FAILS(open(flipped), checkpoint_error, "corrupt");
    CHECK_FAILS(open(text.substr(0, at)), checkpoint_error, "corrupt");
  }
}

TEST_CASE("a file checkpoint resumes, and has one user at a time") {
  temp_folder const scratch;
  auto const folder = std::filesystem::path(scratch.path()) / "made/on/demand/";
  order_log orders;
  orders.append({{1, "a"}});
  {
    std::string seen;
    auto const use = [&](order const& row) { seen += spell(row); };
    auto batches = tailrace::stream(orders, tailrace::file_checkpoint(folder), {.available_now = true});
    for (auto const& batch : batches) {
      for (order const& row : batch.rows()) use(row);
      batch.acknowledge();
    }
    CHECK(seen == "1a");
    CHECK_FAILS(file_checkpoint(folder), checkpoint_error, "in use");
  }
  orders.append({{2, "b"}});
  std::ofstream(folder / "checkpoint.draft")
      << "left by a crash, and longer than the next draft " << std::string(999, 'x');
  CHECK(spell(stream(orders, file_checkpoint(folder)).poll().value().rows()) == "2b");
  CHECK(stream(orders, file_checkpoint(folder)).poll().value().id() == 1);
}

TEST_CASE("a file checkpoint gives back each text, as it grows past a sector and shrinks again") {
  temp_folder const folder;
  file_checkpoint store(folder.path());
  for (std::size_t const size : {300U, 100U, 512U, 513U, 9000U, 40U, 30U}) {
    std::string const text(size, static_cast<char>('a' + size % 26));
    store.save(text);
    CHECK(store.load() == text);
  }
}

TEST_CASE("a save that finds no space fails, and leaves the last checkpoint") {
  temp_folder const folder;
  file_checkpoint store(folder.path());
  store.save("first");
  ::rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  ::rlimit const full{600, before.rlim_max};
  auto* const handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &full);
  bool refused = false;
  try {
    store.save(std::string(1000, 'x'));
  } catch (io_error const&) {
    refused = true;
  }
  // Before any check, since the test's own output may go to a file.
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(refused);
  CHECK(store.load() == "first");
}

TEST_CASE("a checkpoint's lock holds against another process, and dies with its own") {
  temp_folder const folder;
  std::array<int, 2> locked{};
  REQUIRE(pipe(locked.data()) == 0);
  pid_t const child = fork();
  if (child == 0) {
    file_checkpoint const held(folder.path());
    if (write(locked[1], "x", 1) == 1) pause();
    _exit(0);
  }
  char byte = 0;
  REQUIRE(read(locked[0], &byte, 1) == 1);
  CHECK_FAILS(file_checkpoint(folder.path()), checkpoint_error, "in use");
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  CHECK_FALSE(file_checkpoint(folder.path()).load().has_value());
  for (int const end : locked) close(end);
}

TEST_CASE("a folder that cannot hold our checkpoint is refused") {
  temp_folder const scratch;
  std::filesystem::path const folder = scratch.path();
  std::ofstream(folder / "file") << "x";
  CHECK_FAILS(file_checkpoint(folder / "file"), io_error, "Not a directory");
  std::filesystem::create_directory(folder / "offsets");
  CHECK_FAILS(file_checkpoint(folder).load(), checkpoint_error, "Spark checkpoint");
}

/// Fails one save, before or after it has taken effect.
struct faulty_store {
  memory_checkpoint real;
  std::shared_ptr<int> saves_left;
  bool takes_effect;

  std::optional<std::string> load() const { return real.load(); }
  void save(std::string const& text) {
    bool const fails = (*saves_left)-- == 0;
    if (!fails || takes_effect) real.save(text);
    if (fails) throw io_error("the disk is full");
  }
};

TEST_CASE("whichever save fails, each batch id names one set of rows and none is skipped") {
  order_log log({.part_rows = 1});
  log.append({{1, "a"}, {2, "b"}});
  log.append({{3, "c"}});
  for (int fault = 0; fault < 14; ++fault) {
    faulty_store const store{{}, std::make_shared<int>(fault / 2), fault % 2 == 0};
    std::map<std::int64_t, std::string> delivered;
    auto const run = [&] {
      for (auto const& batch : stream(log, store, {.max_files = 1, .available_now = true})) {
        CHECK(delivered.emplace(batch.id(), spell(batch.rows())).first->second == spell(batch.rows()));
        batch.acknowledge();
      }
    };
    CHECK_THROWS_AS(run(), io_error);
    run();
    CHECK(delivered == std::map<std::int64_t, std::string>{{0, "1a"}, {1, "2b"}, {2, "3c"}});
  }
}

}  // namespace
