#pragma once

// Finds the deletes that apply to a data file.

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tailrace/iceberg/plan/file_filter.hpp"
#include "tailrace/iceberg/plan/file_task.hpp"

namespace tailrace::iceberg {

/// The one data file that a position delete file or vector points into, if its entry tells.
inline std::optional<std::string_view> referenced_path(data_file const& deletes) {
  if (deletes.content != file_content::position_deletes) return std::nullopt;
  if (deletes.referenced_data_file) return *deletes.referenced_data_file;
  column_metrics const* const paths = deletes.metrics_of(reserved_id::delete_file_path);
  if (!paths || !paths->lower_bound || paths->lower_bound != paths->upper_bound) return std::nullopt;
  return *paths->lower_bound;
}

/// For one thread. No set that `find` gave may be read from until the last `find` has returned.
class delete_index {
 public:
  delete_index(table_metadata const& table, std::span<delete_ptr const> files,
               std::shared_ptr<detail::key_keeper> keeper = std::make_shared<detail::key_keeper>())
      : table_(&table), keeper_(std::move(keeper)) {
    for (delete_ptr const& each : files) {
      data_file const& file = each->file();
      if (file.content == file_content::equality_deletes) {
        add_equality(each);
      } else if (auto const path = referenced_path(file)) {
        by_path_[*path].push_back(each);
      } else if (file.is_deletion_vector()) {
        fail<data_error>("{}: the deletion vector in {} names no data file", each->manifest->path, file.path);
      } else {
        scope_of(file).positions.push_back(each);
      }
    }
  }

  delete_set find(tracked_file const& data) {
    delete_set found;
    scope* local = nullptr;
    if (auto const spec = scopes_.find(data.file().spec_id); spec != scopes_.end()) {
      if (auto const at = spec->second.find(data.file().partition); at != spec->second.end())
        local = &at->second;
    }
    find_positions(data, local, found.positions);
    for (scope* const within : {&global_, local}) {
      if (!within) continue;
      for (auto& [ids, candidates] : within->equalities) {
        if (claim(candidates, data)) found.equalities.push_back(candidates.group);
      }
    }
    return found;
  }

 private:
  struct key_range {
    bool may_have_null = true;
    bool may_have_value = true;
    std::pair<value, value> bounds;
  };

  struct equality_file {
    delete_ptr file;
    std::vector<key_range> ranges;
    bool claimed = false;
  };

  struct equality_candidates {
    std::shared_ptr<equality_group> group;
    std::vector<field const*> columns;
    std::vector<equality_file> files;
  };

  struct scope {
    std::vector<delete_ptr> positions;
    std::map<std::vector<std::int32_t>, equality_candidates> equalities;
  };

  scope& scope_of(data_file const& file) { return scopes_[file.spec_id][file.partition]; }

  void add_equality(delete_ptr const& deletes) {
    data_file const& file = deletes->file();
    auto ids = file.equality_ids;
    std::ranges::sort(ids);
    if (ids.empty())
      fail<data_error>("{}: the equality deletes in {} name no column", deletes->manifest->path, file.path);
    auto& candidates =
        (table_->spec_by_id(file.spec_id).unpartitioned() ? global_ : scope_of(file)).equalities[ids];
    if (!candidates.group) {
      for (std::int32_t const id : ids) {
        candidates.columns.push_back(table_->field_by_id(id));
        if (!candidates.columns.back())
          fail<data_error>("{} compares column {}, which no schema of the table has", file.path, id);
      }
      candidates.group = std::make_shared<equality_group>(std::move(ids), keeper_);
    }
    candidates.files.push_back({deletes, ranges_of(file, candidates.columns)});
  }

  static std::vector<key_range> ranges_of(data_file const& file, std::span<field const* const> columns) {
    std::vector<key_range> ranges(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      column_metrics const* const metrics = file.metrics_of(columns[i]->id);
      if (!metrics || columns[i]->type.floating()) continue;
      ranges[i] = {metrics->nulls != 0, !metrics->values || metrics->values != metrics->nulls,
                   detail::read_bounds(metrics->lower_bound, metrics->upper_bound, columns[i]->type)};
    }
    return ranges;
  }

  static bool overlap(key_range const& a, key_range const& b) {
    auto const below = [](value const& upper, value const& lower) {
      return !is_null(upper) && upper < lower;
    };
    if (a.may_have_null && b.may_have_null) return true;
    return a.may_have_value && b.may_have_value && !below(a.bounds.second, b.bounds.first) &&
           !below(b.bounds.second, a.bounds.first);
  }

  /// Adds to the group each file that may delete a row of `data`; false if there is none.
  static bool claim(equality_candidates& candidates, tracked_file const& data) {
    auto const ranges = ranges_of(data.file(), candidates.columns);
    bool any = false;
    for (equality_file& each : candidates.files) {
      if ((any && each.claimed) || each.file->sequence_number() <= data.sequence_number() ||
          !std::equal(ranges.begin(), ranges.end(), each.ranges.begin(), each.ranges.end(), overlap)) {
        continue;
      }
      any = true;
      if (!std::exchange(each.claimed, true)) candidates.group->files.push_back(each.file);
    }
    return any;
  }

  void find_positions(tracked_file const& data, scope const* local, std::vector<delete_ptr>& found) const {
    std::string const& path = data.file().path;
    auto const reaches = [&](delete_ptr const& each) {
      return each->sequence_number() >= data.sequence_number();
    };
    if (auto const named = by_path_.find(path); named != by_path_.end()) {
      std::ranges::copy_if(named->second, std::back_inserter(found), reaches);
    }
    auto const is_vector = [](delete_ptr const& each) { return each->file().is_deletion_vector(); };
    if (std::ranges::any_of(found, is_vector)) {
      std::erase_if(found, std::not_fn(is_vector));
      if (found.size() > 1)
        fail<data_error>("{} has {} deletion vectors; the format allows one", path, found.size());
      return;
    }
    if (!local) return;
    for (delete_ptr const& each : local->positions) {
      column_metrics const* const paths = each->file().metrics_of(reserved_id::delete_file_path);
      bool const outside =
          paths && (paths->lower_bound > path || (paths->upper_bound && paths->upper_bound < path));
      if (reaches(each) && !outside) found.push_back(each);
    }
  }

  table_metadata const* table_;
  std::shared_ptr<detail::key_keeper> keeper_;
  std::unordered_map<std::string_view, std::vector<delete_ptr>> by_path_;
  std::map<std::int32_t, std::map<std::vector<value>, scope, values_less>> scopes_;
  scope global_;
};

}  // namespace tailrace::iceberg
