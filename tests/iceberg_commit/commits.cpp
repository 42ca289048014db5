#include <doctest/doctest.h>
#include <sys/wait.h>

#include <csignal>

#include "support/faults.hpp"
#include "tables.hpp"

using namespace fixtures;
using doctest::Contains;
using tailrace::conflict_error;

namespace {

/// Runs `work` in a process of its own.
template <class Work>
pid_t spawn(Work work) {
  auto const child = ::fork();
  if (child != 0) return child;
  try {
    work();
  } catch (std::exception const& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    ::_exit(1);
  }
  ::_exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return status;
}

std::vector<tailrace::columnar::comparison> region_is(std::string const& region) {
  return {{"region", tailrace::columnar::comparator::eq, {arrow::MakeScalar(region)}}};
}

ice::table_change deleting_from(ice::table const& table, ice::data_file const& file,
                                std::string const& name) {
  return {
      .added = {{write_deletes(table, name, file)}}, .referenced = {file}, .read_snapshot_id = head(table)};
}

}  // namespace

TEST_CASE("a summary has the standard keys, and its label follows the files") {
  place const at(home::folder);
  auto const table = at.open();
  auto const a = append(table, "a");
  auto const b = append(table, "bb", "us");
  CHECK(ice::commit(table, deleting_from(table, b, "del")).summary.at("operation") == "delete");
  auto change = rewriting(table, a, "aaaa");
  change.summary = {{"mine", "1"}};
  auto const result = ice::commit(table, change);
  CHECK(result.summary == tailrace::options{{"operation", "overwrite"},
                                            {"engine-name", "tailrace"},
                                            {"mine", "1"},
                                            {"added-data-files", "1"},
                                            {"added-records", "10"},
                                            {"added-files-size", "4"},
                                            {"deleted-data-files", "1"},
                                            {"deleted-records", "10"},
                                            {"removed-files-size", "1"},
                                            {"changed-partition-count", "1"},
                                            {"total-records", "20"},
                                            {"total-data-files", "2"},
                                            {"total-delete-files", "1"},
                                            {"total-files-size", "9"},
                                            {"total-position-deletes", "1"},
                                            {"total-equality-deletes", "0"},
                                            {"manifests-created", "2"},
                                            {"manifests-kept", "2"},
                                            {"manifests-replaced", "1"}});
  CHECK(at.open().history().back().summary == result.summary);
}

TEST_CASE("manifests stay few, and merging keeps each file's numbers and row ids") {
  place const at(home::folder,
                 orders({{"format-version", "3"}, {"commit.manifest.min-count-to-merge", "4"}}));
  auto const table = at.open();
  std::map<std::string, std::tuple<std::int64_t, std::int64_t, std::int64_t>> born;
  std::vector<ice::data_file> files;
  std::mt19937 random(1);
  for (int i = 0; i < 90; ++i) {
    auto const name = std::to_string(i);
    ice::table_change change{.added = {{write_file(table, name, i % 2 ? "eu" : "us")}}};
    if (i % 7 == 6) {
      auto const victim = files.begin() + static_cast<std::ptrdiff_t>(random() % files.size());
      change.removed = {{*victim}};
      change.read_snapshot_id = head(table);
      born.erase(victim->path);
      files.erase(victim);
    }
    auto const made = *ice::commit(table, change).snapshot;
    files.push_back(change.added[0].file);
    born[files.back().path] = {made.id, made.sequence_number, *made.first_row_id};
    CHECK(table.files().read_manifest_list(made).size() <= 14);
  }
  decltype(born) found;
  std::set<std::int64_t> row_ids;
  for (auto const& entry : live_entries(table, table.metadata()->head())) {
    found[entry.file.path] = {*entry.snapshot_id, *entry.sequence_number, *entry.file.first_row_id};
    CHECK(entry.file_sequence_number == entry.sequence_number);
    CHECK(row_ids.insert(*entry.file.first_row_id / 10).second);
  }
  CHECK(found == born);
  CHECK(std::ranges::is_sorted(table.metadata()->snapshots, std::less_equal{}, &ice::snapshot::time));
}

TEST_CASE("a file takes the place of one that is removed, and of no other") {
  place const at(home::folder);
  auto const table = at.open();
  auto const a = append(table, "a");
  auto const b = append(table, "b");
  auto const in_place_of = [&](ice::data_file const& original) {
    auto change = rewriting(table, a, "copy");
    change.added[0].in_place_of = original.path;
    return change;
  };
  CHECK_THROWS_WITH_AS(ice::commit(table, in_place_of(b)), doctest::Contains("does not remove"),
                       tailrace::usage_error);
  auto const change = in_place_of(a);
  ice::commit(table, change);
  auto const entries = live_entries(table, table.metadata()->head());
  REQUIRE(entries.size() == 2);
  CHECK(entries[1].file.path == change.added[0].file.path);
}

