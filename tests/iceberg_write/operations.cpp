#include "iceberg_write/fixture.hpp"
#include "support/faults.hpp"

using namespace orders;
using iceberg::table;
using iceberg::when_matched;
using iceberg::when_not_matched;
using iceberg::write_options;

namespace {

rows const three{{1, "a", 10}, {2, "b", 20}, {3, "c", 30}};
auto const id_field = arrow::field("id", arrow::int64());

/// Each live row as id:row id@sequence number.
std::string lineage_of(table const& from) {
  auto const columns = arrow::schema(
      {from.schema()->field(0), to_arrow(iceberg::row_id_field()), to_arrow(iceberg::last_updated_field())});
  std::set<std::string> found;
  for (auto const& task : files_of(from)) {
    iceberg::file_reader const reader(from.files(), task);
    for (int const group : reader.row_groups()) {
      auto const live = reader.read(group, columns).next()->live_rows();
      for (std::int64_t row = 0; row < live->num_rows(); ++row) {
        auto const cell = [&](int column) { return (*live->column(column)->GetScalar(row))->ToString(); };
        found.insert(fmt::format("{}:{}@{}", cell(0), cell(1), cell(2)));
      }
    }
  }
  return fmt::to_string(fmt::join(found, " "));
}

/// The rows, but `meanwhile` runs once the write has read the table.
template <class Action>
columnar::result interrupted(rows const& given, Action meanwhile) {
  return {columnar::schema_of<order>(), [=](std::vector<columnar::batch>& batches) {
            meanwhile();
            batches.push_back(columnar::to_batch(given));
            return false;
          }};
}

/// The live rows of the files that a write removed.
std::int64_t rows_in_removed_files(table const& from, std::vector<iceberg::file_task> before) {
  for (auto const& kept : files_of(from))
    std::erase_if(before, [&](auto const& each) { return each.file().path == kept.file().path; });
  std::int64_t count = 0;
  for (auto const& each : before) {
    count +=
        each.file().record_count -
        static_cast<std::int64_t>(deleted_positions(from.files(), each.file(), each.deletes).cardinality());
  }
  return count;
}

std::int64_t rows_removed(tailrace::write_summary const& counts) {
  if (auto const* merge = std::get_if<tailrace::merge_summary>(&counts))
    return merge->updated() + merge->deleted();
  if (auto const* update = std::get_if<tailrace::update_summary>(&counts)) return update->updated;
  return std::holds_alternative<tailrace::delete_summary>(counts)
             ? std::get<tailrace::delete_summary>(counts).deleted
             : 0;
}

}  // namespace

TEST_CASE("random operations agree with a model") {
  unsigned seed = 0;
  for (int const version : {2, 3}) {
    for (std::vector<std::string> const& partition_by :
         {std::vector<std::string>{}, {"status"}, {"bucket(2, id)"}}) {
      support::temp_folder const folder;
      auto properties = format(version);
      properties["write.parquet.row-group-limit"] = "4";
      properties["write.delete.granularity"] = ++seed % 2 == 0 ? "file" : "partition";
      auto const target = make_table(folder.path(), properties, partition_by);
      random_writer writer(seed);
      for (int step = 0; step < 40; ++step) {
        INFO("seed ", seed, ", step ", step);
        auto const mode = writer.below(2) == 0 ? copy_on_write : merge_on_read;
        auto const snapshots = target.history().size();
        auto const before = snapshots > 0 ? files_of(target) : std::vector<iceberg::file_task>{};
        auto const done = writer.step(target, {.mode = mode, .memory_budget = step % 3 == 0 ? 1 : 1 << 29});
        REQUIRE(spell(rows_of(target)) == spell(writer.model()));
        REQUIRE((to_properties(done.actual) == to_properties(done.expected)));
        bool const changed = std::ranges::any_of(to_properties(done.expected),
                                                 [](auto const& each) { return each.second != "0"; });
        REQUIRE(done.snapshot_id.has_value() == changed);
        REQUIRE(target.history().size() == snapshots + (changed ? 1 : 0));
        if (!changed) continue;
        REQUIRE(done.copied == (mode == copy_on_write
                                    ? rows_in_removed_files(target, before) - rows_removed(done.expected)
                                    : 0));
        REQUIRE(tailrace::parse_summary(last_summary(target))->index() == done.expected.index());
      }
    }
  }
}

