#pragma once

// Reads the manifest lists and manifests of one version of a table.

#include <array>
#include <memory>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/iceberg/avro/manifests.hpp"
#include "tailrace/iceberg/catalog/pointer.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"

namespace tailrace::iceberg {

/// A cheap handle that threads may share. Every error names the file at fault.
class table_files {
 public:
  explicit table_files(table_version version)
      : version_(std::make_shared<table_version const>(std::move(version))),
        schemas_(std::make_shared<avro::schema_cache>()) {}

  /// The files of another version of the same table.
  table_files at(table_version version) const {
    table_files next = *this;
    next.version_ = std::make_shared<table_version const>(std::move(version));
    return next;
  }

  table_version const& version() const { return *version_; }
  table_metadata const& metadata() const { return *version_->metadata; }
  io::storage const& storage() const { return version_->storage; }
  /// Where a recorded location really is.
  std::string resolve(std::string_view location) const { return storage().resolve(location); }
  bool remote(std::string_view location) const { return !io::is_local(resolve(location)); }

  /// Runs `body(i)` for each i below `count`, on as many threads as suit reading this table's files.
  template <class Body>
  void in_parallel(std::size_t count, Body body) const {
    if (count > 1 && remote(metadata().location)) return columnar::parallel_requests(count, std::move(body));
    columnar::parallel_for(count, std::move(body));
  }

  /// For a format 1 snapshot that names its manifests itself, each is read, to tell what a list would.
  std::vector<manifest_file> read_manifest_list(snapshot const& of) const {
    if (!of.manifest_list.empty()) {
      return with_avro(of.manifest_list,
                       [&](avro::container const& file, std::size_t) { return whole_list(file, of); });
    }
    std::vector<manifest_file> manifests(of.manifests.size());
    in_parallel(manifests.size(), [&](std::size_t i) { manifests[i] = describe(of.manifests[i]); });
    return manifests;
  }

  /// The data manifests in which a snapshot may have added files, in the list's order.
  std::vector<manifest_file> read_own_manifests(snapshot const& of) const {
    auto manifests = of.manifest_list.empty()
                         ? read_manifest_list(of)
                         : with_avro(of.manifest_list, [&](avro::container const& file, std::size_t) {
                             auto leading = leading_manifests(file, of);
                             return leading ? std::move(*leading) : whole_list(file, of);
                           });
    std::erase_if(manifests, [&](manifest_file const& each) {
      return each.content != manifest_content::data || each.added_files == 0 ||
             each.added_snapshot_id.value_or(of.id) != of.id;
    });
    return manifests;
  }

  /// What the header of a snapshot's manifest list says under `name`.
  std::optional<std::string> list_property(snapshot const& of, std::string_view name) const {
    if (of.manifest_list.empty()) return std::nullopt;
    return with_avro(of.manifest_list, [&](avro::container const& file, std::size_t) {
      return std::optional<std::string>(file.property(name));
    });
  }

  /// Calls `take(manifest_entry&&)` for each entry, deleted ones included, with what it inherits filled in.
  template <class Take>
  void for_each_entry(manifest_file const& manifest, metric_selection const& metrics, Take take) const {
    auto const decode = [&](avro::container const& file, std::size_t size) {
      auto const found = avro::decode_manifest(file, manifest, metadata(), metrics, std::move(take));
      // Some writers record a wrong length, so that alone does not show a file that was cut between blocks.
      auto const listed = manifest.added_files.value_or(0) + manifest.existing_files.value_or(0) +
                          manifest.deleted_files.value_or(0);
      if (found < listed && std::cmp_not_equal(size, manifest.length)) {
        fail<data_error>("it holds {} of its {} entries", found, listed);
      }
    };
    with_avro(manifest.path, decode, manifest.length);
  }

  std::vector<manifest_entry> read_manifest(manifest_file const& manifest,
                                            metric_selection const& metrics = {}) const {
    std::vector<manifest_entry> entries;
    for_each_entry(manifest, metrics, [&](manifest_entry&& entry) { entries.push_back(std::move(entry)); });
    return entries;
  }

 private:
  template <class Use>
  std::invoke_result_t<Use, avro::container const&, std::size_t> with_avro(
      std::string const& location, Use use, std::int64_t recorded_size = 0) const {
    auto quick = recorded_size > 0 && recorded_size <= 64 << 20
                     ? storage().try_read_end(location, recorded_size, recorded_size)
                     : std::nullopt;
    std::string const bytes = quick ? *std::move(quick) : storage().read(location);
    try {
      return use(avro::container(bytes, *schemas_), bytes.size());
    } catch (data_error const& failure) {
      fail<data_error>("{} is corrupt or cut short: {}", resolve(location), failure.what());
    } catch (unsupported_error const& failure) {
      fail<unsupported_error>("{}: {}", resolve(location), failure.what());
    }
  }

  static std::vector<manifest_file> whole_list(avro::container const& file, snapshot const& of) {
    auto manifests = avro::decode_manifest_list(file);
    if (manifests.empty() &&
        (summary_count(of, "added-data-files") > 0 || summary_count(of, "total-data-files") > 0)) {
      fail<data_error>("it lists no manifest, though its snapshot has files");
    }
    return manifests;
  }

  /// A list grows with the table, but writers put the new manifests first. So this unpacks only up to the
  /// first older one, and succeeds if by then it has found as many files as the summary says were added.
  static std::optional<std::vector<manifest_file>> leading_manifests(avro::container const& file,
                                                                     snapshot const& of) {
    auto const expected = summary_count(of, "added-data-files");
    if (!expected) return std::nullopt;
    std::array<char, std::size_t{16} * 1024> space;  // NOLINT(*-member-init): filled before it is read
    for (std::size_t const size : {std::size_t{512}, std::size_t{2048}, space.size()}) {
      std::vector<manifest_file> leading;
      std::int64_t added = 0;
      bool const stopped =
          file.peek(std::span(space).first(size), [&](avro::decoder& in, avro::node const& record) {
            manifest_file next = avro::decode_manifest_file(in, record);
            if (next.added_snapshot_id != of.id || !next.added_files) return false;
            if (next.content == manifest_content::data) added += *next.added_files;
            leading.push_back(std::move(next));
            return true;
          });
      if (stopped) return added == expected ? std::optional(std::move(leading)) : std::nullopt;
    }
    return std::nullopt;
  }

  manifest_file describe(std::string const& location) const {
    return with_avro(location, [&](avro::container const& file, std::size_t size) {
      manifest_file made{.path = location, .length = static_cast<std::int64_t>(size)};
      auto const spec_id = tailrace::detail::parse_integer(file.property("partition-spec-id").value_or("0"));
      made.spec_id = static_cast<std::int32_t>(spec_id.value_or(0));
      std::array const files{&made.existing_files, &made.added_files, &made.deleted_files};
      std::array const rows{&made.existing_rows, &made.added_rows, &made.deleted_rows};
      for (std::size_t i = 0; i < files.size(); ++i) *files.at(i) = *rows.at(i) = 0;
      avro::decode_manifest(file, made, metadata(), metric_selection(std::in_place),
                            [&](manifest_entry const& entry) {
                              auto const status = static_cast<std::size_t>(entry.status);
                              **files.at(status) += 1;
                              **rows.at(status) += entry.file.record_count;
                              if (entry.status != entry_status::existing)
                                made.added_snapshot_id = entry.snapshot_id;
                            });
      return made;
    });
  }

  std::shared_ptr<table_version const> version_;
  std::shared_ptr<avro::schema_cache> schemas_;
};

}  // namespace tailrace::iceberg