TEST_CASE("conflicts") {
  for (auto const* format : {"2", "3"}) {
    INFO("format ", std::string(format));
    // `mine` is made from the same snapshot as `theirs`, and commits second.
    auto const clashes = [&](auto mine, auto theirs) {
      place const at(home::folder, orders({{"format-version", format}}));
      auto const a = append(at.open(), "a");
      append(at.open(), "b", "us");
      auto const table = at.open();
      ice::table_change const change = mine(table, a);
      ice::commit(at.open(), theirs(table, a));
      auto const before = live(at.open());
      try {
        auto const result = ice::commit(table, change);
        CHECK(result.attempts == 2);
        return false;
      } catch (conflict_error const&) {
        CHECK(live(at.open()) == before);
        CHECK_FALSE(fs::exists(change.added[0].file.path));
        CHECK(fs::exists(a.path));
        return true;
      }
    };
    auto const unique = [] { return io::random_uuid(); };
    auto const appends = [&](std::string region) {
      return [=](auto const& table, auto const&) {
        return ice::table_change{.added = {{write_file(table, unique(), region)}}};
      };
    };
    auto const rewrites = [&](auto const& table, auto const& a) { return rewriting(table, a, unique()); };
    auto const deletes = [&](auto const& table, auto const& a) { return deleting_from(table, a, unique()); };
    auto const updates = [&](auto const& table, auto const& a) {
      auto change = deletes(table, a);
      change.added.push_back({write_file(table, unique())});
      return change;
    };
    auto const compacts = [&](auto const& table, auto const& a) {
      auto change = rewrites(table, a);
      change.added[0].sequence_number = 1;
      change.compaction = true;
      return change;
    };
    auto const deletes_by_value = [&](auto const& table, auto const&) {
      auto file = write_file(table, unique());
      file.content = ice::file_content::equality_deletes;
      file.equality_ids = {1};
      return ice::table_change{.added = {{file}}};
    };
    auto const filtered = [](auto make, tailrace::isolation_level level) {
      return [=](auto const& table, auto const& a) {
        auto change = make(table, a);
        change.conflict_filter = region_is("eu");
        change.read_snapshot_id = head(table);
        change.level = level;
        return change;
      };
    };
    auto const deletes_elsewhere = [&](auto const& table, auto const&) {
      return ice::table_change{.added = {{write_deletes(table, unique(), write_file(table, unique()))}}};
    };
    using enum tailrace::isolation_level;
    CHECK_FALSE(clashes(appends("eu"), rewrites));
    CHECK(clashes(rewrites, rewrites));
    CHECK(clashes(rewrites, deletes));
    CHECK(clashes(rewrites, deletes_by_value));
    CHECK(clashes(deletes, rewrites));
    CHECK(clashes(deletes, compacts));
    CHECK(clashes(updates, deletes));
    CHECK(clashes(deletes, deletes) == (*format == '3'));
    CHECK(clashes(compacts, deletes));
    CHECK_FALSE(clashes(compacts, deletes_by_value));
    CHECK(clashes(filtered(rewrites, serializable), appends("eu")));
    CHECK_FALSE(clashes(filtered(rewrites, serializable), appends("us")));
    CHECK_FALSE(clashes(filtered(rewrites, snapshot), appends("eu")));
    CHECK(clashes(filtered(appends("eu"), serializable), appends("eu")));
    CHECK_FALSE(clashes(filtered(appends("eu"), serializable), compacts));
    CHECK_FALSE(clashes(filtered(deletes, serializable), deletes_elsewhere));
    CHECK_FALSE(clashes(filtered(rewrites, serializable), deletes_elsewhere));
    CHECK(clashes(filtered(updates, serializable), deletes_elsewhere));
    CHECK_FALSE(clashes(filtered(updates, snapshot), deletes_elsewhere));
  }
}

TEST_CASE("a change that was read from a snapshot since rolled back is refused") {
  place const at(home::folder);
  auto const a = append(at.open(), "a");
  auto const first = head(at.open());
  append(at.open(), "b");
  auto const change = rewriting(at.open(), a, "a2");
  edit_metadata(
      at, [&](auto& json) { json["current-snapshot-id"] = json["refs"]["main"]["snapshot-id"] = first; });
  CHECK_THROWS_WITH_AS(ice::commit(at.open(), change), Contains("rolled back"), conflict_error);
}

