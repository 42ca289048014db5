#pragma once

#include <arrow/memory_pool.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

namespace tailrace::columnar::detail {

/// Leaves new numbers unset, and takes memory from Arrow's pool, which keeps freed pages where malloc would
/// hand them back and fault them in again for the next batch.
template <class T>
struct scratch_allocator {
  using value_type = T;

  scratch_allocator() = default;
  template <class U>
  explicit scratch_allocator(scratch_allocator<U> const& /*other*/) {}

  T* allocate(std::size_t count) {
    std::uint8_t* memory = nullptr;
    if (!arrow::default_memory_pool()->Allocate(bytes(count), &memory).ok()) throw std::bad_alloc();
    return reinterpret_cast<T*>(memory);
  }

  void deallocate(T* memory, std::size_t count) {
    arrow::default_memory_pool()->Free(reinterpret_cast<std::uint8_t*>(memory), bytes(count));
  }

  void construct(T* at) { ::new (static_cast<void*>(at)) T; }

  friend bool operator==(scratch_allocator, scratch_allocator) = default;

 private:
  static std::int64_t bytes(std::size_t count) { return static_cast<std::int64_t>(count * sizeof(T)); }
};

template <class T>
using scratch = std::vector<T, scratch_allocator<T>>;

}  // namespace tailrace::columnar::detail