TEST_CASE("a write that is larger than its budget and its files") {
  rows all;
  rows changes;
  for (std::int64_t id = 0; id < 70'000; ++id) all.push_back({id, {}, id});
  for (std::int64_t i = 0; i < 20'000; ++i) changes.push_back({(i * 7919) % 80'000, {}, 1});
  rows expected = all;
  for (order const& each : changes) {
    if (each.id < std::ssize(all)) ++*expected[each.id].amount;
    if (each.id >= std::ssize(all)) expected.push_back(each);
  }
  for (auto const mode : {copy_on_write, merge_on_read}) {
    support::temp_folder const folder;
    auto const target = make_table(
        folder.path(), {{"write.target-file-size-bytes", mode == copy_on_write ? "40000" : "90000000"}});
    iceberg::insert(target, all);
    CHECK((files_of(target).size() > 2) == (mode == copy_on_write));
    auto const sum = cp::call("add", {col("target.amount"), col("source.amount")});
    auto const halves = columnar::to_batch(changes);
    iceberg::merge(
        target, columnar::result(halves->schema(), std::vector{halves->Slice(0, 9000), halves->Slice(9000)}),
        {"id"}, {when_matched().update({{"amount", sum}}), when_not_matched().insert()},
        {.mode = mode, .memory_budget = mode == copy_on_write ? 1 << 18 : 1 << 29});
    CHECK((rows_of(target) == sorted(expected)));
  }
}

TEST_CASE("summaries are stored, and copy-on-write rewrites only files with a match") {
  in_every_mode([](table const& target, write_options chosen) {
    auto const copies = [&](std::int64_t count) {
      return std::to_string(chosen.mode == copy_on_write ? count : 0);
    };
    chosen.snapshot_properties = {{"job", "nightly"}};
    iceberg::insert(target, three);
    iceberg::insert(target, rows{{7, "a", 1}, {8, "a", 2}});
    CHECK(last_summary(target)["spark.insert.num-inserted-rows"] == "2");
    auto const untouched = files_of(target)[1].file().path;
    iceberg::delete_where(target, id_is(2), chosen);
    auto summary = last_summary(target);
    CHECK(summary["spark.delete.num-deleted-rows"] == "1");
    CHECK(summary["spark.delete.num-copied-rows"] == copies(2));
    CHECK(summary["operation"] == (chosen.mode == copy_on_write ? "overwrite" : "delete"));
    CHECK(summary["engine-name"] == "tailrace");
    CHECK(summary["job"] == "nightly");
    // The row that is already deleted counts nowhere.
    iceberg::update(target, {{"amount", number(0)}}, cp::less(col("id"), number(3)), chosen);
    CHECK(last_summary(target)["spark.update.num-updated-rows"] == "1");
    CHECK(last_summary(target)["spark.update.num-copied-rows"] == copies(1));
    CHECK(std::ranges::count(files_of(target), untouched,
                             [](auto const& each) { return each.file().path; }) == 1);
    CHECK(spell(rows_of(target)) == "1a0 3c30 7a1 8a2");
  });
}

TEST_CASE("a delete that covers whole files reads none, and counts only live rows") {
  in_every_mode([](table const& target, write_options const& chosen) {
    iceberg::insert(target, three);
    iceberg::insert(target, rows{{7, {}, 1}, {8, "a", 2}});
    iceberg::delete_where(target, id_is(2), {.mode = merge_on_read});
    auto const first = files_of(target)[0].file().path;
    {
      support::call_log const calls;
      CHECK(iceberg::delete_where(target, cp::less(col("id"), number(5)), chosen).deleted == 2);
      CHECK(std::ranges::count(calls.locations(tailrace::io::operation::open), first) == 0);
    }
    CHECK(last_summary(target)["operation"] == "delete");
    CHECK(deletes_of(target).empty());
    // Its bounds say that every status is 'a', but one is null.
    CHECK(iceberg::delete_where(target, cp::equal(col("status"), cp::literal("a")), chosen).deleted == 1);
    CHECK(spell(rows_of(target)) == "7-1");
  });
}

