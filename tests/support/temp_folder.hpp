#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/io/uuid.hpp"

namespace support {

/// Memory, where there is a file system in it. For tests that sync thousands of small files.
inline std::filesystem::path quick_disk() {
  return ::access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
}

/// A new folder that is removed with all in it.
class temp_folder {
 public:
  explicit temp_folder(std::filesystem::path const& under = std::filesystem::temp_directory_path())
      : path_(std::filesystem::canonical(under) / ("tailrace-" + tailrace::io::random_uuid())) {
    std::filesystem::create_directory(path_);
  }
  temp_folder(temp_folder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  temp_folder& operator=(temp_folder&&) = delete;
  ~temp_folder() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  std::string const& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

 private:
  std::string path_;
};

}  // namespace support
