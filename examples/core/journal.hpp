#pragma once

// A backend defined outside the library: a journal of readings, one file a day, one `millis value` a line.

#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/log/change.hpp"
#include "tailrace/log/pull_view.hpp"
#include "tailrace/log/source.hpp"

/// A line is a commit and its only part. Its offsets are its bytes in the file.
struct entry {
  tailrace::commit_info header;
  double value = 0;

  tailrace::commit_info info() const { return header; }
  std::array<entry, 1> parts() const { return {*this}; }
  static std::int64_t row_count() { return 1; }
  std::array<tailrace::change<double>, 1> changes() const { return {{{.row = value}}}; }
};

struct line_reader {
  std::ifstream file;
  tailrace::offset at;
  tailrace::offset end;

  std::optional<entry> next() {
    if (at == end) return std::nullopt;
    std::int64_t millis = 0;
    entry line{{.begin = at}};
    if (!(file.seekg(at) >> millis >> line.value).ignore())
      throw tailrace::io_error("a journal line is unreadable");
    line.header.end = at = file.tellg();
    line.header.time = tailrace::from_epoch_millis(millis);
    return line;
  }
};

struct journal {
  std::filesystem::path folder;

  tailrace::table_info info() const {
    return {.name = folder.filename(), .identity = folder, .append_only = true};
  }

  std::vector<tailrace::shard_offset> heads() const {
    std::vector<tailrace::shard_offset> days;
    for (auto const& day : std::filesystem::directory_iterator(folder)) {
      days.push_back({day.path().filename(), static_cast<tailrace::offset>(day.file_size())});
    }
    return days;
  }

  auto commits(std::string const& day, tailrace::offset from, tailrace::offset to) const {
    return tailrace::pull_view(line_reader{std::ifstream(folder / day), from, to});
  }
};

static_assert(tailrace::log_source<journal>);
