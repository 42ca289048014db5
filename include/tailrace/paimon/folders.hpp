#pragma once

// A Format Table's folders: finding partitions and data files in them, and making and deleting them.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/paimon/description.hpp"
#include "tailrace/paimon/partition_filter.hpp"
#include "tailrace/partition/source.hpp"

namespace tailrace::paimon::detail {

struct data_file {
  /// Below the folder that was listed.
  std::string name;
  std::int64_t size = 0;
  /// Whether it lies in a subfolder that is a link.
  bool behind_link = false;
};

inline std::string child_path(std::string_view folder, std::string_view name) {
  std::string path;
  path.reserve(folder.size() + name.size() + 1);
  return path.append(folder).append(folder.empty() ? "" : "/").append(name);
}

template <class T>
void append_moved(std::vector<T>& all, std::vector<T>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

/// Calls `body(i)` for each i below `count`, on as many threads as suit the store at `location`.
template <class Body>
void for_each_in_store(std::string_view location, std::size_t count, Body body) {
  if (io::is_local(location)) return columnar::parallel_for(count, body);
  columnar::parallel_io(count, body);
}

/// Lists the folders for one operation.
class folder_walk {
 public:
  explicit folder_walk(description const& table) : table_(&table), storage_(table.storage()) {}

  /// Enters only folders that the filter allows. Links are followed. Results are sorted by folder.
  discovery partitions(partition_filter const& filter, bool root_may_be_missing) {
    if (!root_may_be_missing) {
      auto const root = storage_.stat(table_->root);
      if (!root || !root->is_folder) {
        fail<not_found_error>(
            "the folder {} of the table {} does not exist; check its place, and that it is "
            "mounted",
            table_->root, table_->name);
      }
    }
    discovery found{{partition{}}, {}};
    for (std::size_t level = 0; level < filter.size(); ++level) {
      if (std::ranges::none_of(std::span(filter).subspan(level), &key_filter::restricts)) {
        preload(found.partitions);
      }
      std::vector<discovery> below(found.partitions.size());
      for_each_in_store(table_->root, below.size(), [&](std::size_t index) {
        below[index] = children(found.partitions[index], level, filter[level]);
      });
      found.partitions.clear();
      for (auto& next : below) {
        append_moved(found.partitions, next.partitions);
        append_moved(found.others, next.others);
      }
    }
    return found;
  }

  /// All visible files at any depth, sorted; none if the folder is missing. Threads may call this at once.
  std::vector<data_file> files(std::string const& location) const {
    std::vector<data_file> found;
    collect(location, {}, false, 0, found);
    return found;
  }

 private:
  static constexpr int max_depth = 32;

  /// An object store lists a whole tree in far fewer requests than its folders one by one.
  void preload(std::vector<partition> const& parents) {
    if (io::is_local(table_->root) || std::exchange(preloaded_, true)) return;
    std::vector<std::optional<std::vector<io::entry>>> trees(parents.size());
    columnar::parallel_io(parents.size(), [&](std::size_t index) {
      trees[index] =
          storage_.try_list(table_->locate(parents[index].folder), {.recursive = true, .sizes = true});
    });
    for (std::size_t index = 0; index < parents.size(); ++index) {
      for (auto& entry : std::move(trees[index]).value_or(std::vector<io::entry>{})) {
        auto const location = table_->locate(child_path(parents[index].folder, entry.name));
        entry.name = io::file_name(location);
        listings_[std::string(io::parent(location))].push_back(std::move(entry));
      }
    }
  }

  std::vector<io::entry> list(std::string const& location, bool sizes) const {
    std::vector<io::entry> entries;
    if (!preloaded_) {
      entries = storage_.try_list(location, {.sizes = sizes}).value_or(std::vector<io::entry>{});
    } else if (auto const known = listings_.find(location); known != listings_.end()) {
      entries = known->second;
    }
    std::ranges::sort(entries, {}, &io::entry::name);
    return entries;
  }

  /// The entries that a filter names outright, if looking them up is sure to find all that a listing would.
  std::optional<std::vector<io::entry>> look_up(std::string const& location, std::size_t level,
                                                key_filter const& filter) const {
    constexpr std::size_t few = 16;
    constexpr std::size_t longest_name = 255;
    auto const& layout = table_->layout;
    if (!filter.one_of || filter.one_of->size() > few || !table_->keys[level].is_string())
      return std::nullopt;
    auto const is_plain = [&](std::string const& value) {
      return has_one_path_spelling(layout.keys[level] + value) && layout.has_folder(value) &&
             layout.keys[level].size() + value.size() < longest_name;
    };
    if (!std::ranges::all_of(*filter.one_of, is_plain)) return std::nullopt;
    std::vector<io::entry> entries;
    for (auto const& value : *filter.one_of) {
      auto entry = storage_.stat(io::join(location, layout.folder_name(level, value)));
      if (entry) entries.push_back(std::move(*entry));
    }
    return entries;
  }

  discovery children(partition const& parent, std::size_t level, key_filter const& filter) const {
    auto const location = table_->locate(parent.folder);
    auto entries = look_up(location, level, filter);
    if (!entries) entries = list(location, false);
    discovery found;
    for (auto const& entry : *entries) {
      auto value = table_->layout.value_of(level, entry.name);
      if (value ? !filter.allows(table_->keys[level], *value) : is_hidden_name(entry.name)) continue;
      auto path = child_path(parent.folder, entry.name);
      if (value && entry.is_link && !entry.is_folder) {
        fail<io_error>("{} is a link that leads to no folder; mend or remove it", table_->locate(path));
      }
      if (!entry.is_folder) {
        found.others.push_back({std::move(path), "it is a file outside any partition"});
      } else if (!value) {
        found.others.push_back(
            {std::move(path), "it is not a folder of the key " + table_->layout.keys[level]});
      } else {
        found.partitions.push_back({{}, std::move(path)});
        auto& values = found.partitions.back().values;
        values.reserve(level + 1);
        values.assign(parent.values.begin(), parent.values.end());
        values.push_back(std::move(*value));
      }
    }
    return found;
  }

  void collect(std::string const& location, std::string const& prefix, bool behind_link, int depth,
               std::vector<data_file>& found) const {
    if (depth > max_depth) {
      fail<io_error>("{} lies over {} folders deep in its partition; look for a link that loops", location,
                     max_depth);
    }
    for (auto const& entry : list(location, true)) {
      if (is_hidden_name(entry.name)) continue;
      auto name = child_path(prefix, entry.name);
      if (entry.is_folder) {
        collect(io::join(location, entry.name), name, behind_link || entry.is_link, depth + 1, found);
      } else {
        found.push_back({std::move(name), entry.size, behind_link});
      }
    }
  }

  description const* table_;
  io::storage storage_;
  bool preloaded_ = false;
  std::map<std::string, std::vector<io::entry>> listings_;
};

/// Models partition_folders.
class table_folders {
 public:
  explicit table_folders(std::shared_ptr<description const> table) : table_(std::move(table)) {}

  discovery discover() const {
    return folder_walk(*table_).partitions(partition_filter(table_->keys.size()), false);
  }

  bool exists(std::string const& path) const {
    auto const entry = table_->storage().stat(table_->locate(path));
    return entry && (entry->is_folder || entry->is_link);
  }

  /// The folder itself may be a link: `create` then leaves it, and `remove` takes only the link.
  void check_inside(std::string const& path) const {
    for (std::size_t start = 0; start <= path.size();) {
      auto const end = std::min(path.find('/', start), path.size());
      auto const name = std::string_view(path).substr(start, end - start);
      if (name.empty() || name == "." || name == "..") {
        fail<usage_error>("'{}' is not a folder inside the table {}", path, table_->name);
      }
      if (end < path.size()) refuse_link(path.substr(0, end));
      start = end + 1;
    }
  }

  void refuse_link(std::string const& path) const {
    if (!io::is_local(table_->root)) return;
    if (auto const entry = table_->storage().stat(table_->locate(path)); entry && entry->is_link) {
      fail<unsupported_error>("{} is a link, and nothing is changed through one, as it may leave the table",
                              table_->locate(path));
    }
  }

  void create(std::string const& path) const {
    check_inside(path);
    auto const location = table_->locate(path);
    make_with_parents(table_->storage(), location);
    if (io::is_local(location) && !exists(path))
      fail<io_error>("cannot create {}: a file is in the way", location);
  }

  void remove(std::string const& path) const {
    check_inside(path);
    table_->storage().remove_all(table_->locate(path));
  }

 private:
  /// S3 takes a folder's marker only below one that exists, or in the bucket itself.
  static void make_with_parents(io::storage const& storage, std::string_view location) {
    auto const [local, path] = io::parse_location(location);
    if (!local && std::ranges::count(path, '/') > 1 && !storage.exists(io::parent(location))) {
      make_with_parents(storage, io::parent(location));
    }
    storage.make_folder(location);
  }

  std::shared_ptr<description const> table_;
};

}  // namespace tailrace::paimon::detail
