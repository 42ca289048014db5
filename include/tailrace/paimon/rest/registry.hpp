#pragma once

// The partitions of one table in a REST catalog.

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/columnar/output/spelling.hpp"
#include "tailrace/paimon/description.hpp"
#include "tailrace/paimon/rest/predicate.hpp"
#include "tailrace/paimon/rest/session.hpp"
#include "tailrace/partition/select.hpp"

namespace tailrace::paimon::detail {

/// Models partition_registry. Lists are sorted, and hold each partition once.
class rest_registry {
 public:
  /// The most specs in a request that may be split.
  static constexpr std::size_t batch_limit = 1000;

  rest_registry(std::shared_ptr<rest_session const> session, std::string const& table_path,
                std::shared_ptr<description const> table)
      : session_(std::move(session)), path_(table_path + "/partitions"), table_(std::move(table)) {}

  /// The catalog narrows the list where it can, and what it gives is checked again.
  std::vector<partition> list(partition_filter const& filter) const {
    auto const& keys = table_->keys;
    if (std::ranges::any_of(filter, [](auto const& key) { return key.one_of && key.one_of->empty(); }))
      return {};
    std::vector<partition> found;
    if (auto const names = every_name(filter)) {
      found = find(*names);
    } else if (auto predicate = predicate_of(filter, keys); predicate.empty()) {
      read_pages(found, [&](std::string const& token) {
        http::request call{.url = path_, .query = {{"maxResults", std::to_string(batch_limit)}}};
        if (!token.empty()) call.query.emplace_back("pageToken", token);
        return call;
      });
    } else {
      json body{{"filter", std::move(predicate)}, {"maxResults", batch_limit}};
      if (auto const pattern = name_pattern_of(filter, keys); !pattern.empty())
        body["partitionNamePattern"] = pattern;
      read_pages(found, [&](std::string const& token) {
        if (!token.empty()) body["pageToken"] = token;
        return http::request{.method = "POST", .url = path_ + "/list-by-filter", .body = body.dump()};
      });
    }
    std::erase_if(found, [&](partition const& next) { return !allows(filter, keys, next.values); });
    return without_repeats(std::move(found));
  }

  std::vector<partition> candidates(std::span<partition_pattern const> patterns) const {
    if (!std::ranges::all_of(table_->keys, &partition_key::is_string) ||
        !std::ranges::all_of(patterns, is_complete)) {
      return list(filter_of(table_->keys, patterns));
    }
    std::vector<partition_values> names;
    for (auto const& pattern : patterns) names.push_back(leading_values(pattern));
    return without_repeats(find(names));
  }

  void add(std::span<partition_values const> all) const {
    for_each_batch(all, [&](auto batch) {
      post("", batch, R"("ignoreIfExists":true)", http::repeat::safe, "register partitions of");
    });
  }

  /// One request, since all or none must be added. A repeat would meet its own first success as a conflict.
  void add_new(std::span<partition_values const> all) const {
    if (!all.empty())
      post("", all, R"("ignoreIfExists":false)", http::repeat::unsafe, "register partitions of");
  }

  void remove(std::span<partition_values const> all) const {
    for_each_batch(all, [&](auto batch) {
      post("/drop", batch, R"("ignoreIfNotExists":true)", http::repeat::safe, "unregister partitions of");
    });
  }

 private:
  template <class Use>
  static void for_each_batch(std::span<partition_values const> all, Use use) {
    for (std::size_t first = 0; first < all.size(); first += batch_limit) {
      use(all.subspan(first, std::min(batch_limit, all.size() - first)));
    }
  }

  /// In the order of the keys, by which some servers name a partition.
  std::string specs_json(std::span<partition_values const> batch) const {
    columnar::detail::text_buffer text;
    for (auto const& values : batch) {
      text.append(text.view().empty() ? "{" : ",{");
      for (std::size_t level = 0; level < values.size(); ++level) {
        if (level > 0) text.append(',');
        columnar::detail::append_json_string(text, table_->layout.keys[level]);
        text.append(':');
        columnar::detail::append_json_string(text, values[level]);
      }
      text.append('}');
    }
    return fmt::format("[{}]", text.view());
  }

  void post(std::string_view endpoint, std::span<partition_values const> batch, std::string_view flag,
            http::repeat repeating, std::string_view action) const {
    session_->send({.method = "POST",
                    .url = path_ + std::string(endpoint),
                    .body = fmt::format(R"({{"partitionSpecs":{},{}}})", specs_json(batch), flag),
                    .repeating = repeating},
                   fmt::format("{} {}", action, table_->name));
  }

