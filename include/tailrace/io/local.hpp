#pragma once

// Local files, through POSIX calls: Arrow's file system can neither sync nor create exclusively.

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/descriptor.hpp"
#include "tailrace/io/call.hpp"

namespace tailrace::io::detail::local {

using tailrace::detail::descriptor;

inline bool absent() { return errno == ENOENT || errno == ENOTDIR; }

/// O_NONBLOCK keeps a pipe in a file's place from blocking for ever; it means nothing to a plain file.
inline descriptor open_for_reading(std::string const& path) {
  return descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

inline std::int64_t plain_size(descriptor const& file, std::string const& path) {
  struct ::stat status{};
  if (::fstat(file.get(), &status) != 0) fail_call(operation::read, path);
  if (!S_ISREG(status.st_mode)) fail<io_error>("cannot read {}: it is not a plain file", path);
  return status.st_size;
}

inline std::optional<std::string> read(std::string const& path) {
  auto const file = open_for_reading(path);
  if (!file && absent()) return std::nullopt;
  if (!file) fail_call(operation::read, path);
  auto bytes = buffer_for(path, plain_size(file, path));
  for (std::size_t done = 0; done < bytes.size();) {
    auto const got = ::read(file.get(), bytes.data() + done, bytes.size() - done);
    if (got < 0 && errno != EINTR) fail_call(operation::read, path);
    if (got == 0) bytes.resize(done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return bytes;
}

inline std::optional<entry> stat(std::string const& path) {
  struct ::stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    if (absent()) return std::nullopt;
    fail_call(operation::stat, path);
  }
  bool const is_link = S_ISLNK(status.st_mode);
  if (is_link && ::stat(path.c_str(), &status) != 0 && !absent()) fail_call(operation::stat, path);
  return entry{std::string(file_name(path)), S_ISDIR(status.st_mode), is_link, status.st_size,
               std::chrono::sys_seconds(std::chrono::seconds(status.st_mtime))};
}

/// False if the folder does not exist.
inline bool list(std::string const& path, std::string const& prefix, list_options how,
                 std::vector<entry>& found) {
  struct closer {
    void operator()(DIR* open) const { ::closedir(open); }
  };
  auto const first = found.size();
  {
    std::unique_ptr<DIR, closer> const folder(::opendir(path.c_str()));
    if (!folder && errno == ENOENT) return false;
    if (!folder) fail_call(operation::list, path);

    while (auto const* const item = (errno = 0, ::readdir(folder.get()))) {
      std::string_view const name = item->d_name;
      if (name == "." || name == "..") continue;
      std::optional<entry> next = entry{.is_folder = item->d_type == DT_DIR};
      if (item->d_type != DT_DIR && (how.sizes || item->d_type != DT_REG)) next = stat(join(path, name));
      if (!next) continue;
      next->name.assign(prefix).append(name);
      found.push_back(std::move(*next));
    }
    if (errno != 0) fail_call(operation::list, path);
  }
  for (auto i = first, last = found.size(); how.recursive && i < last; ++i) {
    if (!found[i].is_folder || found[i].is_link) continue;
    list(join(path, file_name(found[i].name)), found[i].name + '/', how, found);
  }
  return true;
}

/// Folders that this process made, and whose parents it has not yet synced.
struct new_folders {
  std::mutex mutex;
  std::set<std::string, std::less<>> paths;

  static new_folders& instance() {
    static new_folders only;
    return only;
  }
};

inline void make_folder(std::string const& path) {
  auto const attempt = [&] {
    return perform({operation::make_folder, path}, [&] {
      // Held over both steps, so that a thread that finds the folder also finds it noted.
      std::scoped_lock const lock(new_folders::instance().mutex);
      if (::mkdir(path.c_str(), 0777) != 0) return errno;
      new_folders::instance().paths.insert(path);
      return 0;
    });
  };
  auto number = attempt();
  if (number == ENOENT && parent(path) != path) {
    make_folder(std::string(parent(path)));
    number = attempt();
  }
  if (number != 0 && number != EEXIST) fail_call(operation::make_folder, path, number);
}

/// Makes the folders above it too.
inline descriptor create(std::string const& path) {
  auto const attempt = [&] {
    return descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  };
  auto file = attempt();
  if (!file && errno == ENOENT) {
    make_folder(std::string(parent(path)));
    file = attempt();
  }
  if (!file) fail_call(operation::create, path);
  return file;
}

/// Starts the bytes on their way to the disk, so that a later sync of many files waits only once.
inline void start_writeback([[maybe_unused]] descriptor const& file) {
#ifdef __linux__
  ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

inline void sync_one(std::string const& path) {
  perform({operation::sync, path}, [&] {
    auto const file = open_for_reading(path);
    // EINVAL: this file system has no such thing as syncing a folder.
    if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) fail_call(operation::sync, path);
  });
}

enum class durability : std::uint8_t { names, names_and_bytes };

/// The names include those of the new folders above. All calls are made at once, so that the device can serve
/// them with one flush.
inline void sync(std::span<std::string const> paths, durability of) {
  std::set<std::string_view> folders;
  for (auto const& path : paths) folders.insert(parent(path));
  auto& made = new_folders::instance();
  std::set<std::string_view> fresh;
  {
    std::scoped_lock const lock(made.mutex);
    for (auto at : folders) {
      for (; !made.paths.empty() && parent(at) != at; at = parent(at)) {
        if (made.paths.contains(at)) fresh.insert(at);
      }
    }
  }
  for (auto const folder : fresh) folders.insert(parent(folder));
  std::vector<std::string_view> targets;
  if (of == durability::names_and_bytes) targets.assign(paths.begin(), paths.end());
  targets.insert(targets.end(), folders.begin(), folders.end());
  columnar::parallel_io(targets.size(), [&](std::size_t i) { sync_one(std::string(targets[i])); });
  std::scoped_lock const lock(made.mutex);
  for (auto const folder : fresh) made.paths.erase(std::string(folder));
}

inline void rename(std::string const& from, std::string const& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  if (errno == ENOENT && stat(from)) {
    make_folder(std::string(parent(to)));
    if (::rename(from.c_str(), to.c_str()) == 0) return;
  }
  fail_call(operation::rename, from);
}

/// False if `to` exists.
inline bool link(std::string const& from, std::string const& to) {
  if (::link(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EEXIST) fail_call(operation::link, to);
  // Over NFS, a request that was sent twice can report its own link as being in the way.
  std::error_code ignored;
  return std::filesystem::equivalent(from, to, ignored);
}

inline bool remove(std::string const& path) {
  if (::unlink(path.c_str()) == 0) return true;
  if (!absent()) fail_call(operation::remove, path);
  return false;
}

inline void remove_all(std::string const& path) {
  std::error_code status;
  std::filesystem::remove_all(path, status);
  if (status) fail_call(operation::remove, path, status.value());
}

inline bool remove_empty_folder(std::string const& path) {
  if (::rmdir(path.c_str()) == 0) return true;
  if (!absent() && errno != ENOTEMPTY && errno != EEXIST) fail_call(operation::remove, path);
  return false;
}

}  // namespace tailrace::io::detail::local
