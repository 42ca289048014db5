#pragma once

// Cuts a text file into blocks of whole records, and works on them in parallel.

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/columnar/pipeline.hpp"
#include "tailrace/columnar/result.hpp"
#include "tailrace/columnar/text/grid.hpp"
#include "tailrace/columnar/text/rules.hpp"

namespace tailrace::columnar::detail {

inline constexpr std::int64_t block_bytes = std::int64_t{1} << 20;
inline constexpr std::int64_t max_record_bytes = std::int64_t{64} << 20;
inline constexpr std::size_t max_columns = 10'000;

/// Whole records. At least `padding` more bytes may be read after `text`.
struct text_block {
  static constexpr std::int64_t padding = split_padding;

  std::shared_ptr<arrow::Buffer> storage;
  std::string_view text;
  std::int64_t first_line = 1;
  char newline = '\n';

  std::int64_t line_at(std::size_t position) const {
    std::int64_t line = first_line;
    // Counts that fit a byte let the compiler compare a whole vector of them at once.
    for (std::size_t at = 0; at < position; at += 192) {
      std::uint8_t count = 0;
      for (char const c : text.substr(at, std::min<std::size_t>(192, position - at)))
        count += c == newline ? 1 : 0;
      line += count;
    }
    return line;
  }
};

class block_source {
 public:
  /// Passes over a byte order mark.
  block_source(std::shared_ptr<arrow::io::InputStream> bytes, std::string name)
      : bytes_(std::move(bytes)), name_(std::move(name)) {
    fill(block_bytes);
    if (rest_.text.starts_with("\xEF\xBB\xBF")) rest_.text.remove_prefix(3);
    auto const end = rest_.text.find_first_of("\r\n");
    if (rest_.text.substr(0, end).find('\0') != std::string_view::npos) {
      fail<data_error>("{} has NUL bytes in its first line, as UTF-16 has; save it as UTF-8 text", name_);
    }
    if (end != std::string_view::npos && !rest_.text.substr(end).starts_with("\r\n"))
      rest_.newline = rest_.text[end];
  }

  std::string const& name() const { return name_; }
  /// What was read and is in no block yet.
  text_block const& ahead() const { return rest_; }

  void skip(std::size_t count) {
    rest_.first_line = rest_.line_at(count);
    rest_.text.remove_prefix(count);
  }

  /// `whole(text, last)` gives the length of the whole records that `text` starts with. `unfinished` says
  /// what is wrong with a record that never ends.
  template <class Whole>
  std::optional<text_block> next(Whole whole, std::string_view unfinished) {
    if (std::ssize(rest_.text) < block_bytes / 2) fill(block_bytes);
    while (!rest_.text.empty()) {
      if (auto const size = whole(rest_.text, ended_); size > 0) {
        text_block block = rest_;
        block.text = block.text.substr(0, size);
        skip(size);
        return block;
      }
      if (ended_) fail<data_error>("{}, line {}: {}", name_, rest_.first_line, unfinished);
      if (std::ssize(rest_.text) >= max_record_bytes) {
        fail<data_error>("{}, line {}: a record is over the limit of {} MiB, or {}", name_, rest_.first_line,
                         max_record_bytes >> 20, unfinished);
      }
      auto const held = std::ssize(rest_.text);
      fill(std::max(block_bytes, std::min(held, max_record_bytes - held)));
    }
    return std::nullopt;
  }

 private:
  void fill(std::int64_t wanted) {
    if (ended_) return;
    auto size = std::ssize(rest_.text);
    auto const full = size + wanted;
    std::shared_ptr<arrow::Buffer> storage = unwrap(arrow::AllocateBuffer(full + 1 + text_block::padding));
    auto* const text = storage->mutable_data_as<char>();
    std::ranges::copy(rest_.text, text);
    while (size < full && !ended_) {
      auto const count = unwrap(bytes_->Read(full - size, text + size), name_);
      size += count;
      ended_ = count == 0;
    }
    if (ended_ && size > 0 && text[size - 1] != '\n') text[size++] = '\n';
    std::memset(text + size, 0, text_block::padding);
    rest_.storage = std::move(storage);
    rest_.text = {text, static_cast<std::size_t>(size)};
  }

  std::shared_ptr<arrow::io::InputStream> bytes_;
  std::string name_;
  text_block rest_;
  bool ended_ = false;
};

/// Gives `work(block, state)` for each block of `file.next_block()`, in order, as if each call saw the state
/// that the one before it left. Blocks run ahead on a copy, and run again if the state changed meanwhile, so
/// the state should change seldom.
template <class File, class State, class Work>
class block_walk {
  using value_type = std::invoke_result_t<Work const&, text_block const&, State&>;

 public:
  block_walk(std::shared_ptr<File> file, State state, Work work, std::stop_token stop)
      : file_(std::move(file)),
        work_(std::move(work)),
        state_(std::move(state)),
        jobs_(std::move(stop), 32 << 20) {
    jobs_.push([this] { return read_block(); });
  }
  block_walk(block_walk const&) = delete;
  block_walk& operator=(block_walk const&) = delete;
  ~block_walk() = default;

  std::optional<value_type> next() {
    auto done = jobs_.next();
    if (!done) return std::nullopt;
    if (done->before != state_) done = attempt(std::move(done->block));
    if (done->failure) std::rethrow_exception(done->failure);
    std::scoped_lock const lock(mutex_);
    state_ = std::move(done->after);
    return std::move(done->value);
  }

  /// As the last block that `next` gave left it.
  State const& state() const { return state_; }

 private:
  struct outcome {
    text_block block;
    State before{};
    State after{};
    std::optional<value_type> value;
    std::exception_ptr failure;
  };
  using step = typename pipeline<outcome>::step;

  step read_block() {
    step rest;
    if (auto block = file_->next_block()) {
      rest.then.emplace_back(
          [this, found = *std::move(block)] { return step{attempt(found), 2 * std::ssize(found.text)}; });
      rest.then.emplace_back([this] { return read_block(); });
    }
    return rest;
  }

  outcome attempt(text_block block) {
    outcome done{std::move(block)};
    {
      std::scoped_lock const lock(mutex_);
      done.after = done.before = state_;
    }
    try {
      done.value = work_(done.block, done.after);
    } catch (error const&) {
      done.failure = std::current_exception();
    }
    return done;
  }

  std::shared_ptr<File> file_;
  Work work_;
  std::mutex mutex_;
  State state_;
  pipeline<outcome> jobs_;
};

/// The batches that `parse(block, state)` makes of a file.
template <class File, class State, class Parse>
result read_blocks(std::shared_ptr<File> file, schema_ptr schema, State state, Parse parse,
                   std::stop_token stop) {
  auto walk = std::make_shared<block_walk<File, State, Parse>>(std::move(file), std::move(state),
                                                               std::move(parse), std::move(stop));
  return {std::move(schema), [walk](std::vector<batch>& batches) {
            if (auto rows = walk->next()) batches.push_back(*std::move(rows));
            return !batches.empty();
          }};
}

}  // namespace tailrace::columnar::detail