TEST_CASE("the mode comes from the table unless it is given") {
  support::temp_folder const folder;
  auto const target = make_table(folder.path(), {{"write.delete.mode", "merge-on-read"}});
  iceberg::insert(target, three);
  CHECK(iceberg::update(target, {{"amount", number(0)}}, id_is(1)).copied == 2);
  CHECK(iceberg::delete_where(target, id_is(1), {.mode = copy_on_write}).copied == 2);
  CHECK(iceberg::delete_where(target, id_is(2)).copied == 0);
  CHECK(last_summary(target)["added-position-delete-files"] == "1");
}

TEST_CASE("overwrite replaces every row and delete file in one snapshot") {
  in_every_mode([](table const& target, write_options const& chosen) {
    CHECK_FALSE(iceberg::overwrite(target, rows{}).snapshot_id);
    iceberg::insert(target, three);
    iceberg::delete_where(target, id_is(2), chosen);
    CHECK(iceberg::overwrite(target, rows{{9, "z", 1}}).inserted == 1);
    CHECK(spell(rows_of(target)) == "9z1");
    CHECK(target.history().size() == 3);
    CHECK(deletes_of(target).empty());
  });
}

TEST_CASE("a deleted row with a null is not found by a null test") {  // duckdb/duckdb-iceberg#691
  in_every_mode([](table const& target, write_options const& chosen) {
    iceberg::insert(target, rows{{1, {}, {}}});
    iceberg::insert(target, rows{{1, {}, {}}, {2, "b", 1}});
    iceberg::delete_where(target, id_is(1), chosen);
    CHECK(collect(tailrace::scan(target).where(cp::is_null(col("status"))).rows()).empty());
  });
}

TEST_CASE(
    "an equality delete of a value leaves the null, in reads and rewrites") {  // apache/iceberg-rust#2780
  in_every_mode([](table const& target, write_options const& chosen) {
    namespace writing = iceberg::detail::writing;
    iceberg::insert(target, rows{{1, "a", 1}, {2, "b", 1}, {3, {}, 1}, {4, "d", 1}});
    writing::parquet_layout const layout({target.metadata()->current_schema().fields[1]}, {});
    iceberg::data_file file{.content = iceberg::file_content::equality_deletes,
                            .path = target.version().root + "/data/equal.parquet",
                            .equality_ids = {2}};
    writing::parquet_writer writer(layout, target.version().storage.create(file.path), file);
    writer.write_row_group(std::array{batch_of(layout.schema()->fields(), R"([["a"]])")}, false);
    iceberg::commit(target, {.added = {{std::move(writer).finish()}}});
    CHECK(spell(rows_of(target)) == "2b1 3-1 4d1");
    auto const done = iceberg::delete_where(target, cp::or_(id_is(1), id_is(4)), chosen);
    CHECK(done.summary() == tailrace::delete_summary{1, chosen.mode == copy_on_write ? 2 : 0});
    iceberg::compact(target);
    CHECK(spell(rows_of(target)) == "2b1 3-1");
    CHECK(deletes_of(target).empty());
  });
}

TEST_CASE("two merges into one file leave one deletion vector") {  // duckdb/duckdb-iceberg#1038
  support::temp_folder const folder;
  auto const target = make_table(folder.path(), format(3));
  iceberg::insert(target, three);
  iceberg::upsert(target, rows{{1, "x", 0}}, {"id"}, {.mode = merge_on_read});
  iceberg::upsert(target, rows{{3, "y", 0}}, {"id"}, {.mode = merge_on_read});
  REQUIRE(deletes_of(target).size() == 1);
  CHECK(deletes_of(target)[0].file.is_deletion_vector());
  auto const first = files_of(target)[0];
  CHECK(deleted_positions(target.files(), first.file(), first.deletes).toString() == "{0,2}");
}

