#pragma once

#include <initializer_list>

#include "tailrace/options.hpp"
#include "tailrace/write/mode.hpp"

namespace tailrace::iceberg::detail {

/// Refuses properties that would mislead, or that would fail every later commit, that which mends them too.
inline void check_properties(options const& properties) {
  for (auto const* name : {"", "format-version", "uuid", "current-snapshot-id", "current-schema",
                           "default-partition-spec", "default-sort-order", "snapshot-count"}) {
    if (properties.contains(name)) fail<usage_error>("'{}' cannot be set as a table property", name);
  }
  for (auto const* name : {"commit.retry.num-retries", "commit.retry.min-wait-ms", "commit.retry.max-wait-ms",
                           "commit.retry.total-timeout-ms", "commit.status-check.num-retries",
                           "commit.manifest.target-size-bytes", "commit.manifest.min-count-to-merge",
                           "write.metadata.previous-versions-max", "history.expire.max-snapshot-age-ms",
                           "history.expire.min-snapshots-to-keep", "history.expire.max-ref-age-ms"}) {
    integer_option(properties, name);
  }
  for (auto const* name :
       {"commit.manifest-merge.enabled", "write.metadata.delete-after-commit.enabled", "gc.enabled"}) {
    bool_option(properties, name);
  }
  for (auto const* operation : {"delete", "update", "merge"}) {
    auto const mode = fmt::format("write.{}.mode", operation);
    auto const level = fmt::format("write.{}.isolation-level", operation);
    if (auto const text = text_option(properties, mode)) parse_write_mode(*text, mode);
    if (auto const text = text_option(properties, level)) parse_isolation_level(*text, level);
  }
}

}  // namespace tailrace::iceberg::detail
