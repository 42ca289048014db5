#pragma once

// What a partitioned backend provides. Beside each concept stand the laws that a compiler cannot check.

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/partition/layout.hpp"
#include "tailrace/partition/spec.hpp"

namespace tailrace {

/// An entry below a table's root, or in its catalog, that was left as it is.
struct passed_over {
  std::string path;
  std::string reason;

  friend bool operator==(passed_over const&, passed_over const&) = default;
};

struct discovery {
  std::vector<partition> partitions;
  /// Visible entries that are not partitions. Hidden ones are not mentioned.
  std::vector<passed_over> others;
};

/// `partitions()` gives what a scan would read, each once. `candidates(patterns)` gives at least those that
/// match one of the patterns, however their values are spelt. Failures throw: a list is never cut short.
/// `canonical(level, text)` gives the one spelling of a value that writes use, so that two texts are the same
/// value just if these are equal; nothing if the key's type has no such value. The default name is its own.
template <class S>
concept partition_source = requires(S const& s, std::span<partition_pattern const> patterns,
                                    std::size_t level, std::string_view text) {
  { s.name() } -> std::convertible_to<std::string>;
  { s.layout() } -> std::convertible_to<partition_layout const&>;
  { s.canonical(level, text) } -> std::same_as<std::optional<std::string>>;
  { s.partitions() } -> std::same_as<std::vector<partition>>;
  { s.candidates(patterns) } -> std::same_as<std::vector<partition>>;
};

/// A catalog's list of a table's partitions. It never touches files.
/// `add` passes over those that exist and `remove` those that do not; either may stop part-way, and can be
/// run again. `add_new` adds all or, with conflict_error, none.
template <class R>
concept partition_registry = requires(R const& r, std::span<partition_values const> batch) {
  r.add(batch);
  r.add_new(batch);
  r.remove(batch);
};

/// A table's folders, by their paths below its root.
/// `discover` throws if the root is missing or any listing fails. `check_inside` throws if the way to a
/// folder leaves the table, as a link can; `create` and `remove` check again. `remove` deletes all below the
/// folder without following links, and a missing folder is no error.
template <class F>
concept partition_folders = requires(F const& f, std::string const& path) {
  { f.discover() } -> std::same_as<discovery>;
  { f.exists(path) } -> std::convertible_to<bool>;
  f.check_inside(path);
  f.create(path);
  f.remove(path);
};

/// A table whose partitions are just those in its registry.
template <class S>
concept managed_partition_source = partition_source<S> && requires(S const& s) {
  { s.registry() } -> partition_registry;
  { s.folders() } -> partition_folders;
};

}  // namespace tailrace
