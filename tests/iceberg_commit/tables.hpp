#pragma once

// Tables whose data files are stand-ins, since a commit never looks inside one.

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <string>

#include "support/temp_folder.hpp"
#include "tailrace/iceberg/alter.hpp"
#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/commit.hpp"

namespace fixtures {

namespace fs = std::filesystem;
namespace ice = tailrace::iceberg;
namespace io = tailrace::io;
using names = std::multiset<std::string>;

/// `s3` is a SQLite catalog whose warehouse is on the test server that the environment names.
enum class home : std::uint8_t { folder, sqlite, s3 };

inline ice::table_definition orders(tailrace::options properties = {}) {
  return {
      .schema = arrow::schema({arrow::field("id", arrow::int64()), arrow::field("region", arrow::utf8())}),
      .partition_by = {"region"},
      .properties = std::move(properties)};
}

/// The table `shop.orders`, in a folder of its own.
struct place {
  explicit place(home where, ice::table_definition const& definition = orders()) : kind(where) {
    if (kind == home::folder) {
      ice::create(root(), definition);
    } else if (kind == home::s3) {
      REQUIRE_MESSAGE(std::getenv("AWS_ENDPOINT_URL"), "this needs a test server");
      s3_folder = "s3://lake/" + io::random_uuid();
      ice::catalog(uri(), {{"warehouse", s3_folder}}).create("shop.orders", definition);
    } else {
      ice::catalog(uri()).create("shop.orders", definition);
    }
  }

  /// A copy of the other's files.
  place(place const& other) : kind(other.kind) {
    fs::copy(other.folder.path(), folder.path(),
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }
  place(place&&) = default;

  std::string root() const { return folder / "warehouse/shop/orders"; }
  std::string uri() const { return "sqlite:///" + folder / "catalog.db"; }
  ice::table open() const {
    return kind == home::folder ? ice::open(root()) : ice::catalog(uri()).load("shop.orders");
  }

  /// Every file, with its content.
  std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> all;
    for (auto const& each : fs::recursive_directory_iterator(folder.path())) {
      if (each.is_regular_file()) all[each.path()] = io::storage().read(each.path().native());
    }
    if (kind != home::s3) return all;
    io::storage const objects;
    for (auto const& each : objects.list(s3_folder, {.recursive = true})) {
      auto const location = io::join(s3_folder, each.name);
      if (!each.is_folder) all[location] = objects.read(location);
    }
    return all;
  }

  home kind;
  std::string s3_folder;
  support::temp_folder folder{support::quick_disk()};
};

inline ice::data_file write_file(ice::table const& table, std::string const& name,
                                 std::string const& region = "eu", std::int64_t rows = 10) {
  auto const version = table.version();
  ice::data_file file{.path = io::join(ice::data_folder(version), name),
                      .partition = {region},
                      .record_count = rows,
                      .file_size = std::ssize(name)};
  version.storage.write(file.path, name);
  return file;
}

/// Position deletes in format 2, and a vector in format 3.
inline ice::data_file write_deletes(ice::table const& table, std::string const& name,
                                    ice::data_file const& from) {
  auto file = write_file(table, name, std::get<std::string>(from.partition[0]), 1);
  file.content = ice::file_content::position_deletes;
  file.referenced_data_file = from.path;
  if (table.metadata()->format_version > 2) {
    file.format = "PUFFIN";
    file.content_offset = 4;
    file.content_size = 40;
  }
  return file;
}

inline ice::data_file append(ice::table const& table, std::string const& name,
                             std::string const& region = "eu") {
  auto file = write_file(table, name, region);
  ice::commit(table, {.added = {{file}}});
  return file;
}

inline std::int64_t head(ice::table const& table) { return table.metadata()->head(table.ref())->id; }

/// Replaces one file with another, as a copy-on-write change does.
inline ice::table_change rewriting(ice::table const& table, ice::data_file const& old,
                                   std::string const& name) {
  return {.added = {{write_file(table, name)}}, .removed = {{old}}, .read_snapshot_id = head(table)};
}

inline std::vector<ice::manifest_entry> live_entries(ice::table const& table, ice::snapshot const* at) {
  std::vector<ice::manifest_entry> entries;
  for (auto const& manifest :
       at ? table.files().read_manifest_list(*at) : std::vector<ice::manifest_file>()) {
    std::ranges::copy_if(table.files().read_manifest(manifest), std::back_inserter(entries),
                         &ice::manifest_entry::live);
  }
  return entries;
}

/// What the live files hold, which is their names.
inline names live_at(ice::table const& table, ice::snapshot const* at) {
  names found;
  for (auto const& entry : live_entries(table, at))
    found.insert(table.version().storage.read(entry.file.path));
  return found;
}

inline names live(ice::table const& table) {
  return live_at(table, table.refresh().metadata->head(table.ref()));
}

/// Changes the current metadata file in place, to make a history that only other engines write.
template <class Edit>
void edit_metadata(place const& at, Edit edit) {
  auto const version = at.open().version();
  auto json = nlohmann::json::parse(version.metadata->text);
  edit(json);
  version.storage.write(version.location, json.dump(2));
}

}  // namespace fixtures
