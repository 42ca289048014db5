#pragma once

// JSON that is edited as text. A table's metadata is mostly its snapshots, which a commit need only copy.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/iceberg/metadata.hpp"

namespace tailrace::iceberg::detail {

inline std::string dump(nlohmann::json const& value) try {
  return value.dump();
} catch (nlohmann::json::type_error const&) {
  fail<usage_error>("a name, location or property is not valid UTF-8");
}

/// Lends `text` to simdjson, copying it only if it lacks the spare capacity.
class json_document {
 public:
  explicit json_document(std::string const& text) : json_document(text, text.capacity()) {}
  explicit json_document(std::string_view text, std::size_t capacity = 0) : origin_(text.data()) {
    if (capacity < text.size() + simdjson::SIMDJSON_PADDING) {
      copy_ = simdjson::padded_string(text);
      text = copy_;
      capacity = text.size() + simdjson::SIMDJSON_PADDING;
    }
    parsed_ = text.data();
    document_ = parser_.iterate(text.data(), text.size(), capacity);
  }
  json_document(json_document const&) = delete;
  json_document& operator=(json_document const&) = delete;

  simdjson::ondemand::document& root() { return document_; }

  /// A value's text, without the blanks after it, in the text that was given.
  std::string_view text_of(simdjson::ondemand::value value) const {
    return tailrace::detail::trim(original(value.raw_json()));
  }

  /// The same bytes in the text that was given.
  std::string_view original(std::string_view part) const {
    return {origin_ + (part.data() - parsed_), part.size()};
  }

 private:
  char const* origin_;
  char const* parsed_ = nullptr;
  simdjson::padded_string copy_;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
};

/// The text of each element of a list; none for an empty text or null.
inline std::vector<std::string_view> elements_of(std::string_view list) {
  std::vector<std::string_view> elements;
  if (list.empty() || list == "null") return elements;
  json_document document(list);
  for (simdjson::ondemand::value each : document.root()) elements.push_back(document.text_of(each));
  return elements;
}

inline std::int64_t integer_member(std::string_view object, std::string_view name) {
  return json_document(object).root()[name];
}

/// The members of an object, each as its text. The object's own text must outlive it.
/// Throws simdjson's exception if that is not an object.
class json_members {
 public:
  explicit json_members(std::string const& text) {
    json_document document(text);
    for (simdjson::ondemand::field each : document.root().get_object()) {
      auto const name = document.original(each.escaped_key());
      members_.push_back({name, document.text_of(each.value())});
    }
  }

  /// Empty if it is absent or null. Leaves out what was appended.
  std::string_view get(std::string_view name) const {
    auto const found = std::ranges::find(members_, name, &member::name);
    return found == members_.end() || found->value == "null" ? std::string_view() : found->value;
  }

  /// `name` needs no escapes, and outlives this.
  void set_text(std::string_view name, std::string text) {
    slot(name).value = owned_.emplace_back(std::move(text));
  }
  void set(std::string_view name, nlohmann::json const& value) { set_text(name, dump(value)); }

  /// Adds one element to a list without reading it.
  void append(std::string_view name, std::string text) {
    if (get(name).empty()) set_text(name, "[]");
    slot(name).appended = owned_.emplace_back(std::move(text));
  }

  void set_elements(std::string_view name, std::span<std::string_view const> elements) {
    set_text(name, fmt::format("[{}]", fmt::join(elements, ",")));
  }

  std::string text() const {
    std::size_t size = simdjson::SIMDJSON_PADDING + 2;
    for (auto const& each : members_) size += each.name.size() + each.value.size() + each.appended.size() + 5;
    std::string out;
    out.reserve(size);
    for (auto const& [name, value, appended] : members_) {
      out.append(out.empty() ? "{\"" : ",\"").append(name).append("\":");
      if (appended.empty()) {
        out.append(value);
      } else {
        auto const open = tailrace::detail::trim(value.substr(0, value.size() - 1));
        out.append(open).append(open == "[" ? "" : ",").append(appended).append("]");
      }
    }
    out += '}';
    return out;
  }

 private:
  struct member {
    std::string_view name;
    std::string_view value;
    std::string_view appended;
  };

  member& slot(std::string_view name) {
    auto const found = std::ranges::find(members_, name, &member::name);
    return found == members_.end() ? members_.emplace_back(member{name}) : *found;
  }

  std::vector<member> members_;
  std::deque<std::string> owned_;
};

/// The member `name` of each element of one of the metadata's lists, such as `metadata-log`.
inline std::vector<std::string> locations_in(table_metadata const& table, std::string_view list,
                                             std::string_view name) try {
  std::vector<std::string> locations;
  for (auto const element : elements_of(json_members(table.text).get(list))) {
    json_document document(element);
    locations.emplace_back(std::string_view(document.root()[name]));
  }
  return locations;
} catch (simdjson::simdjson_error const& failure) {
  fail<data_error>("the {} of {} is not valid: {}", list, table.location, failure.what());
}

}  // namespace tailrace::iceberg::detail
