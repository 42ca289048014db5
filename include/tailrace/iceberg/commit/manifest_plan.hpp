#pragma once

// The manifests of a new snapshot, from those of its parent.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/iceberg/catalog/locations.hpp"
#include "tailrace/iceberg/commit/manifest_tiers.hpp"
#include "tailrace/iceberg/commit/manifest_writer.hpp"
#include "tailrace/iceberg/commit/snapshot_summary.hpp"
#include "tailrace/iceberg/table_files.hpp"

namespace tailrace::iceberg::detail {

/// One Puffin file holds many deletion vectors, so a path alone does not name an entry.
using file_key = std::pair<std::string_view, std::int64_t>;

inline file_key key_of(data_file const& file) { return {file.path, file.content_offset.value_or(-1)}; }

inline manifest_content manifest_content_of(data_file const& file) {
  return file.content == file_content::data ? manifest_content::data : manifest_content::deletes;
}

inline std::string new_manifest_location(table_version const& version) {
  return io::join(metadata_folder(version), io::random_uuid() + "-m0.avro");
}

/// Calls `use(i, load(i))` in order. From a remote store, several are loaded at once.
template <class Load, class Use>
void load_in_order(table_version const& version, std::size_t count, Load load, Use use) {
  std::size_t const width = io::is_local(version.root) ? 1 : 32;
  for (std::size_t first = 0; first < count; first += width) {
    std::vector<decltype(load(first))> loaded(std::min(width, count - first));
    columnar::parallel_requests(loaded.size(), [&](std::size_t i) { loaded[i] = load(first + i); });
    for (std::size_t i = 0; i < loaded.size(); ++i) use(first + i, std::move(loaded[i]));
  }
}

/// The added files that take no other's place get manifests of their own, which serve every attempt, and
/// which a window reads alone.
inline std::vector<manifest_file> write_added(table_version const& version, table_change const& change,
                                              std::int64_t snapshot_id, new_files& files) {
  constexpr std::size_t max_entries = 32768;
  std::map<std::pair<manifest_content, std::int32_t>, std::vector<added_file const*>> groups;
  for (auto const& each : change.added) {
    if (each.in_place_of.empty())
      groups[{manifest_content_of(each.file), each.file.spec_id}].push_back(&each);
  }
  std::vector<manifest_file> made;
  for (auto const& [kind, group] : groups) {
    for (std::size_t first = 0; first < group.size(); first += max_entries) {
      manifest_writer writer(*version.metadata, kind.second, kind.first, snapshot_id);
      for (auto const* each : std::span(group).subspan(first, std::min(max_entries, group.size() - first))) {
        writer.add(each->file, each->sequence_number);
      }
      made.push_back(std::move(writer).finish(new_manifest_location(version), files));
    }
  }
  return made;
}

/// Carries a parent's manifests over. Its arguments must outlive it.
class manifest_plan {
 public:
  manifest_plan(table_version const& version, snapshot const* parent, std::int64_t snapshot_id,
                new_files& files)
      : version_(version), reader_(version), snapshot_id_(snapshot_id), files_(files) {
    if (parent) manifests_ = reader_.read_manifest_list(*parent);
    std::erase_if(manifests_, [](manifest_file const& each) { return !each.may_have_live_files(); });
    inherited_ = std::ssize(manifests_);
    for (auto& each : manifests_) {
      if (!each.added_snapshot_id) each.added_snapshot_id = parent->id;
      if (!has_counts(each)) count(each);
    }
  }

  /// Rewrites the manifests that hold the removed files, with the added ones that take their place. Throws
  /// conflict_error if one is no longer live.
  void remove(table_change const& change, std::string_view table) {
    removal wanted;
    std::set<std::string_view> hinted;
    std::set<std::pair<manifest_content, std::int32_t>> kinds;
    for (auto const& each : change.removed) {
      wanted.files.insert(key_of(each.file));
      hinted.insert(each.manifest);
      kinds.emplace(manifest_content_of(each.file), each.file.spec_id);
    }
    for (auto const& each : change.added) {
      if (!each.in_place_of.empty())
        wanted.successors[{each.in_place_of, each.file.spec_id}].push_back(&each);
    }
    std::vector<manifest_file*> likely;
    std::vector<manifest_file*> others;
    for (auto& each : manifests_) {
      if (kinds.contains({each.content, each.spec_id}))
        (hinted.contains(each.path) ? likely : others).push_back(&each);
    }
    wanted.missing = wanted.files;
    rewrite(likely, wanted);
    if (!wanted.missing.empty()) rewrite(others, wanted);
    if (!wanted.missing.empty()) {
      fail<conflict_error>("another commit to {} removed {} meanwhile; nothing was changed, so run it again",
                           table, wanted.missing.begin()->first);
    }
    if (!wanted.successors.empty()) {
      fail<usage_error>("a file is added in place of {}, which the change does not remove from the same spec",
                        wanted.successors.begin()->first.first);
    }
    drop_joined();
  }

  void merge() {
    auto const& table = *version_.metadata;
    for (auto const& group : tiers_.to_merge(manifests_, snapshot_id_)) {
      if (is_writable(table, table.spec_by_id(group.front()->spec_id))) combine(group);
    }
    drop_joined();
  }

