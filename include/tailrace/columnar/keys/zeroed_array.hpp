#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

namespace tailrace::columnar::detail {

/// Zero-filled memory for a table that is read at random. A large one asks for huge pages, which spare it
/// most page faults and TLB misses, and goes back to the system when freed.
template <class T>
class zeroed_array {
 public:
  zeroed_array() = default;

  explicit zeroed_array(std::size_t size) : size_(size), memory_(nullptr, release{size * sizeof(T)}) {
    if (bytes() < huge_page) {
      memory_.reset(std::memset(::operator new(bytes(), cache_line), 0, bytes()));
      data_ = static_cast<T*>(memory_.get());
      return;
    }
    std::size_t room = bytes() + huge_page;
    void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    memory_.reset(start);
    data_ = static_cast<T*>(std::align(huge_page, bytes(), start, room));
#ifdef MADV_HUGEPAGE
    madvise(data_, bytes(), MADV_HUGEPAGE);
#endif
  }

  T* data() const { return data_; }
  T& operator[](std::size_t index) const { return data_[index]; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

 private:
  static constexpr std::size_t huge_page = std::size_t{2} << 20;
  static constexpr std::align_val_t cache_line{64};

  struct release {
    void operator()(void* memory) const {
      if (bytes < huge_page) {
        ::operator delete(memory, cache_line);
      } else {
        munmap(memory, bytes + huge_page);
      }
    }

    std::size_t bytes;
  };

  std::size_t size_ = 0;
  std::unique_ptr<void, release> memory_{nullptr, release{0}};
  T* data_ = nullptr;
};

}  // namespace tailrace::columnar::detail
