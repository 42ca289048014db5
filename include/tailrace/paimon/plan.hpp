#pragma once

// From partitions to the files that a scan reads.

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/http/url.hpp"
#include "tailrace/paimon/files/part.hpp"
#include "tailrace/paimon/folders.hpp"

namespace tailrace::paimon::detail {

inline file_format format_of(description const& table, partition const& entry) {
  if (entry.format.empty()) return table.format;
  try {
    return parse_file_format(entry.format);
  } catch (unsupported_error const& failure) {
    fail<unsupported_error>("the partition {} of {}: {}", table.layout.name_of(entry.values), table.name,
                            failure.what());
  }
}

/// Places of their own must not overlap the table or each other, or rows would be read twice.
inline void check_locations(description const& table, std::vector<partition> const& partitions) {
  std::set<std::string> taken;
  for (auto const& entry : partitions) {
    if (entry.location.empty()) continue;
    auto const refuse = [&](std::string_view why) {
      fail<unsupported_error>("the partition {} of {} has the location {}, which {}",
                              table.layout.name_of(entry.values), table.name, http::printable(entry.location),
                              why);
    };
    if (!io::is_supported(entry.location)) refuse("is neither local nor on S3");
    auto const [local, path] = io::parse_location(entry.location);
    if (local && !path.starts_with('/')) refuse("is not absolute");
    if (local && !io::is_local(table.root)) refuse("is local, while the table is not");
    if (taken.empty()) taken.insert(io::join(io::normalize(table.root), ""));
    auto const [own, is_new] = taken.insert(io::join(io::normalize(entry.location), ""));
    if (!is_new || (own != taken.begin() && own->starts_with(*std::prev(own))) ||
        (std::next(own) != taken.end() && std::next(own)->starts_with(*own))) {
      refuse("overlaps the table or another partition");
    }
  }
}

/// A filter finds a plain name without listing, so a full scan must not take another spelling for it.
inline void check_spelling(description const& table, partition const& entry) {
  if (entry.folder.find('%') == nowhere) return;
  std::string_view rest = entry.folder;
  for (std::size_t level = 0; level < entry.values.size(); ++level) {
    auto const name = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    if (name.find('%') != nowhere && has_one_path_spelling(table.layout.keys[level] + entry.values[level])) {
      fail<data_error>("{} escapes a letter, a digit or one of - _ . in its name; rename it to {}",
                       table.locate(entry.folder), table.layout.path_of(entry.values));
    }
  }
}

/// One shard for each file that is not empty.
inline std::vector<shard_offset> shards_of(description const& table, folder_walk const& walk,
                                           std::vector<partition> const& partitions) {
  check_locations(table, partitions);
  std::vector<std::vector<shard_offset>> by_partition(partitions.size());
  for_each_in_store(table.root, partitions.size(), [&](std::size_t index) {
    partition const& entry = partitions[index];
    bool const outside = !entry.location.empty();
    auto const folder = outside ? io::normalize(entry.location) : table.layout.folder_of(entry);
    auto const prefix = shard_prefix(table, entry.values, format_of(table, entry), outside);
    for (auto const& file : walk.files(outside ? folder : table.locate(folder))) {
      if (file.size > 0) by_partition[index].push_back({prefix + child_path(folder, file.name), file.size});
    }
    if (by_partition[index].empty()) return;
    check_values(table, entry.values);
    check_spelling(table, entry);
  });
  std::vector<shard_offset> shards;
  shards.reserve(partitions.size());
  for (auto& next : by_partition) append_moved(shards, next);
  return shards;
}

}  // namespace tailrace::paimon::detail