  /// The names of all that the filter can allow, if they are few. Other types than strings have many
  /// spellings.
  std::optional<std::vector<partition_values>> every_name(partition_filter const& filter) const {
    std::vector<partition_values> names{{}};
    for (std::size_t level = 0; level < filter.size(); ++level) {
      auto const& values = filter[level].one_of;
      if (!values || !table_->keys[level].is_string() || names.size() * values->size() > batch_limit) {
        return std::nullopt;
      }
      std::vector<partition_values> longer;
      for (auto const& start : names) {
        for (auto const& value : *values) longer.emplace_back(start).push_back(value);
      }
      names = std::move(longer);
    }
    return names;
  }

  /// This call takes no page token, yet a server may cut its reply short and give one. Then it is asked for
  /// the rest.
  std::vector<partition> find(std::span<partition_values const> names) const {
    std::vector<partition> found;
    for_each_batch(names, [&](auto batch) {
      for (std::vector<partition_values> rest(batch.begin(), batch.end()); !rest.empty();) {
        std::vector<partition> page;
        auto const token = read_page(page, {.method = "POST",
                                            .url = path_ + "/list-by-names",
                                            .body = fmt::format(R"({{"specs":{}}})", specs_json(rest))});
        found.insert(found.end(), page.begin(), page.end());
        if (token.empty()) break;
        std::ranges::sort(page, {}, &partition::values);
        auto const is_found = [&](auto const& name) {
          return std::ranges::binary_search(page, name, {}, &partition::values);
        };
        if (std::erase_if(rest, is_found) == 0) {
          fail<data_error>("the catalog does not finish its answer about partitions of {}", table_->name);
        }
      }
    });
    return found;
  }

  /// Gives the token of the next page.
  std::string read_page(std::vector<partition>& found, http::request call) const {
    call.repeating = http::repeat::safe;
    return session_->ask(std::move(call), "list the partitions of " + table_->name, [&](json const& page) {
      if (auto const list = page.find("partitions"); list != page.end() && !list->is_null()) {
        for (auto const& entry : list->get_ref<json::array_t const&>()) found.push_back(parse(entry));
      }
      return text_in(page, "nextPageToken");
    });
  }

  /// A page may be short or empty: only the lack of a token ends the list.
  template <class Request>
  void read_pages(std::vector<partition>& found, Request request_for) const {
    std::set<std::string> seen;
    std::string token;
    while (seen.insert(token).second) token = read_page(found, request_for(token));
    if (!token.empty()) {
      fail<data_error>("cannot list the partitions of {}: the catalog gave a page token twice", table_->name);
    }
  }

  partition parse(json const& entry) const {
    auto const& spec = entry.at("spec");
    partition result;
    for (auto const& key : table_->layout.keys) {
      auto const value = spec.find(key);
      if (value != spec.end() && value->is_string()) result.values.push_back(value->get<std::string>());
    }
    if (result.values.size() != table_->keys.size() || spec.size() != table_->keys.size()) {
      fail<data_error>("the catalog holds the partition {} for {}, whose keys are {}",
                       http::excerpt(spec.dump()), table_->name, fmt::join(table_->layout.keys, ", "));
    }
    options const own = options_in(entry, "options");
    for (auto const& [name, value] : own) {
      if (name == "path") result.location = value;
      if (name == "file.format") result.format = value;
      if ((name == "path" || name == "file.format") && is_blank(value)) {
        fail<data_error>("the partition {} of {} has an empty {}", table_->layout.name_of(result.values),
                         table_->name, name);
      }
    }
    if (!result.location.empty() && is_usual_place(result)) result.location.clear();
    return result;
  }

  bool is_usual_place(partition const& entry) const {
    auto const& layout = table_->layout;
    return io::is_supported(entry.location) &&
           std::ranges::all_of(entry.values, [&](auto const& value) { return layout.has_folder(value); }) &&
           io::normalize(entry.location) == io::normalize(table_->locate(layout.path_of(entry.values)));
  }

  std::vector<partition> without_repeats(std::vector<partition> found) const {
    std::ranges::sort(found, {}, &partition::values);
    found.erase(std::ranges::unique(found).begin(), found.end());
    if (auto const twin = std::ranges::adjacent_find(found, {}, &partition::values); twin != found.end()) {
      fail<data_error>("the catalog holds the partition {} of {} twice, with different options",
                       table_->layout.name_of(twin->values), table_->name);
    }
    return found;
  }

  std::shared_ptr<rest_session const> session_;
  std::string path_;
  std::shared_ptr<description const> table_;
};

}  // namespace tailrace::paimon::detail
