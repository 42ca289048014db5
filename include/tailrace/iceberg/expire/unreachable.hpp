#pragma once

// The files that only expired snapshots reach. All locations here are real ones, in one spelling.

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tailrace/iceberg/catalog/json_text.hpp"
#include "tailrace/iceberg/catalog/locations.hpp"
#include "tailrace/iceberg/table_files.hpp"

namespace tailrace::iceberg::detail {

using location_set = std::set<std::string>;

struct unreachable_files {
  location_set data_files;
  location_set delete_files;
  location_set manifests;
  location_set manifest_lists;
  location_set statistics;
};

/// One file may be recorded in two spellings, or from before and after a move.
inline std::string real_location(table_version const& version, std::string_view recorded) {
  auto real = version.storage.resolve(recorded);
  return io::is_supported(real) ? io::normalize(real) : real;
}

class reach_finder {
 public:
  /// `after` came from the commit, so it has whatever others added until then.
  reach_finder(table_version const& before, table_version const& after) : before_(before), after_(after) {}

  unreachable_files find() {
    std::vector<snapshot const*> expired;
    std::vector<snapshot const*> retained;
    for (snapshot const& each : before_.metadata().snapshots) {
      if (!after_.metadata().find_snapshot(each.id)) expired.push_back(&each);
    }
    if (expired.empty()) return {};
    for (snapshot const& each : after_.metadata().snapshots) retained.push_back(&each);

    auto doomed = manifests_of(before_, expired, true);
    auto const kept = manifests_of(after_, retained, false);
    std::erase_if(doomed, [&](auto const& each) { return kept.contains(each.first); });
    for (auto const& [location, manifest] : doomed) found_.manifests.insert(location);
    for_live_files(before_, doomed, true, [&](file_content content, std::string location) {
      (content == file_content::data ? found_.data_files : found_.delete_files).insert(std::move(location));
    });
    if (!found_.data_files.empty() || !found_.delete_files.empty()) {
      for_live_files(after_, kept, false, [&](file_content, std::string const& location) {
        found_.data_files.erase(location);
        found_.delete_files.erase(location);
      });
    }
    found_.manifest_lists = without(lists_of(expired), lists_of(retained));
    found_.statistics = without(statistics_of(before_.metadata()), statistics_of(after_.metadata()));
    return std::move(found_);
  }

 private:
  using manifest_map = std::map<std::string, manifest_file>;

  static location_set without(location_set all, location_set const& some) {
    std::erase_if(all, [&](auto const& each) { return some.contains(each); });
    return all;
  }

  std::string real(std::string_view recorded) const { return real_location(after_.version(), recorded); }

  /// A file of an expired snapshot may be gone already. One of a retained snapshot must be read, or we could
  /// not tell what is safe to delete.
  template <class Read>
  static void in_parallel(table_files const& files, std::size_t count, bool expired, Read read) {
    files.in_parallel(count, [&](std::size_t i) {
      try {
        read(i);
      } catch (io::missing_file_error const&) {
        if (!expired) throw;
      }
    });
  }

  manifest_map manifests_of(table_files const& files, std::span<snapshot const* const> snapshots,
                            bool expired) {
    manifest_map recorded;
    in_parallel(files, snapshots.size(), expired, [&](std::size_t i) {
      auto list = files.read_manifest_list(*snapshots[i]);
      std::scoped_lock const lock(mutex_);
      for (auto& each : list) recorded.try_emplace(std::string(each.path), std::move(each));
    });
    manifest_map found;
    for (auto& [path, manifest] : recorded) found.try_emplace(real(path), std::move(manifest));
    return found;
  }

  template <class Use>
  void for_live_files(table_files const& files, manifest_map const& manifests, bool expired, Use use) {
    std::vector<manifest_file const*> list;
    for (auto const& [location, manifest] : manifests) {
      if (manifest.may_have_live_files()) list.push_back(&manifest);
    }
    in_parallel(files, list.size(), expired, [&](std::size_t i) {
      files.for_each_entry(*list[i], metric_selection(std::in_place), [&](manifest_entry const& entry) {
        if (!entry.live()) return;
        auto location = real(entry.file.path);
        std::scoped_lock const lock(mutex_);
        use(entry.file.content, std::move(location));
      });
    });
  }

  location_set lists_of(std::span<snapshot const* const> snapshots) const {
    location_set lists;
    for (snapshot const* each : snapshots) {
      if (!each->manifest_list.empty()) lists.insert(real(each->manifest_list));
    }
    return lists;
  }

  location_set statistics_of(table_metadata const& table) const {
    location_set paths;
    for (auto const* name : {"statistics", "partition-statistics"}) {
      for (auto const& path : locations_in(table, name, "statistics-path")) paths.insert(real(path));
    }
    return paths;
  }

  table_files before_;
  table_files after_;
  std::mutex mutex_;
  unreachable_files found_;
};

/// Tells which files are the table's to delete: not those that it only refers to, nor those of a copy's twin.
class ownership {
 public:
  explicit ownership(table_version const& version)
      : homes_{version.root, data_folder(version), metadata_folder(version)},
        follows_links_(version.moved && io::is_local(version.root)) {
    for (auto& home : homes_) home = io::is_supported(home) ? io::normalize(home) : version.root;
  }

  bool owns(std::string const& location) const {
    if (!io::is_supported(location)) return false;
    if (std::ranges::none_of(homes_, [&](auto const& home) { return io::below(home, location).has_value(); }))
      return false;
    // A copy may have taken along a link to a folder that its twin uses.
    std::error_code failed;
    auto const physical = [&](std::string_view path) {
      return std::filesystem::weakly_canonical(path, failed).string();
    };
    if (!follows_links_) return true;
    auto const root = physical(homes_[0]);
    auto const folder = physical(io::parent(location));
    return !root.empty() && !folder.empty() && io::below(root, folder);
  }

 private:
  std::array<std::string, 3> homes_;
  bool follows_links_;
};

}  // namespace tailrace::iceberg::detail
