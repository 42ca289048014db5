#pragma once

#include <simdjson.h>

#include "tailrace/iceberg/inflate.hpp"
#include "tailrace/iceberg/schema_json.hpp"

namespace tailrace::iceberg {

namespace detail {

using json_value = simdjson::ondemand::value;

/// Calls `visit(name, value)` for each member that is not null. Names are as written, escapes and all.
template <class Visit>
void for_each_member(simdjson::ondemand::object object, Visit visit) {
  for (simdjson::ondemand::field member : object) {
    std::string_view const name = member.escaped_key();
    if (json_value held = member.value(); !held.is_null()) visit(name, held);
  }
}

inline std::int32_t small_integer(json_value from) { return static_cast<std::int32_t>(std::int64_t(from)); }

/// Some writers draw ids from all 64 bits. Java wraps those round, and so do we.
inline std::int64_t snapshot_id(json_value from) {
  std::int64_t id = 0;
  return from.get(id) == simdjson::SUCCESS ? id : static_cast<std::int64_t>(std::uint64_t(from));
}

inline options parse_string_map(simdjson::ondemand::object object) {
  options parsed;
  for (simdjson::ondemand::field member : object) {
    std::string name(member.unescaped_key().value());
    json_value held = member.value();
    parsed[std::move(name)] =
        held.is_string() ? std::string_view(held) : tailrace::detail::trim(held.raw_json());
  }
  return parsed;
}

inline snapshot parse_snapshot(json_value from) {
  snapshot parsed;
  bool stamped = false;
  bool has_files = false;
  for_each_member(from, [&](std::string_view name, json_value held) {
    if (name == "snapshot-id") {
      parsed.id = snapshot_id(held);
    } else if (name == "parent-snapshot-id") {
      if (std::int64_t const id = snapshot_id(held); id != -1) parsed.parent_id = id;
    } else if (name == "sequence-number") {
      parsed.sequence_number = held;
    } else if (name == "timestamp-ms") {
      parsed.time = from_epoch_millis(held);
      stamped = true;
    } else if (name == "manifest-list") {
      parsed.manifest_list = std::string_view(held);
      has_files = true;
    } else if (name == "summary") {
      simdjson::ondemand::object summary = held;
      std::string_view operation;
      if (summary["operation"].get(operation) == simdjson::SUCCESS) parsed.operation = operation;
      summary.reset().value();
      parsed.summary_json = summary.raw_json().value();
    } else if (name == "schema-id") {
      parsed.schema_id = small_integer(held);
    } else if (name == "first-row-id") {
      parsed.first_row_id = std::int64_t(held);
    } else if (name == "added-rows") {
      parsed.added_rows = std::int64_t(held);
    } else if (name == "manifests") {
      for (std::string_view const path : held) parsed.manifests.emplace_back(path);
      has_files = true;
    }
  });
  if (!stamped || !has_files) fail<data_error>("snapshot {} lacks its time or its manifest list", parsed.id);
  return parsed;
}

inline snapshot_ref parse_ref(json_value from) {
  snapshot_ref parsed;
  for_each_member(from, [&](std::string_view name, json_value held) {
    if (name == "snapshot-id") parsed.snapshot_id = snapshot_id(held);
    if (name == "type") parsed.is_tag = tailrace::detail::equal_ignoring_case(std::string_view(held), "tag");
    if (name == "min-snapshots-to-keep") parsed.min_snapshots_to_keep = std::int64_t(held);
    if (name == "max-snapshot-age-ms") parsed.max_snapshot_age_ms = std::int64_t(held);
    if (name == "max-ref-age-ms") parsed.max_ref_age_ms = std::int64_t(held);
  });
  return parsed;
}

inline snapshot_log_entry parse_log_entry(simdjson::ondemand::object from) {
  return {snapshot_id(from["snapshot-id"]), from_epoch_millis(from["timestamp-ms"])};
}

/// The members that can only be understood once all were seen.
struct deferred_members {
  std::optional<std::int64_t> format_version;
  std::optional<std::int32_t> current_schema_id;
  std::int64_t current_snapshot_id = -1;
  std::string_view schemas, schema, specs, spec;
};

inline void parse_member(std::string_view name, json_value held, table_metadata& table,
                         deferred_members& later) {
  if (name == "format-version") {
    later.format_version = std::int64_t(held);
    if (later.format_version < 1 || later.format_version > 3) {
      fail<unsupported_error>("the table has format {}; formats 1 to 3 can be read", *later.format_version);
    }
  }
  if (name == "table-uuid") table.uuid = std::string_view(held);
  if (name == "location") table.location = std::string_view(held);
  if (name == "last-sequence-number") table.last_sequence_number = held;
  if (name == "last-updated-ms") table.last_updated = from_epoch_millis(held);
  if (name == "last-column-id") table.last_column_id = small_integer(held);
  if (name == "last-partition-id") table.last_partition_id = small_integer(held);
  if (name == "next-row-id") table.next_row_id = std::int64_t(held);
  if (name == "default-spec-id") table.default_spec_id = small_integer(held);
  if (name == "properties") table.properties = parse_string_map(held);
  if (name == "current-schema-id") later.current_schema_id = small_integer(held);
  if (name == "current-snapshot-id") later.current_snapshot_id = snapshot_id(held);
  if (name == "schemas") later.schemas = held.raw_json();
  if (name == "schema") later.schema = held.raw_json();
  if (name == "partition-specs") later.specs = held.raw_json();
  if (name == "partition-spec") later.spec = held.raw_json();
  if (name == "snapshots") {
    for (json_value each : held) table.snapshots.push_back(parse_snapshot(each));
  }
  if (name == "snapshot-log") {
    for (json_value each : held) table.snapshot_log.push_back(parse_log_entry(each));
  }
  if (name == "refs") {
    for (simdjson::ondemand::field ref : held.get_object()) {
      std::string ref_name(ref.unescaped_key().value());
      table.refs[std::move(ref_name)] = parse_ref(ref.value());
    }
  }
}

inline void parse_schemas_and_specs(table_metadata& table, deferred_members const& later) {
  if (!later.schemas.empty() && later.current_schema_id) {
    for (auto const& each : parse_json(later.schemas)) table.schemas.push_back(parse_schema(each));
    table.current_schema_id = *later.current_schema_id;
  } else if (!later.schema.empty()) {
    table.current_schema_id = table.schemas.emplace_back(parse_schema(parse_json(later.schema))).id;
  }
  if (!later.specs.empty()) {
    for (auto const& each : parse_json(later.specs)) table.specs.push_back(parse_spec(each));
  }
  if (table.specs.empty()) {
    table.specs.push_back(later.spec.empty() ? partition_spec{} : parse_spec(parse_json(later.spec)));
    table.specs.back().id = table.default_spec_id;
  }
  table.last_column_id = std::max(table.last_column_id, highest_field_id(table.current_schema().fields));
  for (partition_field const& each : table.default_spec().fields) {
    table.last_partition_id = std::max(table.last_partition_id, each.field_id);
  }
}

inline void index_snapshots(table_metadata& table, std::int64_t current_id) {
  table.snapshot_index.reserve(table.snapshots.size());
  for (std::size_t i = 0; i < table.snapshots.size(); ++i)
    table.snapshot_index.emplace(table.snapshots[i].id, i);
  if (current_id != -1) table.refs[std::string(main_branch)].snapshot_id = current_id;
  for (auto const& [name, ref] : table.refs) {
    if (!table.find_snapshot(ref.snapshot_id)) {
      fail<data_error>("'{}' points at snapshot {}, which is not listed", name, ref.snapshot_id);
    }
  }
}

}  // namespace detail

/// Parses a metadata file, gzipped or not, of up to 1 GiB unpacked. Throws data_error or unsupported_error,
/// with `name` in the message.
inline metadata_ptr parse_metadata(std::string text, std::string_view name) try {
  auto table = std::make_shared<table_metadata>();
  if (text.starts_with("\x1f\x8b")) {
    table->text.resize(detail::inflate(text, detail::deflate_framing::gzip, table->text).size());
  } else {
    table->text = std::move(text);
  }
  table->text.reserve(table->text.size() + simdjson::SIMDJSON_PADDING);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document =
      parser.iterate(table->text.data(), table->text.size(), table->text.capacity());
  detail::deferred_members later;
  detail::for_each_member(document, [&](std::string_view member, detail::json_value held) {
    detail::parse_member(member, held, *table, later);
  });
  if (!document.at_end()) fail<data_error>("there is text after its end");
  if (!later.format_version) fail<data_error>("it has no format-version");
  table->format_version = static_cast<std::int32_t>(*later.format_version);
  detail::parse_schemas_and_specs(*table, later);
  detail::index_snapshots(*table, later.current_snapshot_id);
  return table;
} catch (unsupported_error const& failure) {
  fail<unsupported_error>("{}: {}", name, failure.what());
} catch (std::bad_alloc const&) {
  throw;
} catch (std::exception const& failure) {
  fail<data_error>("{} is not valid Iceberg metadata: {}", name, failure.what());
}

/// A snapshot's summary, `operation` included.
inline options summary_of(snapshot const& of) try {
  if (of.summary_json.empty()) return {};
  thread_local simdjson::ondemand::parser parser;
  simdjson::padded_string const padded(of.summary_json);
  simdjson::ondemand::document document = parser.iterate(padded);
  return detail::parse_string_map(document);
} catch (simdjson::simdjson_error const& failure) {
  fail<data_error>("the summary of snapshot {} is not valid: {}", of.id, failure.what());
}

/// One count of a snapshot's summary, such as `added-data-files`; nothing if it is absent or no number.
inline std::optional<std::int64_t> summary_count(snapshot const& of, std::string_view name) {
  thread_local simdjson::ondemand::parser parser;
  simdjson::padded_string const padded(of.summary_json);
  simdjson::ondemand::document document;
  std::string_view text;
  if (parser.iterate(padded).get(document) || document[name].get(text)) return std::nullopt;
  return tailrace::detail::parse_integer(text);
}

}  // namespace tailrace::iceberg