TEST_CASE("rows keep their ids, and unchanged ones their sequence numbers") {  // apache/hive#6698
  for (auto const mode : {copy_on_write, merge_on_read}) {
    support::temp_folder const folder;
    auto const target = make_table(folder.path(), format(3));
    iceberg::insert(target, three);
    iceberg::delete_where(target, id_is(2), {.mode = mode});
    CHECK(lineage_of(target) == "1:0@1 3:2@1");
    iceberg::update(target, {{"amount", number(0)}}, id_is(3), {.mode = mode});
    CHECK(lineage_of(target) == "1:0@1 3:2@3");
    auto const next_id = *target.metadata()->next_row_id;
    iceberg::upsert(target, rows{{4, "d", 0}, {3, "x", 0}}, {"id"}, {.mode = mode});
    auto const merged = lineage_of(target);
    CHECK(merged.starts_with("1:0@1 3:2@4 4:"));
    CHECK(std::stoll(merged.substr(14)) >= next_id);
    CHECK(iceberg::compact(target).snapshot_id);
    CHECK(lineage_of(target) == merged);
  }
}

TEST_CASE("repeated and null keys") {
  support::temp_folder const folder;
  auto const target = make_table(folder.path());
  iceberg::insert(target, rows{{1, "a", 1}, {2, {}, 2}});
  std::vector const clauses{when_matched().update(), when_not_matched().insert()};
  CHECK_REFUSED(iceberg::merge(target, rows{{1, "x", 0}, {1, "y", 0}}, {"id"}, clauses), data_error,
                "2 rows of the source match the row with id=1");
  CHECK_REFUSED(iceberg::upsert(target, rows{{5, "x", 0}, {5, "y", 0}}, {"id"}), data_error, "id=5");
  CHECK_FALSE(iceberg::merge(target, rows{{1, "x", 0}, {1, "y", 0}}, {"id"}, {when_not_matched().insert()})
                  .snapshot_id);
  CHECK(iceberg::upsert(target, rows{{2, {}, 7}}, {"id", "status"}).matched_updated == 1);
  CHECK(iceberg::merge(target, rows{{2, {}, 8}, {5, "x", 0}, {5, "x", 1}}, {"id", "status"}, clauses)
            .inserted == 3);
  CHECK(spell(rows_of(target)) == "1a1 2-7 2-8 5x0 5x1");
}

TEST_CASE("keys match whether they are close together or far apart") {
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t const far : {std::int64_t{3}, most}) {
    support::temp_folder const folder;
    auto const target = make_table(folder.path());
    iceberg::insert(target,
                    rows{{1, "a", -far}, {2, "a", far}, {3, "a", {}}, {4, "a", 0}, {5, "a", -most - 1}});
    auto const done =
        iceberg::upsert(target, rows{{1, "b", -far}, {2, "b", far}, {4, "b", 0}, {6, "b", 1}}, {"amount"});
    CHECK(done.summary() == tailrace::merge_summary{.inserted = 1, .matched_updated = 3, .copied = 2});
  }
}

TEST_CASE("columns are matched by name, and those left out are kept or null") {
  in_every_mode([](table const& target, write_options const& chosen) {
    iceberg::insert(target, three);
    arrow::FieldVector const some{arrow::field("AMOUNT", arrow::int8()), arrow::field("Id", arrow::utf8())};
    iceberg::insert(target, batch_of(some, R"([[4, "4"]])"));
    iceberg::upsert(target, batch_of(some, R"([[5, "5"], [0, "2"]])"), {"ID"}, chosen);
    auto const marks = batch_of({id_field, arrow::field("op", arrow::utf8())}, R"([[1, "D"], [3, "U"]])");
    iceberg::merge(target, marks, {"id"},
                   {when_matched(cp::equal(col("op"), cp::literal("D"))).remove(),
                    when_matched().update({{"status", col("op")}})},
                   chosen);
    CHECK(spell(rows_of(target)) == "2b0 3U30 4-4 5-5");
  });
}

