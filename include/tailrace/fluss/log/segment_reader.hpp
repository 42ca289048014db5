#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "tailrace/fluss/log/fetch.hpp"
#include "tailrace/io/storage.hpp"

namespace tailrace::fluss::detail {

/// Reads a remote segment in pieces that each begin with a whole batch.
class segment_reader {
 public:
  segment_reader(io::storage const& files, remote_segment segment)
      : segment_(std::move(segment)), file_(files.open(segment_.location)) {
    if (segment_.position < 0)
      fail<data_error>("{} has no position {}", segment_.location, segment_.position);
  }

  bool exhausted() const { return segment_.position >= segment_.size; }

  buffer_ptr read(std::int64_t max_bytes) {
    auto bytes = ahead_ ? checked(std::exchange(ahead_, std::nullopt)->result()) : read_now(max_bytes);
    auto const needed = batch_size(std::string_view(*bytes));
    if (needed && *needed > bytes->size()) bytes = read_now(*needed);
    if (!needed || *needed > bytes->size()) fail<io_error>("{} ends within a batch", segment_.location);
    return bytes;
  }

  /// Moves past the whole batches of the last piece.
  void consume(std::int64_t size) { segment_.position += size; }

  void read_ahead(std::int64_t max_bytes) {
    if (!exhausted()) ahead_ = file_->ReadAsync(segment_.position, within_file(max_bytes));
  }

 private:
  std::int64_t within_file(std::int64_t size) const {
    return std::min(size, segment_.size - segment_.position);
  }
  buffer_ptr read_now(std::int64_t size) const {
    return checked(file_->ReadAt(segment_.position, within_file(size)));
  }
  buffer_ptr checked(arrow::Result<buffer_ptr> bytes) const {
    return columnar::unwrap(std::move(bytes), segment_.location);
  }

  remote_segment segment_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::optional<arrow::Future<buffer_ptr>> ahead_;
};

}  // namespace tailrace::fluss::detail
