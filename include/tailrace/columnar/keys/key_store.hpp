#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tailrace/columnar/keys/encoded_keys.hpp"

namespace tailrace::columnar::detail {

/// Copies of keys, each with a number, at addresses that fit 32 bits.
class key_store {
 public:
  using handle = std::uint32_t;
  static constexpr std::uint32_t absent = UINT32_MAX;

  std::size_t bytes() const { return bytes_; }

  handle add(std::uint32_t number, encoded_keys const& keys, std::size_t row) {
    bool const is_word = keys.is_word(row);
    std::string_view const key = is_word ? std::string_view(keys.words() + (8 * row), 8) : keys.bytes(row);
    std::size_t const size = (sizeof(header) + key.size() + unit - 1) / unit * unit;
    if (size > room_) add_chunk(size);
    header const head{number, is_word ? word_mark : static_cast<std::uint32_t>(key.size())};
    char* const out = starts_.back() + used_;
    std::memcpy(out, &head, sizeof head);
    std::ranges::copy(key, out + sizeof head);
    room_ -= size;
    return static_cast<handle>((((starts_.size() - 1) * chunk_bytes) + std::exchange(used_, used_ + size)) /
                               unit);
  }

  char const* at(handle key) const {
    return starts_[key / (chunk_bytes / unit)] + (key % (chunk_bytes / unit) * unit);
  }

  /// `at`, for a key that will soon be compared. Even a short one may reach into a second cache line.
  [[gnu::always_inline]] char const* prefetch(handle key) const {
    char const* const stored = at(key);
    __builtin_prefetch(stored);
    __builtin_prefetch(stored + reach_);
    return stored;
  }

  [[gnu::always_inline]] static std::uint32_t number_if_equal(char const* stored, encoded_keys const& keys,
                                                              std::size_t row) {
    auto const head = load<header>(stored);
    char const* const key = stored + sizeof head;
    if (keys.is_word(row))
      return head.size == word_mark && load<std::uint64_t>(key) == keys.word(row) ? head.number : absent;
    std::string_view const bytes = keys.bytes(row);
    return head.size == bytes.size() && same_bytes(bytes.data(), key, bytes.size()) ? head.number : absent;
  }

 private:
  static constexpr std::size_t unit = 4;
  static constexpr std::size_t chunk_bytes = std::size_t{4} << 20;
  static constexpr std::uint32_t word_mark = UINT32_MAX;
  static constexpr std::size_t longest_reach = 64;

  struct header {
    std::uint32_t number;
    std::uint32_t size;
  };

  /// A key that is larger than a chunk has one to itself.
  void add_chunk(std::size_t size) {
    if (size >= word_mark) throw data_error("a key or a row is larger than 4 GiB");
    if ((starts_.size() + 1) * (chunk_bytes / unit) > UINT32_MAX)
      throw data_error("over 16 GiB of keys do not fit one index");
    room_ = std::max(size, std::clamp<std::size_t>(7 * bytes_, 1024, chunk_bytes - longest_reach));
    chunks_.push_back(unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(room_ + longest_reach))));
    starts_.push_back(chunks_.back()->mutable_data_as<char>());
    bytes_ += room_;
    used_ = 0;
    reach_ = std::min(size - 1, longest_reach);
  }

  std::vector<std::unique_ptr<arrow::Buffer>> chunks_;
  std::vector<char*> starts_;
  std::size_t used_ = 0;
  std::size_t room_ = 0;
  std::size_t bytes_ = 0;
  /// About where a key ends, going by one sample.
  std::size_t reach_ = 0;
};

}  // namespace tailrace::columnar::detail
