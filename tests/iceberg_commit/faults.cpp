// Breaks each I/O call of each operation in turn. Each runs in one home and format; with TAILRACE_FULL_SWEEP
// set, in all local ones; with TAILRACE_SWEEP_S3 set, on S3.

#include "support/faults.hpp"

#include <arrow/json/from_string.h>
#include <doctest/doctest.h>

#include <cstdlib>

#include "tables.hpp"
#include "tailrace/iceberg/compact.hpp"
#include "tailrace/iceberg/expire.hpp"
#include "tailrace/iceberg/sync.hpp"
#include "tailrace/scan/scan.hpp"

using namespace fixtures;
namespace cp = arrow::compute;
using tailrace::write_mode;
using tailrace::columnar::unwrap;

namespace {

tailrace::columnar::batch batch_of(std::string const& json) {
  auto const type =
      arrow::struct_({arrow::field("id", arrow::int64()), arrow::field("region", arrow::utf8())});
  return unwrap(arrow::RecordBatch::FromStructArray(unwrap(arrow::json::ArrayFromJSONString(type, json))));
}

cp::Expression id_is(std::int64_t id) { return cp::equal(cp::field_ref("id"), cp::literal(id)); }

names lines_of(tailrace::columnar::result const& rows) {
  names lines;
  while (auto const batch = rows.next()) {
    for (std::int64_t row = 0; row < (*batch)->num_rows(); ++row) {
      std::string line;
      for (auto const& column : (*batch)->columns()) line += unwrap(column->GetScalar(row))->ToString() + ' ';
      lines.insert(line);
    }
  }
  return lines;
}

names rows_in(ice::table const& table) { return lines_of(tailrace::scan(table).rows()); }

/// A table with appends, a rewrite and deletes, which can be put back as it was.
struct scene {
  scene(home kind, char const* format) : at(kind, definition(format)) {
    auto const table = at.open();
    ice::insert(table, batch_of(R"([[1, "eu"], [2, "eu"], [3, "eu"]])"));
    ice::update(table, {{"region", cp::literal("us")}}, id_is(1));
    ice::insert(table, batch_of(R"([[4, "eu"], [5, "eu"]])"));
    ice::delete_where(table, id_is(2), {.mode = write_mode::merge_on_read});
    save();
  }

  static ice::table_definition definition(char const* format) {
    auto made = orders({{"format-version", format}, {"commit.manifest.min-count-to-merge", "3"}});
    made.key = {"id"};
    made.partition_by.clear();
    return made;
  }

  void save() { saved = at.contents(); }

  scene const* restore() const {
    fs::remove_all(at.folder.path());
    io::storage const files;
    fs::create_directory(at.folder.path());
    auto const left = at.contents();
    for (auto const& each : left) {
      if (!saved.contains(each.first)) files.remove(each.first);
    }
    for (auto const& [path, bytes] : saved) {
      if (!left.contains(path)) files.write(path, bytes);
    }
    return this;
  }

