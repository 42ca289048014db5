#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "tailrace/iceberg/avro/manifests.hpp"
#include "tailrace/iceberg/plan/file_task.hpp"

namespace tailrace::iceberg::detail {

/// The live files of manifests that were read lately. Neighbouring commits share nearly all their manifests,
/// so without this a window of deletes would read each one again for every commit.
template <class File>
class manifest_cache {
 public:
  using files = std::vector<std::shared_ptr<File const>>;

  template <class Read>
  std::shared_ptr<files const> get(manifest_file const& manifest, metric_selection const& metrics,
                                   Read read) {
    std::shared_ptr<slot> found;
    {
      std::scoped_lock const lock(mutex_);
      auto& held = slots_[{manifest.path, manifest.first_row_id, metrics}];
      if (!held) held = std::make_shared<slot>();
      held->last_used = age_;
      found = held;
    }
    return {found, &found->content.get(read)};
  }

  /// Call once for each commit. Forgets what the last few did not use.
  void age() {
    std::scoped_lock const lock(mutex_);
    ++age_;
    std::erase_if(slots_, [&](auto const& each) { return age_ - each.second->last_used > 16; });
  }

 private:
  struct slot {
    lazy<files> content;
    std::int64_t last_used = 0;
  };

  std::mutex mutex_;
  std::map<std::tuple<std::string, std::optional<std::int64_t>, metric_selection>, std::shared_ptr<slot>>
      slots_;
  std::int64_t age_ = 0;
};

}  // namespace tailrace::iceberg::detail
