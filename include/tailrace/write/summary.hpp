#pragma once

// What a write did, in rows. Copied rows are the unchanged live rows that copy-on-write rewrote; a row that
// was already deleted counts nowhere. The stored names are Spark's, so that existing dashboards work.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "tailrace/options.hpp"

namespace tailrace {

struct insert_summary {
  std::int64_t inserted = 0;

  friend constexpr bool operator==(insert_summary const&, insert_summary const&) = default;
};

struct update_summary {
  std::int64_t updated = 0;
  std::int64_t copied = 0;

  friend constexpr bool operator==(update_summary const&, update_summary const&) = default;
};

struct delete_summary {
  std::int64_t deleted = 0;
  std::int64_t copied = 0;

  friend constexpr bool operator==(delete_summary const&, delete_summary const&) = default;
};

struct merge_summary {
  std::int64_t inserted = 0;
  std::int64_t matched_updated = 0;
  std::int64_t matched_deleted = 0;
  std::int64_t not_matched_by_source_updated = 0;
  std::int64_t not_matched_by_source_deleted = 0;
  std::int64_t copied = 0;

  constexpr std::int64_t updated() const { return matched_updated + not_matched_by_source_updated; }
  constexpr std::int64_t deleted() const { return matched_deleted + not_matched_by_source_deleted; }

  friend constexpr bool operator==(merge_summary const&, merge_summary const&) = default;
};

using write_summary = std::variant<insert_summary, update_summary, delete_summary, merge_summary>;

namespace detail {

template <class Summary>
struct summary_key {
  std::string_view name;
  std::int64_t Summary::* count;
};

constexpr auto keys_of(insert_summary const& /*tag*/) {
  return std::to_array<summary_key<insert_summary>>(
      {{"spark.insert.num-inserted-rows", &insert_summary::inserted}});
}

constexpr auto keys_of(update_summary const& /*tag*/) {
  return std::to_array<summary_key<update_summary>>(
      {{"spark.update.num-updated-rows", &update_summary::updated},
       {"spark.update.num-copied-rows", &update_summary::copied}});
}

constexpr auto keys_of(delete_summary const& /*tag*/) {
  return std::to_array<summary_key<delete_summary>>(
      {{"spark.delete.num-deleted-rows", &delete_summary::deleted},
       {"spark.delete.num-copied-rows", &delete_summary::copied}});
}

constexpr auto keys_of(merge_summary const& /*tag*/) {
  using s = merge_summary;
  return std::to_array<summary_key<s>>(
      {{"spark.merge-into.num-target-rows-inserted", &s::inserted},
       {"spark.merge-into.num-target-rows-matched-updated", &s::matched_updated},
       {"spark.merge-into.num-target-rows-matched-deleted", &s::matched_deleted},
       {"spark.merge-into.num-target-rows-not-matched-by-source-updated", &s::not_matched_by_source_updated},
       {"spark.merge-into.num-target-rows-not-matched-by-source-deleted", &s::not_matched_by_source_deleted},
       {"spark.merge-into.num-target-rows-copied", &s::copied}});
}

template <class Summary>
std::optional<write_summary> read_summary(options const& stored) {
  Summary summary;
  for (auto const& [name, count] : keys_of(summary)) {
    auto const value = parse_integer(text_option(stored, name).value_or(""));
    if (!value || *value < 0) return std::nullopt;
    summary.*count = *value;
  }
  return summary;
}

}  // namespace detail

/// The entries that a commit stores. Zero is written out.
inline options to_properties(write_summary const& summary) {
  options stored;
  std::visit(
      [&](auto const& counts) {
        for (auto const& [name, count] : detail::keys_of(counts)) {
          stored.emplace(name, std::to_string(counts.*count));
        }
      },
      summary);
  if (auto const* merge = std::get_if<merge_summary>(&summary)) {
    stored.emplace("spark.merge-into.num-target-rows-updated", std::to_string(merge->updated()));
    stored.emplace("spark.merge-into.num-target-rows-deleted", std::to_string(merge->deleted()));
  }
  return stored;
}

/// The counts in a commit's stored entries, whoever wrote them. Unset unless a whole set is there.
inline std::optional<write_summary> parse_summary(options const& stored) {
  if (auto found = detail::read_summary<merge_summary>(stored)) return found;
  if (auto found = detail::read_summary<update_summary>(stored)) return found;
  if (auto found = detail::read_summary<delete_summary>(stored)) return found;
  return detail::read_summary<insert_summary>(stored);
}

inline std::string format_as(insert_summary const& s) { return fmt::format("{} inserted", s.inserted); }

inline std::string format_as(update_summary const& s) {
  return fmt::format("{} updated, {} copied", s.updated, s.copied);
}

inline std::string format_as(delete_summary const& s) {
  return fmt::format("{} deleted, {} copied", s.deleted, s.copied);
}

inline std::string format_as(merge_summary const& s) {
  return fmt::format("{} inserted, {} updated, {} deleted, {} copied", s.inserted, s.updated(), s.deleted(),
                     s.copied);
}

}  // namespace tailrace