TEST_CASE("an expected property is checked on every attempt") {
  for (auto const kind : {home::folder, home::sqlite}) {
    place const at(kind);
    auto const table = at.open();
    CHECK_FALSE(
        ice::commit(table, {.set_properties = {{"at", "1"}}, .expected_properties = {{"at", std::nullopt}}})
            .snapshot);
    ice::table_change const change{.added = {{write_file(table, "a")}},
                                   .set_properties = {{"at", "2"}},
                                   .expected_properties = {{"at", "1"}}};
    std::atomic<bool> raced = false;
    io::scoped_interceptor const rival([&](io::call const& call) {
      if (call.what == io::operation::sync && !raced.exchange(true))
        ice::set_properties(at.open(), {{"at", "9"}});
      return io::fault{};
    });
    CHECK_THROWS_AS(ice::commit(table, change), ice::precondition_error);
    CHECK(live(table).empty());
    CHECK(table.metadata()->properties.at("at") == "9");
    CHECK(io::storage().list(at.root() + "/metadata").size() == (kind == home::folder ? 4 : 3));
  }
}

TEST_CASE("retries end at the table's limit") {
  place const at(home::sqlite, orders({{"commit.retry.num-retries", "0"}}));
  auto const stale = at.open();
  append(at.open(), "a");
  CHECK_THROWS_WITH_AS(append(stale, "b"), Contains("commit.retry.num-retries"), conflict_error);
}

TEST_CASE("a branch takes commits and keeps its settings; a tag takes none") {
  place const at(home::folder);
  append(at.open(), "a");
  edit_metadata(at, [](auto& json) {
    json["refs"]["audit"] = json["refs"]["v1"] = json["refs"]["main"];
    json["refs"]["audit"]["min-snapshots-to-keep"] = 5;
    json["refs"]["v1"]["type"] = "tag";
  });
  append(at.open().at_ref("audit"), "b");
  CHECK(live(at.open()) == names{"a"});
  CHECK(live(at.open().at_ref("audit")) == names{"a", "b"});
  CHECK(at.open().metadata()->refs.at("audit").min_snapshots_to_keep == 5);
  CHECK(at.open().metadata()->snapshot_log.size() == 1);
  CHECK_THROWS_WITH(append(at.open().at_ref("v1"), "c"), Contains("is a tag"));
}

TEST_CASE("eight processes that commit at once lose nothing") {
  for (auto const kind : {home::folder, home::sqlite}) {
    place const at(kind);
    names expected;
    std::vector<pid_t> children;
    for (int writer = 0; writer < 8; ++writer) {
      for (int i = 0; i < 6; ++i) expected.insert(fmt::format("{}-{}", writer, i));
      children.push_back(spawn([&] {
        auto const table = at.open();
        for (int i = 0; i < 6; ++i) append(table, fmt::format("{}-{}", writer, i));
      }));
    }
    for (auto const child : children) CHECK(status_of(child) == 0);
    CHECK(live(at.open()) == expected);
    CHECK(at.open().history().size() == expected.size());
    if (kind == home::folder) CHECK(io::storage().read(at.root() + "/metadata/version-hint.text") == "49");
  }
}

TEST_CASE("a kill at any step of a commit leaves the old table or the new one") {
  for (auto const kind : {home::folder, home::sqlite}) {
    std::set<names> seen;
    for (int step = 0, status = 1; status != 0; ++step) {
      place const at(kind);
      auto const a = append(at.open(), "a");
      status = status_of(spawn([&] {
        auto const table = at.open();
        auto const change = rewriting(table, a, "a2");
        io::scoped_interceptor const killer(
            [calls = std::make_shared<std::atomic<int>>(), step](io::call const&) {
              if ((*calls)++ == step) std::raise(SIGKILL);
              return io::fault{};
            });
        ice::commit(table, change);
      }));
      REQUIRE((status == 0 || WIFSIGNALED(status)));
      append(at.open(), "b");
      seen.insert(live(at.open()));
    }
    CHECK(seen == std::set{names{"a", "b"}, names{"a2", "b"}});
  }
}

TEST_CASE("a power cut at any step keeps every commit that was reported") {
  for (auto const kind : {home::folder, home::sqlite}) {
    std::optional<place> at;
    support::sweep_power_cuts([&] { at.emplace(kind); }, [&] { append(at->open(), "a"); },
                              [&](bool reported) {
                                auto const found = live(at->open());
                                CHECK((found == names{"a"} || (!reported && found.empty())));
                              });
  }
}
