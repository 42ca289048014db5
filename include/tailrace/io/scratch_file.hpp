#pragma once

#include <arrow/buffer.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/descriptor.hpp"
#include "tailrace/io/call.hpp"

namespace tailrace::io::detail {

struct extent {
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// Space in $TMPDIR, made at its first use. It has no name, so not even a crash leaves it behind. Threads may
/// share it.
class scratch_file {
 public:
  explicit scratch_file(std::string_view remedy = "set TMPDIR, or raise the memory budget") {
    char const* const given = std::getenv("TMPDIR");
    folder_ = given != nullptr && *given != '\0' ? given : "/tmp";
    name_ = fmt::format("a temporary file in {} ({})", folder_, remedy);
  }

  extent append(std::string_view bytes) {
    create();
    extent const place{end_.fetch_add(std::ssize(bytes)), std::ssize(bytes)};
    transfer(operation::write, place, [&](std::int64_t done) {
      return ::pwrite(file_.get(), bytes.data() + done, bytes.size() - done, place.offset + done);
    });
    return place;
  }

  void read(extent place, void* into) const {
    transfer(operation::read, place, [&](std::int64_t done) {
      return ::pread(file_.get(), static_cast<char*>(into) + done, place.size - done, place.offset + done);
    });
  }

  /// For bytes of which only some will be touched. The buffer may outlive the file.
  std::shared_ptr<arrow::Buffer> map(extent place) const {
    auto const lead = place.offset % ::sysconf(_SC_PAGESIZE);
    return perform({operation::read, name_}, [&] {
      auto* const start =
          ::mmap(nullptr, lead + place.size, PROT_READ, MAP_SHARED, file_.get(), place.offset - lead);
      if (start == MAP_FAILED) fail_call(operation::read, name_);
      return arrow::SliceBuffer(std::make_shared<mapping>(start, lead + place.size), lead);
    });
  }

  /// The caller closes it.
  int release() && {
    create();
    return file_.release();
  }

 private:
  struct mapping final : arrow::Buffer {
    mapping(void* start, std::int64_t size) : Buffer(static_cast<std::uint8_t const*>(start), size) {}
    mapping(mapping const&) = delete;
    mapping& operator=(mapping const&) = delete;
    ~mapping() override { ::munmap(const_cast<std::uint8_t*>(data_), size_); }
  };

  void create() {
    std::scoped_lock const lock(creating_);
    if (file_) return;
    std::string path = folder_ + "/tailrace-XXXXXX";
    perform({operation::create, name_}, [&] {
      file_ = tailrace::detail::descriptor(::mkostemp(path.data(), O_CLOEXEC));
      if (!file_ || ::unlink(path.c_str()) != 0) fail_call(operation::create, name_);
    });
  }

  template <class Call>
  void transfer(operation what, extent place, Call call) const {
    perform({what, name_}, [&] {
      for (std::int64_t done = 0; done < place.size;) {
        auto const moved = call(done);
        if (moved == 0) fail_call(what, name_, EIO);
        if (moved < 0 && errno != EINTR) fail_call(what, name_);
        done += std::max<std::int64_t>(moved, 0);
      }
    });
  }

  std::string folder_;
  std::string name_;
  std::mutex creating_;
  tailrace::detail::descriptor file_;
  std::atomic<std::int64_t> end_ = 0;
};

}  // namespace tailrace::io::detail
