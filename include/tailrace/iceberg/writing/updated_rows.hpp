#pragma once

// The new rows of a write's jobs, apart from the rows that the jobs copy. A job that has few of them holds
// them, so that a change which is spread over many files adds one file, not one for each.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tailrace/iceberg/writing/context.hpp"

namespace tailrace::iceberg::detail::writing {

/// Each job's calls are for one thread at a time, and jobs may run side by side.
class updated_rows {
 public:
  /// The jobs share an eighth of the budget, by these sizes.
  updated_rows(context& write, data_layout const& layout, std::span<std::int64_t const> sizes)
      : write_(write), layout_(layout), jobs_(sizes.size()) {
    double total = 1;
    for (auto const each : sizes) total += static_cast<double>(each);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      jobs_[i].room = static_cast<std::int64_t>(static_cast<double>(write.chosen.memory_budget) / 8 *
                                                static_cast<double>(sizes[i]) / total);
    }
  }

  void write(std::size_t job, columnar::batch const& rows, std::size_t threads) {
    auto& own = jobs_[job];
    own.held.push_back(rows);
    own.room -= data_bytes(*rows) + overhead_bytes(*rows);
    if (own.room >= 0) return;
    if (!own.out) own.out.emplace(write_.writer(layout_, {job, 2 * write_.threads(), threads}));
    for (auto const& each : std::exchange(own.held, {})) own.out->write(each);
  }

  /// What the job still holds goes to `rest`, if that is not null.
  void end(std::size_t job, data_writer* rest) {
    if (rest != nullptr) {
      for (auto const& each : std::exchange(jobs_[job].held, {})) rest->write(each);
    }
    if (auto& out = jobs_[job].out) jobs_[job].files = std::move(*out).finish();
    jobs_[job].out.reset();
  }

  /// For a job that has written its new rows itself.
  void add(std::size_t job, std::vector<data_file> files) { jobs_[job].files = std::move(files); }

  /// Once all jobs have ended. The files keep the jobs' order.
  void finish(table_change& into) && {
    std::optional<data_writer> shared;
    auto const close_shared = [&] {
      if (shared) add_files(into, std::move(*shared).finish());
      shared.reset();
    };
    for (auto& job : jobs_) {
      for (auto const& rows : std::exchange(job.held, {})) {
        if (!shared) shared.emplace(write_.writer(layout_, {.threads = write_.threads()}));
        shared->write(rows);
      }
      if (job.files.empty()) continue;
      close_shared();
      add_files(into, std::move(job.files));
    }
    close_shared();
  }

 private:
  struct job_rows {
    std::vector<columnar::batch> held;
    /// In bytes. Past it, the job writes files of its own.
    std::int64_t room = 0;
    std::optional<data_writer> out;
    std::vector<data_file> files;
  };

  context& write_;
  data_layout const& layout_;
  std::vector<job_rows> jobs_;
};

}  // namespace tailrace::iceberg::detail::writing
