#pragma once

// Which manifests a commit merges. They go by tiers: sixteen with a like number of files become one. The list
// stays short, and a file's entry is copied only a few times in its life.

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "tailrace/iceberg/manifest.hpp"
#include "tailrace/options.hpp"

namespace tailrace::iceberg::detail {

class manifest_tiers {
 public:
  using group = std::vector<manifest_file*>;

  explicit manifest_tiers(options const& properties)
      : is_enabled_(bool_option(properties, "commit.manifest-merge.enabled").value_or(true)),
        fan_in_(std::max<std::int64_t>(
            integer_option(properties, "commit.manifest.min-count-to-merge").value_or(16), 2)),
        target_size_(integer_option(properties, "commit.manifest.target-size-bytes").value_or(8 << 20)) {}

  /// Whether manifests of so many bytes in all may become one.
  bool may_join(std::int64_t bytes) const { return is_enabled_ && bytes <= target_size_; }

  /// Each group is of neighbours with one content and spec. Those of the commit itself are left alone.
  std::vector<group> to_merge(std::span<manifest_file> manifests, std::int64_t snapshot_id) const {
    std::vector<group> groups;
    for (auto const content : {manifest_content::data, manifest_content::deletes}) {
      group stretch;
      for (auto& each : manifests) {
        if (each.content != content) continue;
        bool const stays = each.added_snapshot_id == snapshot_id || each.length > target_size_ / 2;
        if (stays || (!stretch.empty() && stretch.back()->spec_id != each.spec_id))
          add_highest_full_tier(std::exchange(stretch, {}), groups);
        if (!stays) stretch.push_back(&each);
      }
      add_highest_full_tier(stretch, groups);
    }
    std::erase_if(groups, [](group const& each) { return each.size() < 2; });
    return groups;
  }

 private:
  int tier_of(manifest_file const& manifest) const {
    int tier = 0;
    for (auto live = *manifest.existing_files + *manifest.added_files; live >= fan_in_; live /= fan_in_)
      ++tier;
    return tier;
  }

  /// The order of the manifests is that of their files, so what lies between a tier's members joins them.
  void add_highest_full_tier(group const& stretch, std::vector<group>& to) const {
    std::map<int, std::vector<std::size_t>> tiers;
    for (std::size_t i = 0; i < stretch.size(); ++i) tiers[tier_of(*stretch[i])].push_back(i);
    auto const full = std::find_if(tiers.rbegin(), tiers.rend(),
                                   [&](auto const& tier) { return std::ssize(tier.second) >= fan_in_; });
    if (full == tiers.rend()) return;
    to.emplace_back();
    std::int64_t size = 0;
    for (auto i = full->second.front(); i <= full->second.back(); ++i) {
      if (!may_join(size += stretch[i]->length)) {
        to.emplace_back();
        size = stretch[i]->length;
      }
      to.back().push_back(stretch[i]);
    }
  }

  bool is_enabled_;
  std::int64_t fan_in_;
  std::int64_t target_size_;
};

}  // namespace tailrace::iceberg::detail
