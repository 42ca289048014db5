#pragma once

// Schemas and partition specs as the JSON of metadata files. The parsers throw nlohmann's exceptions for a
// missing or mistyped member; their callers know which file to blame.

#include <nlohmann/json.hpp>

#include "tailrace/iceberg/metadata.hpp"
#include "tailrace/io/json.hpp"

namespace tailrace::iceberg {

namespace detail {

using io::detail::integer_of;
using io::detail::integer_or;

/// Parses JSON that nests no deeper than the deepest type needs.
inline nlohmann::json parse_json(std::string_view text) {
  if (io::detail::nests_deeper(text, 3 * max_type_depth + 1))
    fail<data_error>("types nest more than {} deep", max_type_depth);
  return nlohmann::json::parse(text);
}

inline nlohmann::json const& array_member(nlohmann::json const& object, char const* name) {
  nlohmann::json const& member = object.at(name);
  if (!member.is_array()) fail<data_error>("'{}' is not a list", name);
  return member;
}

inline std::vector<field> parse_fields(nlohmann::json const& structure);

inline type parse_type(nlohmann::json const& from) {
  if (from.is_string()) return parse_primitive(from.get_ref<std::string const&>());
  auto const child = [&](std::string const& name, bool required) {
    return field{integer_of(from.at(name + "-id")), name, parse_type(from.at(name)), required};
  };
  auto const kind = from.at("type").get<std::string>();
  if (kind == "struct") return {.id = type_id::structure, .fields = parse_fields(from)};
  if (kind == "list")
    return {.id = type_id::list, .fields = {child("element", from.at("element-required").get<bool>())}};
  if (kind != "map") fail<unsupported_error>("the type '{}' is not one of Iceberg formats 1 to 3", kind);
  return {.id = type_id::map,
          .fields = {child("key", true), child("value", from.at("value-required").get<bool>())}};
}

inline std::vector<field> parse_fields(nlohmann::json const& structure) {
  std::vector<field> fields;
  for (nlohmann::json const& from : array_member(structure, "fields")) {
    auto const has = [&](char const* name) { return from.contains(name) && !from[name].is_null(); };
    fields.push_back({integer_of(from.at("id")), from.at("name").get<std::string>(),
                      parse_type(from.at("type")), from.at("required").get<bool>(),
                      has("doc") ? from["doc"].get<std::string>() : "",
                      has("initial-default") ? from["initial-default"].dump() : "",
                      has("write-default") ? from["write-default"].dump() : ""});
  }
  return fields;
}

inline nlohmann::json type_json(type const& from);

inline nlohmann::json struct_json(std::span<field const> fields) {
  auto list = nlohmann::json::array();
  for (field const& each : fields) {
    nlohmann::json member{
        {"id", each.id}, {"name", each.name}, {"required", each.required}, {"type", type_json(each.type)}};
    if (!each.doc.empty()) member["doc"] = each.doc;
    if (!each.initial_default.empty()) member["initial-default"] = parse_json(each.initial_default);
    if (!each.write_default.empty()) member["write-default"] = parse_json(each.write_default);
    list.push_back(std::move(member));
  }
  return {{"type", "struct"}, {"fields", std::move(list)}};
}

inline nlohmann::json type_json(type const& from) {
  if (!from.nested()) return format_as(from);
  if (from.id == type_id::structure) return struct_json(from.fields);
  nlohmann::json made{{"type", format_as(from)}};
  for (field const& child : from.fields) {
    made[child.name] = type_json(child.type);
    made[child.name + "-id"] = child.id;
    if (child.name != "key") made[child.name + "-required"] = child.required;
  }
  return made;
}

}  // namespace detail

inline schema parse_schema(nlohmann::json const& from) {
  schema parsed{detail::integer_or(from, "schema-id", 0), detail::parse_fields(from)};
  if (auto const ids = from.find("identifier-field-ids"); ids != from.end() && !ids->is_null()) {
    for (auto const& id : detail::array_member(from, "identifier-field-ids"))
      parsed.identifier_field_ids.push_back(detail::integer_of(id));
  }
  return parsed;
}

/// Takes format 1's bare list of fields too.
inline partition_spec parse_spec(nlohmann::json const& from) {
  partition_spec parsed{from.is_array() ? 0 : detail::integer_of(from.at("spec-id"))};
  for (nlohmann::json const& each : from.is_array() ? from : detail::array_member(from, "fields")) {
    auto source = detail::integer_or(each, "source-id", 0);
    if (auto const ids = each.find("source-ids"); ids != each.end()) {
      source = ids->size() == 1 ? detail::integer_of(ids->at(0)) : 0;
    }
    parsed.fields.push_back(
        {source, detail::integer_or(each, "field-id", 1000 + static_cast<std::int32_t>(parsed.fields.size())),
         each.at("name").get<std::string>(), each.at("transform").get<std::string>()});
  }
  return parsed;
}

inline nlohmann::json json_of(schema const& from) {
  nlohmann::json made = detail::struct_json(from.fields);
  made["schema-id"] = from.id;
  if (!from.identifier_field_ids.empty()) made["identifier-field-ids"] = from.identifier_field_ids;
  return made;
}

inline nlohmann::json json_of(partition_spec const& from) {
  auto fields = nlohmann::json::array();
  for (partition_field const& each : from.fields) {
    fields.push_back({{"source-id", each.source_id},
                      {"field-id", each.field_id},
                      {"name", each.name},
                      {"transform", each.transform}});
  }
  return {{"spec-id", from.id}, {"fields", std::move(fields)}};
}

}  // namespace tailrace::iceberg
