#pragma once

// The only header that needs RocksDB. Its C interface is light to include, and stable across releases.

#include <rocksdb/c.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/fluss/remote_storage.hpp"

namespace tailrace::fluss::detail {

struct snapshot_file {
  std::string location;
  /// What RocksDB calls it.
  std::string name;
};

/// A row of a key table, in the form that a snapshot stores.
struct kv_row {
  std::string_view key;
  /// A schema id of two bytes, then the row.
  std::string_view value;
  /// Null if the bytes are borrowed.
  std::shared_ptr<std::string const> owner;
};

/// A private copy of a KV snapshot, so that the cluster may retire the original. The files go when it does.
class local_snapshot {
 public:
  local_snapshot(remote_storage& remote, std::vector<snapshot_file> const& files, std::string const& parent)
      : folder_{io::join(parent.empty() ? std::filesystem::temp_directory_path().string() : parent,
                         "tailrace-fluss-" + io::random_uuid())} {
    io::storage().make_folder(folder_.path);
    std::filesystem::permissions(folder_.path, std::filesystem::perms::owner_all);
    columnar::parallel_io(files.size(), [&](std::size_t i) { copy(remote, files[i]); });
    handle<rocksdb_options_t> const settings(rocksdb_options_create(), rocksdb_options_destroy);
    char* failure = nullptr;
    database_.reset(rocksdb_open_for_read_only(settings.get(), folder_.path.c_str(), 0, &failure));
    check(failure);
  }

  /// Gives the rows in the order of their keys. Each is valid until the next is asked for.
  class reader {
   public:
    /// Without a snapshot there are no rows.
    explicit reader(std::shared_ptr<local_snapshot const> snapshot) : snapshot_(std::move(snapshot)) {}

    std::optional<kv_row> next() {
      if (!snapshot_) return std::nullopt;
      if (cursor_) {
        rocksdb_iter_next(cursor_.get());
      } else {
        rocksdb_readoptions_set_fill_cache(settings_.get(), 0);
        cursor_.reset(rocksdb_create_iterator(snapshot_->database_.get(), settings_.get()));
        rocksdb_iter_seek_to_first(cursor_.get());
      }
      if (rocksdb_iter_valid(cursor_.get()) == 0) {
        char* failure = nullptr;
        rocksdb_iter_get_error(cursor_.get(), &failure);
        check(failure);
        return std::nullopt;
      }
      std::size_t key_size = 0;
      std::size_t value_size = 0;
      char const* const key = rocksdb_iter_key(cursor_.get(), &key_size);
      char const* const value = rocksdb_iter_value(cursor_.get(), &value_size);
      return kv_row{{key, key_size}, {value, value_size}, nullptr};
    }

   private:
    std::shared_ptr<local_snapshot const> snapshot_;
    std::unique_ptr<rocksdb_readoptions_t, void (*)(rocksdb_readoptions_t*)> settings_{
        rocksdb_readoptions_create(), rocksdb_readoptions_destroy};
    std::unique_ptr<rocksdb_iterator_t, void (*)(rocksdb_iterator_t*)> cursor_{nullptr, rocksdb_iter_destroy};
  };

 private:
  template <class T>
  using handle = std::unique_ptr<T, void (*)(T*)>;

  struct temporary_folder {
    std::string path;

    explicit temporary_folder(std::string where) : path(std::move(where)) {}
    temporary_folder(temporary_folder const&) = delete;
    temporary_folder& operator=(temporary_folder const&) = delete;
    ~temporary_folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
  };

  static void check(char* failure) {
    std::unique_ptr<char, void (*)(void*)> const text(failure, rocksdb_free);
    if (text) fail<data_error>("RocksDB cannot read its KV snapshot: {}", text.get());
  }

  void copy(remote_storage& remote, snapshot_file const& file) const {
    constexpr std::int64_t piece_bytes = 8 << 20;
    if (file.name.empty() || file.name.starts_with('.') || file.name.find('/') != std::string::npos) {
      fail<data_error>("its KV snapshot has a file named '{}'", file.name);
    }
    auto const source = remote.for_location(file.location).open(file.location);
    auto const target = io::storage().create(io::join(folder_.path, file.name));
    auto const size = columnar::unwrap(source->GetSize(), file.location);
    for (std::int64_t at = 0; at < size; at += piece_bytes) {
      auto const wanted = std::min(piece_bytes, size - at);
      auto const bytes = columnar::unwrap(source->ReadAt(at, wanted), file.location);
      if (bytes->size() != wanted) fail<io_error>("{} is cut short", file.location);
      target->write(std::string_view(*bytes));
    }
    target->close();
  }

  temporary_folder folder_;
  handle<rocksdb_t> database_{nullptr, rocksdb_close};
};

}  // namespace tailrace::fluss::detail
