#pragma once

// A table's metadata file, as plain values. See parse_metadata.hpp for reading one.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tailrace/iceberg/types.hpp"
#include "tailrace/time/timestamp.hpp"

namespace tailrace::iceberg {

inline constexpr std::string_view main_branch = "main";

struct partition_field {
  /// 0 for a transform of several columns, which is read as an unknown one.
  std::int32_t source_id = 0;
  std::int32_t field_id = 0;
  std::string name;
  /// As metadata spells it, such as "bucket[16]".
  std::string transform;
};

struct partition_spec {
  std::int32_t id = 0;
  std::vector<partition_field> fields;

  bool unpartitioned() const {
    return std::ranges::all_of(fields, [](partition_field const& each) { return each.transform == "void"; });
  }
};

struct snapshot {
  std::int64_t id = 0;
  std::optional<std::int64_t> parent_id;
  std::int64_t sequence_number = 0;
  /// The writer's own stamp, which is not always the commit's time; see lineage.hpp.
  timestamp time{};
  std::string manifest_list;
  /// Format 1 may name the manifests here instead.
  std::vector<std::string> manifests;
  /// Empty if there is no summary.
  std::string operation;
  /// Left as JSON text, since few are ever looked at; see `summary_of`.
  std::string summary_json;
  std::optional<std::int32_t> schema_id;
  std::optional<std::int64_t> first_row_id;
  std::optional<std::int64_t> added_rows;
};

struct snapshot_ref {
  std::int64_t snapshot_id = 0;
  bool is_tag = false;
  std::optional<std::int64_t> min_snapshots_to_keep;
  std::optional<std::int64_t> max_snapshot_age_ms;
  std::optional<std::int64_t> max_ref_age_ms;
};

struct snapshot_log_entry {
  std::int64_t snapshot_id = 0;
  timestamp time{};
};

struct table_metadata {
  /// The JSON that this was parsed from, so that a writer can keep the members that are not here.
  std::string text;
  std::int32_t format_version = 2;
  /// Format 1 may have none.
  std::string uuid;
  std::string location;
  std::int64_t last_sequence_number = 0;
  timestamp last_updated{};
  std::int32_t last_column_id = 0;
  std::int32_t last_partition_id = 999;
  std::optional<std::int64_t> next_row_id;
  std::vector<schema> schemas;
  std::int32_t current_schema_id = 0;
  std::vector<partition_spec> specs;
  std::int32_t default_spec_id = 0;
  options properties;
  /// In the file's order, with staged and abandoned ones: this is no history.
  std::vector<snapshot> snapshots;
  /// Where each id is in `snapshots`.
  std::unordered_map<std::int64_t, std::size_t> snapshot_index;
  /// Holds `main` whenever the table has a current snapshot, in any format.
  std::map<std::string, snapshot_ref, std::less<>> refs;
  std::vector<snapshot_log_entry> snapshot_log;

  /// Null if there is none.
  snapshot const* find_snapshot(std::int64_t id) const {
    auto const found = snapshot_index.find(id);
    return found == snapshot_index.end() ? nullptr : &snapshots[found->second];
  }

  /// The snapshot that a branch or tag points at; null if there is no such ref.
  snapshot const* head(std::string_view ref = main_branch) const {
    auto const found = refs.find(ref);
    return found == refs.end() ? nullptr : find_snapshot(found->second.snapshot_id);
  }

  /// Null for a first snapshot, and if the parent has expired.
  snapshot const* parent_of(snapshot const& child) const {
    return child.parent_id ? find_snapshot(*child.parent_id) : nullptr;
  }

  schema const& schema_by_id(std::int32_t id) const {
    auto const found = std::ranges::find(schemas, id, &schema::id);
    if (found == schemas.end()) fail<data_error>("the metadata of {} has no schema {}", location, id);
    return *found;
  }

  partition_spec const& spec_by_id(std::int32_t id) const {
    auto const found = std::ranges::find(specs, id, &partition_spec::id);
    if (found == specs.end()) fail<data_error>("the metadata of {} has no partition spec {}", location, id);
    return *found;
  }

  schema const& current_schema() const { return schema_by_id(current_schema_id); }
  partition_spec const& default_spec() const { return spec_by_id(default_spec_id); }

  /// As `path_to`, in the current schema or, for a column that was dropped, the newest that had it.
  std::vector<field const*> path_to_field(std::int32_t id) const {
    auto path = path_to(current_schema().fields, id);
    for (auto older = schemas.rbegin(); path.empty() && older != schemas.rend(); ++older) {
      path = path_to(older->fields, id);
    }
    return path;
  }

  /// Null if no schema has it.
  field const* field_by_id(std::int32_t id) const {
    auto const path = path_to_field(id);
    return path.empty() ? nullptr : path.back();
  }
};

using metadata_ptr = std::shared_ptr<table_metadata const>;

}  // namespace tailrace::iceberg