TEST_CASE("a wrong call or value is refused by name, and leaves nothing behind") {
  support::temp_folder const folder;
  auto const target = make_table(folder.path(), {{"write.target-file-size-bytes", "1"}});
  iceberg::insert(target, three);
  auto const before = files_under(folder.path());
  auto const text_ids = batch_of({arrow::field("id", arrow::utf8())}, R"([["1"], ["2"], ["x"]])");
  columnar::result const late_misfit(text_ids->schema(),
                                     std::vector{text_ids->Slice(0, 2), text_ids->Slice(2)});
  CHECK_REFUSED(iceberg::insert(target, late_misfit), data_error, "row 3, column 'id'");
  CHECK_REFUSED(iceberg::upsert(target, batch_of({id_field}, "[[1], [null]]"), {"id"}), data_error,
                "row 2, column 'id'");
  auto const misspelt = batch_of({id_field, arrow::field("amuont", arrow::int64())}, "[[1, 1]]");
  CHECK_REFUSED(iceberg::insert(target, misspelt), usage_error, "amuont");
  CHECK_REFUSED(iceberg::upsert(target, misspelt, {"id"}), usage_error, "amuont");
  CHECK_REFUSED(iceberg::upsert(target, three), usage_error, "no identifier fields");
  CHECK_REFUSED(iceberg::upsert(target, batch_of({id_field}, "[[1]]"), {"status"}), usage_error,
                "lacks the key column 'status'");
  CHECK_REFUSED(iceberg::update(target, {}), usage_error, "at least one column");
  CHECK_REFUSED(iceberg::update(target, {{"id", number(1)}, {"ID", number(2)}}), usage_error, "set twice");
  CHECK_REFUSED(iceberg::update(target, {{"id", cp::literal(1.5)}}), data_error, "column 'id'");
  CHECK_REFUSED(iceberg::delete_where(target, cp::is_null(col("nope"))), usage_error, "nope");
  CHECK_REFUSED(iceberg::delete_where(target, {}), usage_error, "needs a condition");
  CHECK_REFUSED(iceberg::merge(target, three, {"id"}, {when_matched(cp::is_null(col("status"))).remove()}),
                usage_error, "source.status or target.status");
  CHECK_REFUSED(
      iceberg::merge(target, three, {"id"}, {when_not_matched(cp::is_null(col("target.id"))).insert()}),
      usage_error, "no target row");
  std::stop_source stop;
  CHECK_THROWS_AS(
      iceberg::insert(target, interrupted(three, [&] { stop.request_stop(); }), {.stop = stop.get_token()}),
      tailrace::cancelled_error);
  CHECK(files_under(folder.path()) == before);
}

TEST_CASE("a merge fails if another writer touched what it read") {
  using tailrace::isolation_level;
  in_every_mode([](table const& target, write_options chosen) {
    auto const other = iceberg::open(target.version().root);
    auto const upsert_beside = [&](auto meanwhile) {
      return iceberg::upsert(target, interrupted({{1, "x", 0}, {5, "x", 0}}, meanwhile), {"id"}, chosen);
    };
    iceberg::insert(target, three);
    CHECK_THROWS_AS(upsert_beside([&] { iceberg::delete_where(other, id_is(1), chosen); }),
                    tailrace::conflict_error);
    CHECK_THROWS_AS(upsert_beside([&] { iceberg::insert(other, rows{{5, "y", 0}}); }),
                    tailrace::conflict_error);
    upsert_beside([&] { iceberg::insert(other, rows{{4, "y", 0}}); });
    chosen.isolation = isolation_level::snapshot;
    upsert_beside([&] { iceberg::insert(other, rows{{5, "y", 0}}); });
    CHECK(spell(rows_of(target)) == "1x0 2b20 3c30 4y0 5x0 5y0");
  });
}

TEST_CASE("a fault at any call of a merge leaves the old table or the new one") {
  for (int const version : {2, 3}) {
    struct state {
      support::temp_folder folder;
      std::set<std::string> files;
    };
    auto const prepare = [&] {
      state made;
      iceberg::insert(make_table(made.folder.path(), format(version)), three);
      made.files = files_under(made.folder.path());
      return made;
    };
    auto const operate = [](state const& at) {
      iceberg::upsert(iceberg::open(at.folder.path()), rows{{2, "x", 0}}, {"id"}, {.mode = merge_on_read});
    };
    auto const verify = [](state const& at, support::outcome const& result) {
      auto const found = spell(rows_of(iceberg::open(at.folder.path())));
      if (!result.unknown || found != spell(three))
        CHECK(found == (result.failed && !result.unknown ? spell(three) : "1a10 2x0 3c30"));
      if (result.failed && !result.unknown) CHECK(files_under(at.folder.path()) == at.files);
    };
    CHECK(support::sweep_faults(prepare, operate, verify, {support::fault_kind::fail}) > 20);
  }
}
