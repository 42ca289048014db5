// Tables whose partitions the catalog manages.

#include "paimon/mock_catalog.hpp"

namespace paimon_test::managed_cases {

paimon::definition by_number() {
  return {arrow::schema({{"id", arrow::int32()}, {"p", arrow::int32()}}), {"p"}, {{"file.format", "csv"}}};
}

TEST_CASE("only registered partitions are read") {
  mock_catalog mock;
  auto const table = mock.create();
  put(mock.root + "/dt=stray/h=1/x", "9\n");
  CHECK(read(table).empty());
  CHECK(listed(table).empty());

  paimon::append(table, event_rows(R"([[1, "a", 1], [2, "a", 2]])"));
  mock.partitions[spec_of("gone", "1")];
  support::call_log const log;
  CHECK(read(table, {"h = 1"}) == "1|a|1");
  auto const folders = log.locations(io::operation::list);
  CHECK(std::set(folders.begin(), folders.end()) ==
        std::set{mock.root + "/dt=a/h=1", mock.root + "/dt=gone/h=1"});
  CHECK(listed(table) == "a|1 a|2 gone|1");
}

TEST_CASE("a catalog error fails the read, which never turns to the folders") {
  mock_catalog mock;
  auto const table = mock.create();
  paimon::append(table, event_rows(R"([[1, "a", 1]])"));
  support::call_log const log;
  for (support::http_reply const& reply : std::vector<support::http_reply>{
           {400},
           {401, ""},
           {403},
           {404},
           {500},
           {501},
           {503},
           {302},
           {200, ""},
           {200, "<html>"},
           {200, "[]"},
           {200, R"({"partitions": {}})"},
           {200, R"({"partitions": [{"spec": {"dt": "a"}}]})"},
           {200, R"({"partitions": [{"spec": {"dt": "a", "h": "1", "x": "1"}}]})"},
           {200, R"({"partitions": [{"spec": {"dt": "", "h": "1"}}]})"},
           {200, R"({"nextPageToken": "again"})"},
           {200, std::string(100'000, '[') + std::string(100'000, ']')},
           {.drop = true}}) {
    CAPTURE(reply.status);
    CAPTURE(reply.body.substr(0, 80));
    mock.intercept = [&](auto const&) { return reply; };
    CHECK_THROWS_AS(read(table), error);
    CHECK_THROWS_AS(read(table, {"h = 1"}), error);
    CHECK_THROWS_AS(listed(table), error);
  }
  CHECK(log.locations(io::operation::list).empty());
}

TEST_CASE("a partition's own location and format are honoured for reading, and refused for writing") {
  mock_catalog mock;
  auto const table = mock.create();
  temp_folder const outside;
  put(outside / "x", "1\n");
  put(mock.root + "/dt=a/h=1/unused", "9\n");
  put(mock.root + "/dt=b/h=1/x", R"({"id": 2})");
  mock.partitions[spec_of("a", "1")] = {{"path", "file:" + outside.path()}};
  mock.partitions[spec_of("b", "1")] = {{"file.format", "JSON"}, {"path", mock.root + "/dt=b/h=1/"}};
  CHECK(read(table) == "1|a|1 2|b|1");
  CHECK_FAILS(paimon::append(table, event_rows(R"([[3, "a", 1]])")), unsupported_error,
              "dt=a/h=1 of db.t has a location");
  CHECK_FAILS(paimon::overwrite(table, event_rows("[]"), {{"dt", "a"}}), unsupported_error, "has a location");
  CHECK_FAILS(paimon::append(table, event_rows(R"([[3, "b", 1]])")), unsupported_error,
              "its own file.format");

  for (auto const& [name, value, reason] :
       std::vector<std::array<std::string, 3>>{{"file.format", "mosaic", "mosaic"},
                                               {"path", "relative", "not absolute"},
                                               {"path", "hdfs://name/x", "neither local nor on S3"},
                                               {"path", mock.root + "/dt=b", "overlaps"},
                                               {"path", mock.warehouse.path(), "overlaps"},
                                               {"path", outside / "inner", "overlaps"}}) {
    mock.partitions[spec_of("c", "1")] = {{name, value}};
    CHECK_FAILS(read(table), unsupported_error, reason.c_str());
    CHECK_FAILS(read(table), unsupported_error, "dt=c/h=1");
  }

  auto const report = repair_partitions(table, {repair_mode::sync});
  CHECK(report.dropped.empty());
  CHECK(report.skipped.size() == 2);
  drop_partitions(table, specs({"dt=a"}));
  CHECK(fs::exists(outside / "x"));
  CHECK(fs::exists(mock.root + "/dt=a/h=1/unused"));
}

TEST_CASE("a write registers after it publishes, and an overwrite deletes last") {
  mock_catalog mock;
  auto const table = mock.create(events({{"dynamic-partition-overwrite", "false"}}));
  paimon::append(table, event_rows(R"([[1, "a", 1]])"));
  put(mock.root + "/dt=stray/h=1/x", "9\n");
  put(mock.root + "/dt=b/h=1/remains", "9\n");
  std::string when_registering;
  mock.intercept = [&](auto const& request) {
    if (request.body.find("partitionSpecs") != std::string::npos) {
      when_registering = read(paimon::open_folder(mock.root, events()));
    }
    return std::nullopt;
  };
  paimon::overwrite(table, event_rows(R"([[2, "b", 1]])"));
  CHECK(when_registering == "1|a|1 2|b|1 9|b|1 9|stray|1");
  CHECK(read(table) == "2|b|1");
  CHECK(listed(table) == "a|1 b|1");
  CHECK(fs::exists(mock.root + "/dt=stray/h=1/x"));
}

TEST_CASE("012 under an INT key names p=12, with rows and without") {
  for (auto const* rows : {"[[1]]", "[]"}) {
    mock_catalog mock;
    paimon::overwrite(mock.create(by_number()), ids(rows), {{"p", "012"}});
    CHECK(mock.partitions == std::map<json, json>{{{{"p", "12"}}, nullptr}});
    CHECK(fs::is_directory(mock.root + "/p=12"));
    CHECK_FALSE(fs::exists(mock.root + "/p=012"));
  }
}

TEST_CASE("a repaired p=010 is found, overwritten and dropped as 10") {
  mock_catalog mock;
  auto const table = mock.create(by_number());
  put(mock.root + "/p=010/x", "1\n");
  repair_partitions(table);
  CHECK(read(table, {"p = 10"}) == "1|10");
  paimon::overwrite(table, ids("[[2]]"), {{"p", "10"}});
  CHECK(read(table) == "2|10");
  CHECK(drop_partitions(table, specs({"p=10"})).dropped.size() == 2);
  CHECK_FALSE(fs::exists(mock.root + "/p=010"));
}

TEST_CASE("sync keeps the NULL partition of a value-only table, and any other that a walk does not see") {
  mock_catalog mock;
  auto const table = mock.create(events(value_only));
  paimon::append(table, event_rows(R"([[1, null, null]])"));
  put(mock.root + "/_a/1/x", "2\n");
  mock.partitions[spec_of("_a", "1")];
  mock.calls();
  auto const report = repair_partitions(table, {repair_mode::sync});
  CHECK((report.added.empty() && report.dropped.empty() && report.skipped.empty()));
  CHECK(mock.calls() == "GET partitions");
  CHECK(read(table) == "1|null|null 2|_a|1");
}

TEST_CASE("repair reports what it passes over, and never touches a file") {
  mock_catalog mock;
  auto const table = mock.create();
  for (auto const* name : {"dt=a/h=1/x", "dt=a/h=x/x", "dt=a%20b/h=1/x", "dt=a:b/h=1/x", "dt=a/h=2",
                           "dt= /h=1/x", "dt=\xFF/h=1/x", "other/x", "_temporary/x"}) {
    put(io::join(mock.root, name), "1\n");
  }
  fs::create_directories(mock.root + "/dt=empty/h=1");
  mock.partitions[spec_of("gone", "1")];
  auto const files = files_under(mock.root);

  auto const dry = repair_partitions(table, {repair_mode::sync, true});
  CHECK(dry.added == std::vector<partition_values>{{"a", "1"}, {"empty", "1"}});
  CHECK(dry.dropped == std::vector<partition_values>{{"gone", "1"}});
  std::vector<std::string> skipped;
  for (auto const& entry : dry.skipped) skipped.push_back(entry.path);
  CHECK(skipped == std::vector<std::string>{"dt= /h=1", "dt=a%20b/h=1", "dt=a/h=2", "dt=a/h=x", "dt=a:b/h=1",
                                            "dt=\xFF/h=1", "other"});
  CHECK(dry.skipped[4].reason.ends_with("rename it to dt=a%3Ab/h=1"));
  CHECK(listed(table) == "gone|1");
  repair_partitions(table);
  CHECK(listed(table) == "a|1 empty|1 gone|1");
  repair_partitions(table, {repair_mode::drop});
  CHECK(listed(table) == "a|1 empty|1");
  CHECK(files_under(mock.root) == files);

  fs::rename(mock.root, mock.warehouse / "moved");
  CHECK_FAILS(repair_partitions(table, {repair_mode::sync}), not_found_error, "does not exist");
  CHECK(mock.partitions.size() == 2);
}

TEST_CASE("no value or link takes an add or a drop outside the table") {
  mock_catalog mock;
  auto const table = mock.create(events(value_only));
  put(mock.warehouse / "1/precious", "1\n");
  for (auto const* spec : {"dt=../h=1", "dt=./h=1", "dt=%2E%2E/h=1"}) {
    CHECK_THROWS_AS(add_partitions(table, specs({spec})), usage_error);
    CHECK_THROWS_AS(drop_partitions(table, specs({spec})), usage_error);
  }
  add_partitions(table, std::vector<partition_spec>{{{"dt", "a/../.."}, {"h", "1"}}});
  CHECK(fs::is_directory(mock.root + "/a%2F..%2F../1"));
  drop_partitions(table, specs({"h=1"}));

  mock.partitions = {{spec_of("..", "1"), nullptr}, {spec_of("a", "1"), nullptr}};
  CHECK_FAILS(drop_partitions(table, specs({"h=1"})), data_error, "names no folder");
  CHECK_FAILS(read(table), data_error, "names no folder");
  CHECK(mock.partitions.size() == 2);

  fs::create_directory_symlink(mock.warehouse.path(), mock.root + "/link");
  mock.partitions = {
      {spec_of("link", "1"), nullptr}, {spec_of("a", "1"), nullptr}, {spec_of("a", "2"), nullptr}};
  CHECK_FAILS(drop_partitions(table, specs({"h=1"})), unsupported_error, "is a link");
  CHECK_FAILS(add_partitions(table, specs({"dt=link/h=2"})), unsupported_error, "is a link");
  CHECK(mock.partitions.size() == 3);

  put(mock.root + "/a/2/_temporary/x", "");
  fs::create_directory_symlink(mock.warehouse / "1", mock.root + "/a/1");
  fs::create_directory_symlink(mock.warehouse / "1", mock.root + "/a/2/inner");
  drop_partitions(table, specs({"dt=a"}));
  CHECK(fs::is_empty(mock.root + "/a"));
  CHECK(files_under(mock.warehouse.path()) == std::set<std::string>{"1/precious"});
}

}  // namespace paimon_test::managed_cases
