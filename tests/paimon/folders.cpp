// Tables whose partitions are their folders.

#include "paimon/tables.hpp"
#include "tailrace/scan/split_text.hpp"

namespace paimon_test::folders_cases {

static_assert(columnar::batch_source<paimon::folder_table> && stateful_source<paimon::folder_table>);
static_assert(!log_source<paimon::folder_table> && !log_source<paimon::managed_table>);
static_assert(partition_source<paimon::folder_table> && !managed_partition_source<paimon::folder_table>);
static_assert(columnar::batch_source<paimon::managed_table> &&
              managed_partition_source<paimon::managed_table>);

TEST_CASE("hidden entries and foreign folders are never read") {
  temp_folder const outer;
  auto const root = outer / "_ancestor/.table";
  for (auto const* name : {"dt=a/h=1/x", "dt=a/h=1/deeper/y.txt"}) put(io::join(root, name), "1\n");
  for (auto const* name :
       {"dt=a/h=1/_SUCCESS", "dt=a/h=1/.x.crc", "dt=a/h=1/_temporary/0/x", "dt=a/h=1/__magic/x",
        "dt=a/.hive-staging_1/h=1/x", "dt=a/h=2", "dt=a/x", "h=1/dt=a/x", "DT=a/h=1/x", "x"}) {
    put(io::join(root, name), "9\n");
  }
  put(root + "/dt=b/h=1/empty", "");
  auto const table = paimon::open_folder(root, events());
  CHECK(read(table) == "1|a|1 1|a|1");
  CHECK(listed(table) == "a|1 b|1");
  CHECK_FAILS(read(paimon::open_folder(outer / "mistyped", events())), not_found_error, "does not exist");
}

TEST_CASE("values of every type name their folders as in Paimon") {
  auto const columns = arrow::schema({{"id", arrow::int32()},
                                      {"a%b", arrow::utf8()},
                                      {"day", arrow::date32()},
                                      {"n", arrow::decimal128(4, 2)},
                                      {"b", arrow::boolean()},
                                      {"at", arrow::timestamp(arrow::TimeUnit::MILLI)}});
  std::vector<std::string> const keys{"a%b", "day", "n", "b", "at"};
  auto const rows = rows_of(columns, R"([[1, "../é:", 19723, "1.50", true, 1500]])");
  auto const folder_for = [&](options const& settings) {
    temp_folder const folder;
    auto const table = paimon::open_folder(folder.path(), {columns, keys, settings});
    paimon::append(table, rows);
    CHECK(read(table, {"day = 2024-01-01", "n = 1.5", "b = true", "at > 1970-01-01"}) == text_of(rows));
    return std::string(io::parent(*files_under(folder.path()).begin()));
  };
  CHECK(folder_for({}) == "a%25b=..%2Fé%3A/day=19723/n=1.50/b=true/at=1970-01-01 00%3A00%3A01.500");
  CHECK(folder_for({{"partition.legacy-name", "false"}}).find("/day=2024-01-01/") != std::string::npos);
  CHECK_FAILS(folder_for(value_only), data_error, "is hidden");
}

TEST_CASE("NULL and blank values share the default partition") {
  for (auto const& settings : {options{}, value_only, options{{"partition.default-name", "none"}}}) {
    temp_folder const folder;
    auto const table = paimon::open_folder(folder.path(), events(settings));
    CHECK(paimon::append(table, event_rows(R"([[1, null, null], [2, " ", null], [3, "a", 1]])")).partitions ==
          2);
    CHECK(read(table, {"dt is null"}) == "1|null|null 2|null|null");
    CHECK(read(table, {"h != 5"}) == "3|a|1");
    CHECK(listed(table) == "a|1 null|null");
  }
}

TEST_CASE("a filter lists only what it allows, and finds every spelling") {
  temp_folder const folder;
  for (auto const* name : {"dt=a/h=010/x", "dt=a/h=10/x", "dt=a/h=9/x", "dt=b/h=10/x", "dt=c%20d/h=1/x"}) {
    put(folder / name, "1\n");
  }
  auto const table = paimon::open_folder(folder.path(), events());
  {
    support::call_log const log;
    CHECK(read(table, {"dt = a", "h = 10"}) == "1|a|10 1|a|10");
    auto const folders = log.locations(io::operation::list);
    CHECK(std::set(folders.begin(), folders.end()) ==
          std::set{folder / "dt=a", folder / "dt=a/h=010", folder / "dt=a/h=10"});
  }
  CHECK(read(table, {"h < 10"}) == "1|a|9 1|c d|1");
  CHECK(read(table, {"dt = 'c d'"}) == "1|c d|1");
  CHECK(read(table, {"dt = a", "dt = b"}).empty());
  CHECK(listed(table) == "a|9 a|10 b|10 c d|1");
  CHECK(listed(table, specs({"h=10", "dt=a"})) == "a|9 a|10 b|10");

  put(folder / "dt=z/h=x/x", "1\n");
  CHECK(read(table, {"dt = b"}) == "1|b|10");
  CHECK_FAILS(read(table), data_error, "dt=z/h=x has no valid INT");
  fs::rename(folder / "dt=z/h=x", folder / "dt=z/h=1");
  fs::rename(folder / "dt=z", folder / "dt=%7A");
  CHECK_FAILS(read(table), data_error, "rename it to dt=z/h=1");
}

TEST_CASE("a split is read by another handle without listing, and fails if its file is gone") {
  temp_folder const folder;
  paimon::append(paimon::open_folder(folder.path(), events()),
                 event_rows(R"([[1, "a:/", 1], [2, "b", null]])"));
  auto const text = serialize(scan(paimon::open_folder(folder.path(), events())).plan(reading::rows));
  auto const other = scan(paimon::open_folder(folder.path(), events()));
  {
    support::call_log const log;
    CHECK(text_of(other.rows(parse_split(text))) == "1|a:/|1 2|b|null");
    CHECK(log.locations(io::operation::list).empty());
  }
  fs::remove_all(folder / "dt=b");
  CHECK_THROWS_AS(text_of(other.rows(parse_split(text))), io_error);
}

TEST_CASE("an overwrite replaces what it names or writes to, and nothing hidden") {
  temp_folder const folder;
  auto const table = paimon::open_folder(folder.path(), events());
  paimon::append(table, event_rows(R"([[1, "a", 1], [2, "a", 2], [3, "b", 1]])"));
  put(folder / "dt=a/h=01/deeper/x", "4\n");
  std::set<std::string> const hidden{"_temporary/.tmp.other", "dt=a/h=1/_SUCCESS",
                                     "dt=a/h=1/_temporary/.tmp.other"};
  for (auto const& name : hidden) put(folder / name, "9\n");

  SUBCASE("dynamic") {
    CHECK(paimon::overwrite(table, event_rows(R"([[5, "a", 1], [6, "c", 1]])")).removed_files == 2);
    CHECK(read(table) == "2|a|2 3|b|1 5|a|1 6|c|1");
    CHECK(paimon::overwrite(table, event_rows("[]")).removed_files == 0);
  }
  SUBCASE("static, by the leading key") {
    paimon::overwrite(table, event_rows(R"([[5, "a", 3]])"), {{"dt", "a"}});
    CHECK(read(table) == "3|b|1 5|a|3");
  }
  SUBCASE("static, without the partition columns") {
    paimon::overwrite(table, ids("[[5]]"), {{"h", "1"}, {"dt", "a"}});
    CHECK(read(table) == "2|a|2 3|b|1 5|a|1");
  }
  SUBCASE("the whole table") {
    paimon::overwrite(paimon::open_folder(folder.path(), events({{"dynamic-partition-overwrite", "false"}})),
                      event_rows("[]"));
    CHECK(read(table).empty());
  }
  SUBCASE("refused") {
    CHECK_FAILS(paimon::overwrite(table, event_rows(R"([[5, "b", 1]])"), {{"dt", "a"}}), data_error,
                "is for dt=a");
    CHECK_FAILS(paimon::overwrite(table, ids("[[5]]"), {{"h", "1"}}), usage_error, "dt is missing");
    CHECK_FAILS(paimon::overwrite(table, ids("[[5]]"), {{"dt", "a"}}), usage_error,
                "lack the partition column 'h'");
    CHECK(read(table) == "1|a|1 2|a|2 3|b|1 4|a|1");
  }
  CHECK(std::ranges::includes(files_under(folder.path()), hidden));
}

TEST_CASE("nothing shows before a commit, and nothing stays without one") {
  temp_folder const folder;
  auto const table =
      paimon::open_folder(folder.path(), events({{"write-buffer-size", "1"}, {"target-file-size", "8"}}));
  auto const rows = event_rows(R"([[1, "a", 1], [2, "b", 1], [3, "a", 1], [4, "a", 1], [5, "a", 1]])")[0];
  {
    paimon::writer out(table);
    out.write(rows);
    CHECK(files_under(folder.path()).size() == 3);
    CHECK(listed(table).empty());
    CHECK_THROWS_AS(out.write(ids("[[1]]")[0]), usage_error);
    CHECK_FAILS(out.commit(), usage_error, "has failed");
  }
  CHECK(files_under(folder.path()).empty());
  CHECK(paimon::append(table, std::array{rows, rows}).files == 6);
  CHECK(read(table) == text_of(std::array{rows, rows}));
}

TEST_CASE("links are read through, but never written or deleted through") {
  temp_folder const folder;
  temp_folder const outside;
  put(outside / "h=1/x", "1\n");
  fs::create_directory_symlink(outside.path(), folder / "dt=a");
  fs::create_directories(folder / "dt=b/h=1");
  fs::create_directory_symlink(outside / "h=1", folder / "dt=b/h=1/more");
  auto const table = paimon::open_folder(folder.path(), events());
  CHECK(read(table) == "1|a|1 1|b|1");
  CHECK_FAILS(paimon::append(table, event_rows(R"([[2, "a", 1]])")), unsupported_error, "is a link");
  CHECK_FAILS(paimon::overwrite(table, event_rows(R"([[2, "b", 1]])")), unsupported_error, "behind a link");
  CHECK(files_under(outside.path()) == std::set<std::string>{"h=1/x"});

  fs::create_directory_symlink(outside / "unmounted", folder / "dt=c");
  CHECK_FAILS(read(table), io_error, "leads to no folder");
  fs::create_directory_symlink(".", folder / "dt=b/h=1/loop");
  CHECK_FAILS(read(table, {"dt = b"}), io_error, "link that loops");
}

}  // namespace paimon_test::folders_cases
