#pragma once

// Paimon Format Tables: folders of data files, with no history. Their type says who knows their partitions.

#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tailrace/columnar/query.hpp"
#include "tailrace/paimon/plan.hpp"
#include "tailrace/paimon/rest/registry.hpp"

namespace tailrace::paimon {

namespace detail {

struct no_registry {};

}  // namespace detail

/// A cheap handle, whose copies may be used from several threads. It keeps the schema and options that it was
/// loaded with; partitions and files are listed afresh for each scan. Models batch_source, stateful_source
/// and partition_source, and with a registry managed_partition_source.
template <class Registry>
class format_table {
 public:
  static constexpr bool is_managed = partition_registry<Registry>;

  /// For `catalog` and `open_folder`.
  format_table(std::shared_ptr<detail::description const> table, Registry registry)
      : table_(std::move(table)), registry_(std::move(registry)) {}

  std::string const& name() const { return table_->name; }
  std::string const& location() const { return table_->root; }
  columnar::schema_ptr const& schema() const { return table_->schema; }
  file_format format() const { return table_->format; }
  options const& settings() const { return table_->settings; }
  partition_layout const& layout() const { return table_->layout; }
  std::shared_ptr<detail::description const> const& description() const { return table_; }

  table_info info() const { return {.name = name(), .identity = table_->identity}; }
  std::vector<std::string> key() const { return {}; }
  columnar::query query() const { return columnar::query(schema(), key()); }

  format_table narrow(columnar::pushdown const& hints) const {
    format_table narrowed = *this;
    narrowed.filter_ = std::make_shared<std::vector<columnar::comparison> const>(hints.filter);
    return narrowed;
  }

  /// One shard for each data file in the partitions that the filter allows.
  std::vector<shard_offset> heads() const {
    detail::folder_walk walk(*table_);
    auto const wanted = list(detail::filter_of(table_->keys, *filter_), walk);
    return detail::shards_of(*table_, walk, wanted);
  }

  detail::file_commit state(std::string const& shard, offset at) const {
    return {detail::file_part(table_, filter_, shard, at), at};
  }

  std::optional<std::string> canonical(std::size_t level, std::string_view text) const {
    return table_->keys.at(level).canonical(text);
  }

  /// A table without partition keys is one partition, with no values.
  std::vector<partition> partitions() const {
    detail::folder_walk walk(*table_);
    return list(detail::partition_filter(table_->keys.size()), walk);
  }

  std::vector<partition> candidates(std::span<partition_pattern const> patterns) const {
    if constexpr (is_managed) {
      return registry_.candidates(patterns);
    } else {
      detail::folder_walk walk(*table_);
      return walk.partitions(detail::filter_of(table_->keys, patterns), true).partitions;
    }
  }

  Registry const& registry() const
    requires is_managed
  {
    return registry_;
  }

  detail::table_folders folders() const { return detail::table_folders(table_); }

 private:
  std::vector<partition> list(detail::partition_filter const& filter, detail::folder_walk& walk) const {
    if constexpr (is_managed) {
      return registry_.list(filter);
    } else {
      return walk.partitions(filter, table_->root_may_be_missing).partitions;
    }
  }

  std::shared_ptr<detail::description const> table_;
  [[no_unique_address]] Registry registry_;
  std::shared_ptr<std::vector<columnar::comparison> const> filter_ =
      std::make_shared<std::vector<columnar::comparison> const>();
};

/// Its partitions are the folders below its root.
using folder_table = format_table<detail::no_registry>;
/// Its partitions are those that its REST catalog holds. Any other folder is not part of it.
using managed_table = format_table<detail::rest_registry>;
using any_table = std::variant<folder_table, managed_table>;

/// A local or S3 folder as a table, with no catalog. Nothing is read yet. A write makes the folder if it is
/// missing, and a scan throws not_found_error.
inline folder_table open_folder(std::string_view location, definition table, options storage_settings = {}) {
  auto root = io::normalize(location);
  detail::is_managed(table.settings, detail::table_home::bare_folder, root);
  detail::description described{
      .name = root,
      .identity = "paimon:" + root,
      .root = root,
      .storage = [storage = io::storage(std::move(storage_settings))] { return storage; }};
  auto const fields = detail::fields_of(table);
  detail::describe(described, fields, table.partition_keys, std::move(table.settings));
  return {std::make_shared<detail::description const>(std::move(described)), {}};
}

}  // namespace tailrace::paimon
