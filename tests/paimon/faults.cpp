// A fault at every storage and catalog call of each operation.

#include "paimon/mock_catalog.hpp"

namespace paimon_test::faults_cases {

using support::fault_kind;
using support::outcome;

std::string const old_rows = "1|a|1 2|a|2";

/// One table, put back as it was for each run.
struct fault_bench {
  mock_catalog mock;
  paimon::managed_table table = mock.create();

  int reset() {
    fs::remove_all(mock.root);
    put(mock.root + "/dt=a/h=1/old", "1\n");
    put(mock.root + "/dt=a/h=2/old", "2\n");
    mock.partitions = {{spec_of("a", "1"), nullptr}, {spec_of("a", "2"), nullptr}};
    return 0;
  }

  template <class Operate, class Verify>
  int sweep(Operate operate, Verify verify) {
    return support::sweep_faults([&] { return reset(); }, [&](int) { operate(); },
                                 [&](int, outcome const& result) {
                                   // Its lock shows ThreadSanitizer that the mock has answered.
                                   mock.server.take_requests();
                                   verify(result);
                                   CHECK(support::open_files_under(mock.root) == 0);
                                 });
  }
};

bool holds(std::string const& rows, std::vector<std::string> const& wanted) {
  return std::ranges::all_of(wanted, [&](auto const& row) { return rows.find(row) != std::string::npos; });
}

TEST_CASE_FIXTURE(fault_bench, "a failed append leaves the old rows, and says so if it leaves more") {
  auto const rows = event_rows(R"([[3, "a", 1], [4, "b", 1]])");
  auto const verify = [&](outcome const& result) {
    auto const now = read(table);
    if (result.unknown) {
      CHECK(holds(now, {old_rows}));
    } else {
      CHECK(now == (result.failed ? old_rows : old_rows + " 3|a|1 4|b|1"));
    }
    if (result.kind != fault_kind::outage) CHECK(files_under(mock.root).size() == (result.failed ? 2 : 4));
  };
  CHECK(sweep([&] { paimon::append(table, rows); }, verify) > 50);
}

TEST_CASE_FIXTURE(fault_bench, "a failed overwrite never loses both the old rows and the new") {
  auto const rows = event_rows(R"([[3, "a", 1], [4, "a", 3]])");
  auto const operate = [&] { paimon::overwrite(table, rows, {{"dt", "a"}}); };
  auto const verify = [&](outcome const& result) {
    auto const now = read(table);
    if (result.unknown) {
      CHECK((holds(now, {old_rows}) || holds(now, {"3|a|1", "4|a|3"})));
      operate();
    }
    CHECK(read(table) == (result.failed && !result.unknown ? old_rows : "3|a|1 4|a|3"));
  };
  CHECK(sweep(operate, verify) > 50);
}

TEST_CASE_FIXTURE(fault_bench, "a power cut during an overwrite leaves all old rows or all new ones") {
  auto const rows = event_rows(R"([[3, "a", 1], [4, "a", 3]])");
  support::sweep_power_cuts([&] { reset(); }, [&] { paimon::overwrite(table, rows, {{"dt", "a"}}); },
                            [&](bool reported) {
                              auto const now = read(table);
                              CHECK((holds(now, {old_rows}) || holds(now, {"3|a|1", "4|a|3"})));
                              if (reported) CHECK(now == "3|a|1 4|a|3");
                            });
}

TEST_CASE_FIXTURE(fault_bench, "a failed drop leaves each partition whole or unreadable") {
  auto const verify = [&](outcome const& result) {
    CHECK(read(table) == (mock.partitions.empty() ? "" : old_rows));
    if (!result.failed) CHECK(files_under(mock.root).empty());
  };
  CHECK(sweep([&] { drop_partitions(table, specs({"dt=a"})); }, verify) > 10);
}

TEST_CASE_FIXTURE(fault_bench, "a failed add can be run again") {
  auto const wanted = specs({"dt=b/h=1", "dt=c/h=1"});
  auto const verify = [&](outcome const& result) {
    CHECK((mock.partitions.size() == 4 || (result.failed && mock.partitions.size() == 2)));
    add_partitions(table, wanted, if_exists::skip);
    CHECK(fs::is_directory(mock.root + "/dt=c/h=1"));
    CHECK(listed(table) == "a|1 a|2 b|1 c|1");
  };
  CHECK(sweep([&] { add_partitions(table, wanted); }, verify) > 10);
}

TEST_CASE_FIXTURE(fault_bench, "a failed repair deletes nothing, and changes nothing if a listing failed") {
  auto const operate = [&] {
    mock.partitions[spec_of("gone", "1")];
    fs::create_directories(mock.root + "/dt=b/h=1");
    repair_partitions(table, {repair_mode::sync});
  };
  auto const verify = [&](outcome const& result) {
    CHECK(read(table) == old_rows);
    if (!result.failed) {
      CHECK(listed(table) == "a|1 a|2 b|1");
    } else if (result.message.find("register") == std::string::npos) {
      CHECK(listed(table) == "a|1 a|2 gone|1");
    }
  };
  CHECK(sweep(operate, verify) > 10);
}

TEST_CASE("a failed read throws, and never gives fewer rows") {
  for (auto const& [format, codec] :
       {std::pair{"parquet", "none"}, {"orc", "none"}, {"csv", "none"}, {"json", "gzip"}, {"csv", "lz4"}}) {
    CAPTURE(format);
    temp_folder const folder;
    auto const table =
        paimon::open_folder(folder.path(), events({{"file.format", format}, {"compression", codec}}));
    paimon::append(table, event_rows(R"([[1, "a", 1], [2, "a", 2]])"));
    CHECK(support::sweep_faults([] { return std::string(); }, [&](std::string& rows) { rows = read(table); },
                                [&](std::string const& rows, outcome const& result) {
                                  CHECK((result.failed || rows == old_rows));
                                },
                                {fault_kind::fail, fault_kind::truncate, fault_kind::delay}) > 5);
  }
}

}  // namespace paimon_test::faults_cases
