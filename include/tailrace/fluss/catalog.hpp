#pragma once

// The way into a live Apache Fluss cluster. Link tailrace::fluss.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/fluss/table.hpp"
#include "tailrace/fluss/tcp.hpp"

namespace tailrace::fluss {

/// A cheap handle, which connects when it is first used. Its copies and its tables share one connection to
/// each server, from any threads.
class catalog {
 public:
  /// `uri` is `fluss://host:port`, with any more servers after commas. Throws usage_error for a bad one, or a
  /// bad option.
  explicit catalog(std::string_view uri, options const& settings = {}, transport network = connect_tcp)
      : servers_(std::make_shared<detail::cluster>(detail::parse_servers(uri), settings, std::move(network))),
        files_(std::make_shared<detail::remote_storage>(servers_, settings)),
        name_(text_option(settings, "catalog-name").value_or("fluss_catalog")),
        default_database_(text_option(settings, "default-database").value_or("fluss")) {}

  /// `name` is `table`, `database.table` or `catalog.database.table`. Throws not_found_error if there is no
  /// such table, auth_error if the login is denied, and io_error if the cluster cannot be reached.
  table open(std::string_view name) const {
    auto parts = detail::split(detail::trim(name), '.');
    for (auto& each : parts) {
      if (each.size() >= 2 && each.starts_with('`') && each.ends_with('`'))
        each = each.substr(1, each.size() - 2);
    }
    if (parts.empty() || parts.size() > 3 || std::ranges::count(parts, "") > 0) {
      fail<usage_error>("'{}' is not a table name; give table, database.table or catalog.database.table",
                        name);
    }
    if (parts.size() == 3 && parts[0] != name_) {
      fail<usage_error>(
          "'{}' names the catalog '{}', but this one is '{}'; leave it out, or set catalog-name", name,
          parts[0], name_);
    }
    auto const& database = parts.size() == 1 ? default_database_ : parts[parts.size() - 2];
    return table(std::make_shared<detail::table_client>(servers_, files_, database, parts.back()));
  }

 private:
  std::shared_ptr<detail::cluster> servers_;
  std::shared_ptr<detail::remote_storage> files_;
  std::string name_;
  std::string default_database_;
};

inline table open(std::string_view uri, std::string_view name, options const& settings = {}) {
  return catalog(uri, settings).open(name);
}

}  // namespace tailrace::fluss
