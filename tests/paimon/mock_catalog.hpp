#pragma once

// A REST catalog for injecting faults, and for what Paimon's own server cannot send. It ignores filters.

#include "paimon/tables.hpp"
#include "support/http_server.hpp"

namespace paimon_test {

using nlohmann::json;

class mock_catalog {
 public:
  temp_folder warehouse;
  std::string root = warehouse / "table";
  json config{{"defaults", {{"prefix", "p"}}}, {"overrides", json::object()}};
  /// The reply to a load of any table.
  json table;
  /// The options of each partition, by its spec.
  std::map<json, json> partitions;
  std::size_t page_size = 100;
  /// May answer in the catalog's place.
  std::function<std::optional<support::http_reply>(support::http_request const&)> intercept;
  support::http_server server{[this](auto const& request) { return answer(request); }};

  paimon::catalog connect(options settings = {}) const {
    settings.insert({{"http.retry-wait-ms", "1"}, {"http.max-retries", "0"}});
    return paimon::catalog("paimon+" + server.url(), std::move(settings));
  }

  paimon::managed_table create(paimon::definition wanted = events(), options settings = {}) const {
    wanted.settings.emplace(paimon::managed_option, "true");
    return std::get<paimon::managed_table>(connect(std::move(settings)).create("db", "t", std::move(wanted)));
  }

  /// The last segments of the paths asked for since the last call.
  std::string calls() {
    std::vector<std::string> names;
    for (auto const& request : server.take_requests()) {
      names.push_back(request.method + ' ' + std::string(io::file_name(request.path)));
    }
    return fmt::to_string(fmt::join(names, ", "));
  }

 private:
  /// Catalog calls take part in sweeps of storage faults.
  support::http_reply answer(support::http_request const& request) {
    if (auto reply = intercept ? intercept(request) : std::nullopt) return *reply;
    bool const changes = request.method == "POST" && request.path.find("list-by") == std::string::npos;
    auto const fault = io::detail::consult(
        {changes ? io::operation::catalog_write : io::operation::catalog_read, request.path});
    if (fault.error != 0 && !fault.after_effect) return {500, R"({"message": "injected"})"};
    auto reply = carry_out(request, request.body.empty() ? json::object() : json::parse(request.body));
    reply.drop = fault.error != 0;
    return reply;
  }

  support::http_reply carry_out(support::http_request const& request, json const& body) {
    auto const endpoint = io::file_name(request.path);
    if (endpoint == "config") return {200, config.dump()};
    if (endpoint == "tables") {
      table = {{"id", "1"}, {"path", "file:" + root}, {"isExternal", false}, {"schema", body["schema"]}};
      fs::create_directories(root);
    } else if (endpoint == "drop") {
      for (auto const& spec : body["partitionSpecs"]) partitions.erase(spec);
    } else if (endpoint == "partitions" && request.method == "POST") {
      for (auto const& spec : body["partitionSpecs"]) partitions.emplace(spec, nullptr);
    } else if (endpoint == "partitions" || endpoint.starts_with("list-by")) {
      return page(
          body, std::string(text_option(request.query, "pageToken").value_or(body.value("pageToken", "0"))));
    } else {
      return {table.is_null() ? 404 : 200, table.dump()};
    }
    return {200, ""};
  }

  support::http_reply page(json const& body, std::string const& token) const {
    json reply{{"partitions", json::array()}};
    std::size_t const first = std::stoul(token);
    for (std::size_t index = 0; auto const& [spec, own] : partitions) {
      if (body.contains("specs") && std::ranges::count(body["specs"], spec) == 0) continue;
      if (index >= first + page_size) reply["nextPageToken"] = std::to_string(first + page_size);
      if (index >= first && index < first + page_size)
        reply["partitions"].push_back({{"spec", spec}, {"options", own}});
      ++index;
    }
    return {200, reply.dump()};
  }
};

inline json spec_of(std::string const& day, std::string const& hour) { return {{"dt", day}, {"h", hour}}; }

}  // namespace paimon_test
