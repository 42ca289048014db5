#pragma once

// Where a table's files are, and where its new ones go, also after the table was copied or moved.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/iceberg/catalog/pointer.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"
#include "tailrace/io/json.hpp"

namespace tailrace::iceberg {

/// A JSON list of the folders that a table had before, which the first commit after a move stores.
inline constexpr std::string_view former_locations_property = "tailrace.former-locations";

namespace detail {

inline std::vector<std::string> former_locations(table_metadata const& table) {
  auto const text = text_option(table.properties, former_locations_property);
  if (!text) return {};
  auto const list = io::detail::parse_shallow(*text, 1);
  if (!list.is_array() || !std::ranges::all_of(list, [](auto const& each) { return each.is_string(); })) {
    fail<data_error>("the property {} of {} is not a list of folders", former_locations_property,
                     table.location);
  }
  return list.get<std::vector<std::string>>();
}

inline bool is_relative(std::string_view location) {
  auto const [local, path] = io::parse_location(location);
  return local && !path.starts_with('/');
}

inline bool same_folder(std::string_view a, std::string_view b) {
  if (a.empty() || !io::is_supported(a)) return false;
  if (io::normalize(a) == io::normalize(b)) return true;
  std::error_code absent;
  return io::is_local(a) && io::is_local(b) &&
         std::filesystem::equivalent(io::parse_location(a).path, io::parse_location(b).path, absent);
}

/// The table's folder, going by where its metadata file lies. Nothing if that does not tell.
inline std::optional<std::string> folder_around(table_metadata const& table, std::string_view metadata_file) {
  auto const folder = io::normalize(io::parent(metadata_file));
  std::string_view suffix = "/metadata";
  if (auto const custom = text_option(table.properties, "write.metadata.path")) {
    auto const path = io::without_trailing_slashes(*custom);
    if (same_folder(path, folder) && !is_relative(path)) return std::nullopt;
    auto const inside = io::is_supported(path) && io::is_supported(table.location)
                            ? io::below(table.location, path)
                            : std::nullopt;
    if (inside && folder.ends_with(*inside)) suffix = *inside;
  }
  if (!folder.ends_with(suffix)) return std::nullopt;
  return folder.substr(0, std::max<std::size_t>(folder.size() - suffix.size(), 1));
}

/// `found_in` is the folder in which the table was found, if that says where its files are.
inline table_version make_version(std::string location, metadata_ptr metadata, io::storage const& storage,
                                  std::optional<std::string> const& found_in) {
  table_version version{std::move(location), std::move(metadata), storage};
  auto const& recorded = version.metadata->location;
  if (recorded.empty()) fail<data_error>("{} gives no location for the table", version.location);
  auto former = former_locations(*version.metadata);
  bool const elsewhere = found_in && !same_folder(recorded, *found_in);
  version.moved = elsewhere || !former.empty();
  version.root = io::without_trailing_slashes(recorded);
  if (elsewhere || (found_in && is_relative(recorded))) {
    version.root = *found_in;
    former.push_back(recorded);
  }
  for (std::string_view const folder : former) {
    version.storage = version.storage.relocated(folder, version.root);
    // Hadoop drops the dot from the paths of some of the files.
    if (folder.starts_with("./") && folder.size() > 2)
      version.storage = version.storage.relocated(folder.substr(2), version.root);
  }
  return version;
}

/// A version from a metadata file, whose place shows whether the table has moved.
inline table_version version_from_file(std::string location, std::string text, io::storage const& storage) {
  auto metadata = parse_metadata(std::move(text), location);
  auto const found_in = folder_around(*metadata, location);
  return make_version(std::move(location), std::move(metadata), storage, found_in);
}

inline bool is_inside(std::string_view folder, std::string_view location) {
  return io::is_supported(folder) && io::is_supported(location) &&
         io::below(io::normalize(folder), io::normalize(location));
}

inline std::string write_folder(table_version const& version, std::string_view property,
                                std::string_view name) {
  if (auto const custom = text_option(version.metadata->properties, property)) {
    auto real = version.storage.resolve(io::without_trailing_slashes(*custom));
    // A folder outside a copied table is its twin's.
    if (!version.moved || is_inside(version.root, real)) return real;
  }
  return io::join(version.root, name);
}

}  // namespace detail

/// The folder for new data and delete files.
inline std::string data_folder(table_version const& version) {
  return detail::write_folder(version, "write.data.path", "data");
}

/// The folder for new manifests and manifest lists.
inline std::string metadata_folder(table_version const& version) {
  return detail::write_folder(version, "write.metadata.path", "metadata");
}

}  // namespace tailrace::iceberg