  /// A read that has failed may still be closing its files on other threads.
  void check_descriptors() const {
    for (int i = 0; i < 2000 && support::open_files_under(at.folder.path()) > 0; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    CHECK(support::open_files_under(at.folder.path()) == 0);
  }

  bool names_a_file(std::string const& message) const {
    return message.find(at.folder.path()) != std::string::npos ||
           (at.kind == home::s3 && message.find(at.s3_folder) != std::string::npos);
  }

  /// Runs `operate` with the power cut at each of its calls in turn, then `verify(whether it returned)`.
  template <class Operate, class Verify>
  void sweep_power_cuts(Operate operate, Verify verify) const {
    if (at.kind == home::s3) return;
    support::sweep_power_cuts([&] { restore(); }, operate, verify);
  }

  place at;
  std::map<std::string, std::string> saved;
};

template <class Sweep>
void in_scenes(home kind, char const* format, Sweep sweep) {
  std::vector<std::pair<home, char const*>> chosen{
      {std::getenv("TAILRACE_SWEEP_S3") ? home::s3 : kind, format}};
  if (std::getenv("TAILRACE_FULL_SWEEP")) {
    chosen = {{home::folder, "2"}, {home::folder, "3"}, {home::sqlite, "2"}, {home::sqlite, "3"}};
  }
  for (auto const& each : chosen) {
    INFO("home ", static_cast<int>(each.first), ", format ", std::string(each.second));
    scene made(each.first, each.second);
    CHECK(sweep(made) > 10);
  }
}

/// The right rows, or an error that names a file.
template <class Read>
void sweep_read(home kind, char const* format, std::size_t count, Read read) {
  in_scenes(kind, format, [&](scene const& made) {
    auto const expected = lines_of(read(made.at.open()));
    REQUIRE(expected.size() == count);
    return support::sweep_faults(
        [] { return names(); }, [&](names& found) { found = lines_of(read(made.at.open())); },
        [&](names const& found, support::outcome const& result) {
          CHECK((result.failed ? made.names_a_file(result.message) : found == expected));
          made.check_descriptors();
        });
  });
}

/// The new rows and one more snapshot or, after an error that is not an unknown outcome, the table as it was.
template <class Write>
void sweep_write(home kind, char const* format, Write write) {
  in_scenes(kind, format, [&](scene const& made) {
    auto const before = made.at.open().metadata()->text;
    auto const rows_before = rows_in(made.at.open());
    write(made.at.open());
    auto const after = rows_in(made.at.open());
    auto const snapshots = made.at.open().history().size();
    REQUIRE(made.at.open().metadata()->text != before);
    made.sweep_power_cuts([&] { write(made.at.open()); },
                          [&](bool reported) {
                            auto const table = made.at.open();
                            bool const landed = reported || table.metadata()->text != before;
                            CHECK(rows_in(table) == (landed ? after : rows_before));
                          });
    return support::sweep_faults(
        [&] { return made.restore(); }, [&](auto) { write(made.at.open()); },
        [&](auto, support::outcome const& result) {
          made.check_descriptors();
          auto const table = made.at.open();
          if (table.metadata()->text != before) {
            CHECK((!result.failed || result.unknown));
            CHECK(rows_in(table) == after);
            CHECK(table.history().size() == snapshots);
            return;
          }
          CHECK(result.failed);
          auto left = made.at.contents();
          // Nothing can be cleaned up during an outage.
          if (result.kind == support::fault_kind::outage) {
            std::erase_if(left, [&](auto const& file) { return !made.saved.contains(file.first); });
          }
          CHECK(std::ranges::equal(left, made.saved));
        });
  });
}

auto whole_history(ice::table const& table) {
  return tailrace::scan(table).since(tailrace::from_epoch_millis(1));
}

}  // namespace

TEST_CASE("a full read") {
  sweep_read(home::sqlite, "3", 4, [](auto const& table) { return tailrace::scan(table).rows(); });
}

TEST_CASE("a window's rows") {
  sweep_read(home::sqlite, "2", 4, [](auto const& table) { return whole_history(table).rows(); });
}

TEST_CASE("a window's changes") {
  sweep_read(home::folder, "3", 8, [](auto const& table) { return whole_history(table).changes(); });
}

TEST_CASE("a window's net changes") {
  sweep_read(home::folder, "2", 5, [](auto const& table) { return whole_history(table).net(); });
}

TEST_CASE("insert") {
  sweep_write(home::folder, "2", [](auto const& table) { ice::insert(table, batch_of(R"([[6, "us"]])")); });
}

TEST_CASE("update, copy-on-write") {
  sweep_write(home::sqlite, "2",
              [](auto const& table) { ice::update(table, {{"region", cp::literal("x")}}, id_is(3)); });
}

TEST_CASE("delete, merge-on-read") {
  sweep_write(home::sqlite, "3", [](auto const& table) {
    ice::delete_where(table, id_is(3), {.mode = write_mode::merge_on_read});
  });
}

TEST_CASE("merge") {
  sweep_write(home::folder, "2", [](auto const& table) {
    ice::upsert(table, batch_of(R"([[4, "us"], [7, "us"]])"), {}, {.mode = write_mode::merge_on_read});
  });
}

TEST_CASE("merge, with its source in a temporary file") {
  sweep_write(home::sqlite, "3", [](auto const& table) {
    auto const source = unwrap(arrow::RecordBatchReader::Make({batch_of(R"([[4, "us"], [7, "us"]])")}));
    ice::upsert(table, source, {}, {.memory_budget = 1});
  });
}

TEST_CASE("compact") {
  sweep_write(home::folder, "3", [](auto const& table) { ice::compact(table); });
}

TEST_CASE("add columns") {
  sweep_write(home::sqlite, "2",
              [](auto const& table) { ice::add_columns(table, {arrow::field("note", arrow::utf8())}); });
}

TEST_CASE("create") {
  for (auto const kind : {home::folder, home::sqlite}) {
    auto const create = [&](support::temp_folder const& folder) {
      return kind == home::folder ? ice::create(folder / "t", orders())
                                  : ice::catalog("sqlite:" + folder / "c.db").create("t", orders());
    };
    support::sweep_faults([] { return support::temp_folder(support::quick_disk()); }, create,
                          [&](auto const& folder, support::outcome const& result) {
                            CHECK(support::open_files_under(folder.path()) == 0);
                            try {
                              create(folder);
                              CHECK(result.failed);
                            } catch (tailrace::conflict_error const&) {
                              auto const table = kind == home::folder
                                                     ? ice::open(folder / "t")
                                                     : ice::catalog("sqlite:" + folder / "c.db").load("t");
                              CHECK(table.history().empty());
                            }
                          });
  }
}

TEST_CASE("expire") {
  in_scenes(home::sqlite, "2", [](scene const& made) {
    auto const cutoff = made.at.open().history().back().time;
    auto const view = [&] {
      return std::pair(rows_in(made.at.open()), lines_of(tailrace::scan(made.at.open()).since(cutoff).net()));
    };
    auto const expected = view();
    auto const expire = [&] { ice::expire_snapshots(made.at.open(), {.older_than = cutoff}); };
    made.sweep_power_cuts(expire, [&](bool) { CHECK(view() == expected); });
    return support::sweep_faults([&] { return made.restore(); }, [&](auto) { expire(); },
                                 [&](auto, support::outcome const& result) {
                                   made.check_descriptors();
                                   CHECK(view() == expected);
                                   auto const left = made.at.open().history().size();
                                   CHECK((left == 2 || (result.failed && left == 4)));
                                 });
  });
}

TEST_CASE("sync") {
  in_scenes(home::folder, "2", [](scene& made) {
    auto const copy = made.at.folder / "copy";
    auto const sync = [&] {
      auto const source = made.at.open();
      tailrace::sync(source, ice::open_sync_target(copy, source.schema(), source.key()),
                     {.available_now = true});
    };
    sync();
    ice::upsert(made.at.open(), batch_of(R"([[4, "us"], [7, "us"]])"));
    made.save();
    auto const expected = rows_in(made.at.open());
    auto const check_copy = [&](bool reported) {
      if (!reported) sync();
      CHECK(rows_in(ice::open(copy)) == expected);
      CHECK(ice::open(copy).history().size() == 2);
    };
    made.sweep_power_cuts(sync, check_copy);
    return support::sweep_faults([&] { return made.restore(); }, [&](auto) { sync(); },
                                 [&](auto, support::outcome const& result) {
                                   made.check_descriptors();
                                   check_copy(!result.failed);
                                 });
  });
}
