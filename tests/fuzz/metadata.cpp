#include "tailrace/iceberg/lineage.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"
#include "tailrace/iceberg/read/defaults.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::iceberg;
  try {
    auto const table = parse_metadata({reinterpret_cast<char const*>(data), size}, "input");
    lineage const history(*table, table->head());
    for (auto const& step : history.steps()) {
      summary_count(*step.snapshot, "added-data-files");
      summary_of(*step.snapshot);
    }
    to_arrow(table->current_schema());
    for (field const& column : table->current_schema().fields) default_of(column, &field::initial_default);
  } catch (tailrace::error const&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
