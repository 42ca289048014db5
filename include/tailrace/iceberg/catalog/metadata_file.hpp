#pragma once

// Names of metadata files, and the writing of a new one, for the folder and the SQLite catalog alike.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/iceberg/catalog/locations.hpp"
#include "tailrace/iceberg/commit/new_files.hpp"
#include "tailrace/iceberg/deflate.hpp"

namespace tailrace::iceberg::detail {

inline constexpr std::array<std::string_view, 3> metadata_suffixes{".gz.metadata.json", ".metadata.json",
                                                                   ".metadata.json.gz"};

/// The name without its suffix; nothing if it is not that of a metadata file.
inline std::optional<std::string_view> metadata_stem(std::string_view name) {
  for (auto const suffix : metadata_suffixes) {
    if (name.ends_with(suffix) && !name.starts_with('.')) return name.substr(0, name.size() - suffix.size());
  }
  return std::nullopt;
}

struct version_number {
  std::int64_t number = 0;
  /// `00007-<uuid>`, as a catalog names them, rather than a folder's `v7`.
  bool from_catalog = false;
};

inline std::vector<std::string> metadata_files_in(io::storage const& storage, std::string_view folder) {
  std::vector<std::string> names;
  for (auto& file : storage.try_list(folder).value_or(std::vector<io::entry>())) {
    if (metadata_stem(file.name)) names.push_back(std::move(file.name));
  }
  return names;
}

[[noreturn]] inline void fail_unknown(std::string_view table, std::string_view cause) {
  fail<commit_unknown_error>(
      "the commit to {} may or may not have landed ({}); look at the table before trying again", table,
      cause);
}

inline std::optional<version_number> version_of(std::string_view name) {
  auto const stem = metadata_stem(name);
  if (!stem) return std::nullopt;
  bool const from_catalog = !stem->starts_with('v');
  auto const number =
      tailrace::detail::parse_integer(from_catalog ? stem->substr(0, stem->find('-')) : stem->substr(1));
  if (!number || *number < 0 || *number >= INT32_MAX) return std::nullopt;
  return version_number{*number, from_catalog};
}

/// A metadata file that is durable under a hidden name, so that whoever lists the folder never sees it half
/// written, nor at all if it loses its race. The hidden name goes with this object.
class staged_metadata {
 public:
  /// Also makes the `others` durable.
  staged_metadata(io::storage const& storage, std::string_view folder, std::string_view stem,
                  std::string text, options const& properties, std::vector<std::string> others = {})
      : hidden_(storage) {
    // Writers to a folder exclude each other by the file's name, so all must pick the same suffix.
    bool const packed = tailrace::detail::equal_ignoring_case(
        text_option(properties, "write.metadata.compression-codec").value_or(""), "gzip");
    auto const location = io::join(folder, std::string(stem).append(metadata_suffixes[packed ? 0 : 1]));
    name_ = io::is_local(location) ? io::hidden_name_in(folder) : location;
    if (packed) {
      hidden_.write(name_, deflate(text, deflate_framing::gzip));
    } else {
      hidden_.write(name_, text);
    }
    // While the bytes are on their way to the disk.
    auto metadata = parse_metadata(std::move(text), "the new metadata");
    auto const found_in = folder_around(*metadata, location);
    version_ = make_version(location, std::move(metadata), storage, found_in);
    others.push_back(name_);
    storage.sync(others);
  }

  /// The version that it is once it is published.
  table_version const& version() const { return version_; }

  /// Where it is now. On S3, where a file appears whole or not at all, that is already its last name.
  std::string const& name() const { return name_; }

  /// Gives it its last name, durably. From then on it is the caller's to remove.
  void publish() {
    if (name_ != version_.location) version_.storage.rename(name_, version_.location);
    hidden_.keep();
    version_.storage.sync_names({&version_.location, 1});
  }

 private:
  new_files hidden_;
  std::string name_;
  table_version version_;
};

}  // namespace tailrace::iceberg::detail
