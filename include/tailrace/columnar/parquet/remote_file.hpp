#pragma once

#include <arrow/io/memory.h>

#include <atomic>
#include <memory>
#include <string>
#include <utility>

#include "tailrace/columnar/parquet_file.hpp"
#include "tailrace/io/storage.hpp"

namespace tailrace::columnar {
namespace detail {

/// A share of the memory for small files that are kept whole. Any number of files may be open, so all reads
/// of the process have one allowance.
class whole_file_lease {
 public:
  explicit whole_file_lease(std::int64_t size) : size_(size), is_granted_((leased() += size) <= allowance) {}
  whole_file_lease(whole_file_lease const&) = delete;
  whole_file_lease& operator=(whole_file_lease const&) = delete;
  ~whole_file_lease() { leased() -= size_; }

  bool is_granted() const { return is_granted_; }

 private:
  static constexpr std::int64_t allowance = std::int64_t{64} << 20;

  static std::atomic<std::int64_t>& leased() {
    static std::atomic<std::int64_t> total = 0;
    return total;
  }

  std::int64_t size_;
  bool is_granted_;
};

}  // namespace detail

/// Opens a file on an object store. If `recorded_size` is right, the footer takes one request, which also
/// brings all of a small file. If it is wrong, that only costs two more.
inline parquet_file open_remote_parquet(io::storage const& storage, std::string const& location,
                                        std::int64_t recorded_size) {
  constexpr std::int64_t small_file = 1 << 20;
  constexpr std::int64_t usual_footer = 128 << 10;
  // The same job may go on to read the file.
  expect_wait(std::min<std::int64_t>(recorded_size, 4 << 20));
  auto const lease = recorded_size > 0 && recorded_size <= small_file
                         ? std::make_shared<detail::whole_file_lease const>(recorded_size)
                         : nullptr;
  bool const whole = lease && lease->is_granted();
  auto text = storage.try_read_end(location, recorded_size,
                                   whole ? recorded_size : std::min(recorded_size, usual_footer));
  std::shared_ptr<arrow::Buffer> const end =
      text && text->ends_with("PAR1") ? arrow::Buffer::FromString(*std::move(text)) : nullptr;
  if (end && whole)
    return {[end, lease] { return std::make_shared<arrow::io::BufferReader>(end); },
            storage.resolve(location)};
  // An object holds no descriptor, so it stays open.
  auto object = storage.open(location, end ? std::optional(recorded_size) : std::nullopt);
  return {[object = std::move(object)] { return object; },
          storage.resolve(location),
          {.remote = true, .end = end}};
}

}  // namespace tailrace::columnar
