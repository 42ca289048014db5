#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/io/storage.hpp"

namespace tailrace::iceberg::detail {

/// Files that nothing points to yet. They are removed with this object, unless they are kept.
class new_files {
 public:
  explicit new_files(io::storage storage) : storage_(std::move(storage)) {}
  new_files(new_files const&) = delete;
  new_files& operator=(new_files const&) = delete;
  ~new_files() { discard(); }

  void add(std::string location) { locations_.push_back(std::move(location)); }

  void write(std::string const& location, std::string_view bytes) {
    add(location);
    storage_.write(location, bytes);
  }

  /// The same, but to a remote store several go at once. They are there only after `flush`.
  void write_soon(std::string const& location, std::string bytes) {
    if (io::is_local(storage_.resolve(location))) return write(location, bytes);
    add(location);
    unsent_bytes_ += bytes.size();
    unsent_.emplace_back(location, std::move(bytes));
    if (unsent_bytes_ > std::size_t{16} << 20) flush();
  }

  bool is_flushed() const { return unsent_.empty(); }

  void flush() {
    columnar::parallel_requests(unsent_.size(),
                                [&](std::size_t i) { storage_.write(unsent_[i].first, unsent_[i].second); });
    unsent_.clear();
    unsent_bytes_ = 0;
  }

  std::vector<std::string> const& locations() const { return locations_; }

  void keep() { locations_.clear(); }

  void discard() {
    unsent_.clear();
    unsent_bytes_ = 0;
    for (auto const& location : std::exchange(locations_, {})) storage_.discard(location);
  }

 private:
  io::storage storage_;
  std::vector<std::string> locations_;
  std::vector<std::pair<std::string, std::string>> unsent_;
  std::size_t unsent_bytes_ = 0;
};

}  // namespace tailrace::iceberg::detail
