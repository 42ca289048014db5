// The examples of docs/paimon.md.

#include "paimon/mock_catalog.hpp"

namespace paimon_test::manual_cases {

TEST_CASE("the manual's managed table") {
  mock_catalog mock;
  auto const uri = "paimon+" + mock.server.url();
  std::string const token = "token";
  auto const schema = events().schema;
  auto const batches = event_rows(R"([[1, "2027-01-01", 9], [2, "2027-01-02", 9]])");
  std::string seen;
  auto const use = [&](columnar::batch const& rows) { seen += text_of(std::array{rows}); };

  namespace cp = arrow::compute;
  tailrace::paimon::catalog const catalog(uri, {{"warehouse", "lake"}, {"token", token}});
  auto const events = std::get<tailrace::paimon::managed_table>(
      catalog.create("shop", "events", {schema, {"dt", "h"}, {{"metastore.partitioned-table", "true"}}}));

  tailrace::paimon::append(events, batches);
  auto const one_day = cp::equal(cp::field_ref("dt"), cp::literal("2027-01-02"));
  for (auto const& batch : tailrace::scan(events).where(one_day).rows()) use(batch);

  tailrace::drop_partitions(events, std::array{tailrace::parse_partition_spec("dt=2027-01-01")});
  auto const report = tailrace::repair_partitions(events, {tailrace::repair_mode::sync, /*dry_run=*/true});

  CHECK(seen == "2|2027-01-02|9");
  CHECK(report.added.empty());

  auto const path = mock.root;
  auto const folder =
      tailrace::paimon::open_folder(path, {schema, {"dt", "h"}, {{"file.format", "parquet"}}});
  CHECK(read(folder) == seen);
}

}  // namespace paimon_test::manual_cases
