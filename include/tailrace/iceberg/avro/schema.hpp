#pragma once

// Avro schemas, as far as manifests need them.

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tailrace/iceberg/schema_json.hpp"

namespace tailrace::iceberg::avro {

enum class kind : std::uint8_t {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  fixed,
  enumeration,
  array,
  map,
  record,
  choice
};

struct node;

struct member {
  node const* type = nullptr;
  /// The `field-id` of a record's field; -1 if there is none.
  std::int32_t id = -1;
};

struct node {
  avro::kind kind = kind::null;
  std::size_t fixed_size = 0;
  /// A record's fields, a union's branches, or what an array or map holds.
  std::vector<member> members;
  /// How many nodes this is, and how deep, once every named type is spelt out.
  std::size_t weight = 1;
  int depth = 1;
};

/// A schema may not refer to itself, nest more than 64 deep or expand to more than 10,000 types.
class schema {
 public:
  explicit schema(std::string_view text) try : text_(text) {
    root_ = compile(iceberg::detail::parse_json(text), "");
  } catch (nlohmann::json::exception const& failure) {
    fail<data_error>("its Avro schema is not valid: {}", failure.what());
  }
  schema(schema const&) = delete;
  schema& operator=(schema const&) = delete;
  ~schema() = default;

  std::string const& text() const { return text_; }
  node const& root() const { return *root_; }

 private:
  node const* compile(nlohmann::json const& from, std::string const& space) {
    if (from.is_string()) return by_name(from.get_ref<std::string const&>(), space);
    node made;
    if (from.is_array()) {
      made.kind = kind::choice;
      for (auto const& branch : from) made.members.push_back({compile(branch, space)});
      return keep(std::move(made));
    }
    nlohmann::json const& type = from.at("type");
    std::string_view const word =
        type.is_string() ? std::string_view(type.get_ref<std::string const&>()) : "";
    if (word == "array" || word == "map") {
      made.kind = word == "map" ? kind::map : kind::array;
      made.members.push_back({compile(from.at(word == "map" ? "values" : "items"), space)});
      return keep(std::move(made));
    }
    if (word != "record" && word != "fixed" && word != "enum") return compile(type, space);
    auto const inner = from.find("namespace");
    auto const name = qualified(
        from.at("name"), inner != from.end() && inner->is_string() ? inner->get<std::string>() : space);
    made.kind = word == "record" ? kind::record : word == "fixed" ? kind::fixed : kind::enumeration;
    if (word == "fixed") made.fixed_size = io::detail::integer_of<std::uint32_t>(from.at("size"));
    if (word == "record") {
      for (auto const& each : iceberg::detail::array_member(from, "fields")) {
        made.members.push_back({compile(each.at("type"), name.substr(0, name.rfind('.'))),
                                io::detail::integer_or(each, "field-id", -1)});
      }
    }
    return named_[name] = keep(std::move(made));
  }

  static std::string qualified(std::string const& name, std::string const& space) {
    return name.find('.') == std::string::npos ? space + "." + name : name;
  }

  node const* by_name(std::string const& name, std::string const& space) {
    constexpr std::array<std::string_view, 8> primitives{"null",  "boolean", "int",   "long",
                                                         "float", "double",  "bytes", "string"};
    if (auto const* found = std::ranges::find(primitives, name); found != primitives.end()) {
      return keep({static_cast<kind>(found - primitives.begin())});
    }
    auto const found = named_.find(qualified(name, space));
    if (found == named_.end()) fail<data_error>("its Avro schema uses the undefined type '{}'", name);
    return found->second;
  }

  node const* keep(node made) {
    for (member const& each : made.members) {
      made.weight += each.type->weight;
      made.depth = std::max(made.depth, each.type->depth + 1);
    }
    if (made.weight > 10'000 || made.depth > 64) fail<data_error>("its Avro schema is too large or too deep");
    return &nodes_.emplace_back(std::move(made));
  }

  std::string text_;
  std::deque<node> nodes_;
  std::map<std::string, node const*> named_;
  node const* root_ = nullptr;
};

/// A table's manifests share a few schemas, each of which takes longer to compile than a manifest to read.
/// Threads may share one of these.
class schema_cache {
 public:
  std::shared_ptr<schema const> compiled(std::string_view text) {
    std::scoped_lock const lock(mutex_);
    for (auto const& known : recent_) {
      if (known->text() == text) return known;
    }
    if (recent_.size() == 16) recent_.pop_back();
    return recent_.emplace_front(std::make_shared<schema const>(text));
  }

 private:
  std::mutex mutex_;
  std::deque<std::shared_ptr<schema const>> recent_;
};

}  // namespace tailrace::iceberg::avro
