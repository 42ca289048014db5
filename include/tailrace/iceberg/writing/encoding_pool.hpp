#pragma once

// The threads on which Parquet's writer encodes columns side by side.

#include <arrow/record_batch.h>
#include <arrow/util/thread_pool.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "tailrace/columnar/fold/gather.hpp"

namespace tailrace::iceberg::detail::writing {

/// Its tasks wait for nothing, so a task of any other pool may wait for them.
inline arrow::internal::Executor* encoding_pool() {
  static auto const pool =
      columnar::unwrap(arrow::internal::ThreadPool::MakeEternal(arrow::GetCpuThreadPoolCapacity()));
  return pool.get();
}

/// Arrow hands over a task for each column, in their order. This runs the largest first, so that the threads
/// end together. For one writer.
class largest_first final : public arrow::internal::Executor {
 public:
  void weigh(arrow::RecordBatch const& rows) {
    ranks_.clear();
    for (auto const& column : rows.column_data())
      ranks_.push_back(
          -static_cast<std::int32_t>(columnar::detail::fold::bytes_of(*column, 0, column->length) >> 10));
    next_ = 0;
  }

  int GetCapacity() override { return encoding_pool()->GetCapacity(); }

 private:
  arrow::Status SpawnReal(arrow::internal::TaskHints hints, arrow::internal::FnOnce<void()> task,
                          arrow::StopToken stop, StopCallback&& on_stop) override {
    if (next_ < ranks_.size()) hints.priority = ranks_[next_++];
    return encoding_pool()->Spawn(hints, std::move(task), std::move(stop), std::move(on_stop));
  }

  std::vector<std::int32_t> ranks_;
  std::size_t next_ = 0;
};

}  // namespace tailrace::iceberg::detail::writing