  std::vector<manifest_file> const& manifests() const { return manifests_; }
  file_counts const& removed() const { return removed_; }

  void describe(options& summary, std::int64_t added_manifests) const {
    auto const created = std::ranges::count(manifests_, snapshot_id_, &manifest_file::added_snapshot_id);
    auto const kept = std::ssize(manifests_) - created;
    summary["manifests-created"] = std::to_string(created + added_manifests);
    summary["manifests-kept"] = std::to_string(kept);
    summary["manifests-replaced"] = std::to_string(inherited_ - kept);
  }

 private:
  struct removal {
    std::set<file_key> files;
    /// Those not yet found.
    std::set<file_key> missing;
    /// By the path and spec of the file whose place they take, until that is found.
    std::map<std::pair<std::string_view, std::int32_t>, std::vector<added_file const*>> successors;
  };

  static bool has_counts(manifest_file const& of) {
    return of.added_files && of.existing_files && of.deleted_files && of.added_rows && of.existing_rows &&
           of.deleted_rows;
  }

  /// Format 1 did not have to record these.
  void count(manifest_file& manifest) const {
    auto const entries = reader_.read_manifest(manifest);
    auto const tally = [&](entry_status status, std::optional<std::int64_t>& files,
                           std::optional<std::int64_t>& rows) {
      files = rows = 0;
      for (auto const& entry : entries) {
        if (entry.status == status) ++*files, *rows += entry.file.record_count;
      }
    };
    tally(entry_status::added, manifest.added_files, manifest.added_rows);
    tally(entry_status::existing, manifest.existing_files, manifest.existing_rows);
    tally(entry_status::deleted, manifest.deleted_files, manifest.deleted_rows);
  }

  template <class Use>
  void read_each(std::span<manifest_file* const> manifests, Use use) const {
    load_in_order(
        version_, manifests.size(), [&](std::size_t i) { return reader_.read_manifest(*manifests[i]); },
        [&](std::size_t i, std::vector<manifest_entry> entries) {
          std::erase_if(entries, [](manifest_entry const& entry) { return !entry.live(); });
          use(*manifests[i], entries);
        });
  }

  /// Neighbours that are both rewritten become one, which spares a file for each.
  void rewrite(std::span<manifest_file* const> manifests, removal& wanted) {
    auto const is_wanted = [&](manifest_entry const& entry) {
      return wanted.files.contains(key_of(entry.file));
    };
    std::optional<manifest_writer> writer;
    manifest_file* last = nullptr;
    std::int64_t size = 0;
    auto const finish = [&] {
      if (writer) *last = std::move(*writer).finish(new_manifest_location(version_), files_);
      writer.reset();
      size = 0;
    };
    read_each(manifests, [&](manifest_file& manifest, std::vector<manifest_entry> const& entries) {
      if (std::ranges::none_of(entries, is_wanted)) return;
      if (writer && tiers_.may_join(size + manifest.length) && follows(*last, manifest)) {
        last->path.clear();
      } else {
        finish();
        writer.emplace(*version_.metadata, manifest.spec_id, manifest.content, snapshot_id_);
      }
      last = &manifest;
      size += manifest.length;
      for (auto const& entry : entries) {
        if (is_wanted(entry)) {
          replace(entry, wanted, *writer);
        } else {
          writer->keep(entry);
        }
      }
    });
    finish();
  }

  /// Both are in `manifests_`.
  static bool follows(manifest_file const& first, manifest_file const& second) {
    auto const is_alike = [&](manifest_file const& each) { return each.content == first.content; };
    return is_alike(second) && first.spec_id == second.spec_id && std::none_of(&first + 1, &second, is_alike);
  }

  void replace(manifest_entry const& entry, removal& wanted, manifest_writer& writer) {
    writer.remove(entry);
    count_file(removed_, entry.file);
    wanted.missing.erase(key_of(entry.file));
    if (entry.file.content != file_content::data) return;
    if (auto const found = wanted.successors.extract({entry.file.path, entry.file.spec_id})) {
      for (added_file const* const each : found.mapped()) writer.add(each->file, each->sequence_number);
    }
  }

  void drop_joined() {
    std::erase_if(manifests_, [](manifest_file const& each) { return each.path.empty(); });
  }

  /// The result takes the place of the first. The others are left without a path.
  void combine(std::span<manifest_file* const> manifests) {
    auto& first = *manifests.front();
    manifest_writer writer(*version_.metadata, first.spec_id, first.content, snapshot_id_);
    read_each(manifests, [&](manifest_file& manifest, std::vector<manifest_entry> const& entries) {
      for (auto const& entry : entries) writer.keep(entry);
      manifest.path.clear();
    });
    first = std::move(writer).finish(new_manifest_location(version_), files_);
  }

  table_version const& version_;
  table_files reader_;
  std::int64_t snapshot_id_;
  new_files& files_;
  manifest_tiers tiers_{version_.metadata->properties};
  std::vector<manifest_file> manifests_;
  std::int64_t inherited_ = 0;
  file_counts removed_;
};

}  // namespace tailrace::iceberg::detail
