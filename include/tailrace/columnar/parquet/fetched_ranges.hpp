#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "tailrace/columnar/parallel.hpp"

namespace tailrace::columnar::detail {

/// Some ranges of a remote file, fetched at once in few requests. Any other read goes to the file.
class fetched_ranges final : public arrow::io::RandomAccessFile {
 public:
  /// The ranges lie within the file.
  fetched_ranges(std::shared_ptr<arrow::io::RandomAccessFile> file, std::vector<arrow::io::ReadRange> ranges,
                 std::string const& name)
      : file_(std::move(file)) {
    std::ranges::sort(ranges, {}, &arrow::io::ReadRange::offset);
    std::int64_t total = 0;
    for (auto const& [offset, length] : ranges) {
      total += length;
      if (!pieces_.empty() && offset - pieces_.back().end <= cheap_gap &&
          offset + length - pieces_.back().first <= long_request) {
        pieces_.back().end = std::max(pieces_.back().end, offset + length);
      } else {
        pieces_.push_back({offset, offset + length});
      }
    }
    for (piece& each : pieces_)
      each.bytes = unwrap(arrow::AllocateBuffer(each.end - each.first, buffer_pool()), name);
    expect_wait(total);
    parallel_requests(pieces_.size(), [&](std::size_t i) {
      piece const& each = pieces_[i];
      check(file_->ReadAt(each.first, each.bytes->size(), false, each.bytes->mutable_data()).status(), name);
    });
  }

  using arrow::io::RandomAccessFile::ReadAt;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(std::int64_t first, std::int64_t size,
                                                       bool allow_short_read) override {
    auto const after = std::ranges::upper_bound(pieces_, first, {}, &piece::first);
    if (after == pieces_.begin() || size < 0 || size > after[-1].end - first)
      return file_->ReadAt(first, size, allow_short_read);
    return arrow::SliceBuffer(after[-1].bytes, first - after[-1].first, size);
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return file_->closed(); }
  arrow::Result<std::int64_t> GetSize() override { return file_->GetSize(); }
  arrow::Result<std::int64_t> Tell() const override { return file_->Tell(); }
  arrow::Status Seek(std::int64_t position) override { return file_->Seek(position); }
  arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override { return file_->Read(size, out); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t size) override { return file_->Read(size); }

 private:
  /// One connection brings some tens of MB a second, so a gap this long costs less than another request.
  static constexpr std::int64_t cheap_gap = 256 << 10;
  static constexpr std::int64_t long_request = 4 << 20;

  struct piece {
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::shared_ptr<arrow::Buffer> bytes;
  };

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::vector<piece> pieces_;
};

}  // namespace tailrace::columnar::detail
