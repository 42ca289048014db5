#include <arrow/builder.h>

#include "any_table/iceberg_table.hpp"
#include "tailrace/columnar/structs.hpp"
#include "tailrace/iceberg/catalog.hpp"

namespace tailrace::any {
namespace detail {

template class generic_table<iceberg::table>;
template class generic_log<iceberg::table>;

namespace {

/// A count is unset where the writer did not record it.
struct history_row {
  timestamp commit_time;
  std::int64_t snapshot_id = 0;
  std::optional<std::int64_t> parent_id;
  std::string operation;
  std::optional<std::int64_t> inserted;
  std::optional<std::int64_t> updated;
  std::optional<std::int64_t> deleted;
  std::optional<std::int64_t> copied;

  static constexpr auto columns() {
    using columnar::column;
    using row = history_row;
    return std::tuple{column{"commit_time", &row::commit_time}, column{"snapshot_id", &row::snapshot_id},
                      column{"parent_id", &row::parent_id},     column{"operation", &row::operation},
                      column{"inserted", &row::inserted},       column{"updated", &row::updated},
                      column{"deleted", &row::deleted},         column{"copied", &row::copied}};
  }

  void count(insert_summary const& counts) { inserted = counts.inserted; }
  void count(update_summary const& counts) {
    std::tie(updated, copied) = std::pair(counts.updated, counts.copied);
  }
  void count(delete_summary const& counts) {
    std::tie(deleted, copied) = std::pair(counts.deleted, counts.copied);
  }
  void count(merge_summary const& counts) {
    std::tie(inserted, updated, deleted, copied) =
        std::tuple(counts.inserted, counts.updated(), counts.deleted(), counts.copied);
  }
};

history_row row_of(iceberg::history_entry const& entry) {
  history_row row{entry.time, entry.snapshot.id, entry.snapshot.parent_id, entry.snapshot.operation};
  if (auto const counts = parse_summary(entry.summary)) {
    std::visit([&](auto const& each) { row.count(each); }, *counts);
  } else if (row.operation == "append") {
    row.inserted = tailrace::detail::parse_integer(text_option(entry.summary, "added-records").value_or(""));
  }
  return row;
}

}  // namespace

columnar::batch iceberg_table::history() const {
  std::vector<history_row> rows;
  auto const keys = std::make_shared<arrow::StringBuilder>();
  auto const values = std::make_shared<arrow::StringBuilder>();
  arrow::MapBuilder summaries(arrow::default_memory_pool(), keys, values);
  for (auto const& entry : source().history()) {
    rows.push_back(row_of(entry));
    columnar::check(summaries.Append());
    for (auto const& [key, value] : entry.summary) columnar::check(keys->Append(key) & values->Append(value));
  }
  auto const counted = columnar::to_batch(rows);
  return columnar::unwrap(
      counted->AddColumn(counted->num_columns(), "summary", columnar::unwrap(summaries.Finish())));
}

iceberg::table load_iceberg(address const& place) {
  auto const found = place.catalog.empty()
                         ? iceberg::open(place.table, place.settings)
                         : iceberg::catalog(place.catalog, place.settings).load(place.table);
  return place.ref.empty() ? found : found.at_ref(place.ref);
}

iceberg::table make_iceberg(address const& place, create_request const& request) {
  iceberg::table_definition const definition{.schema = request.schema,
                                             .key = request.key,
                                             .partition_by = request.partition_by,
                                             .properties = request.properties};
  return place.catalog.empty()
             ? iceberg::create(place.table, definition, place.settings)
             : iceberg::catalog(place.catalog, place.settings).create(place.table, definition);
}

std::shared_ptr<table> open_iceberg(address const& place) {
  return std::make_shared<iceberg_table>(load_iceberg(place), place);
}

std::shared_ptr<table> create_iceberg(address const& place, create_request const& request) {
  return std::make_shared<iceberg_table>(make_iceberg(place, request), place);
}

std::vector<std::string_view> iceberg_option_names() { return iceberg::catalog_option_names(); }

}  // namespace detail

std::shared_ptr<arrow::Field> parse_field(std::string const& name, std::string_view type) {
  std::string lower(tailrace::detail::trim(type));
  std::ranges::transform(lower, lower.begin(), tailrace::detail::to_lower);
  try {
    return iceberg::to_arrow(iceberg::field{.name = name, .type = iceberg::parse_primitive(lower)});
  } catch (error const&) {
    fail<usage_error>(
        "'{}' is not a type; give boolean, int, long, float, double, decimal(P,S), date, time, timestamp, "
        "timestamptz, string, uuid or binary",
        type);
  }
}

}  // namespace tailrace::any
