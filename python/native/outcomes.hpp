#pragma once

// What writes did, as the dictionaries that the Python package takes.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include <variant>

#include "any_table/requests.hpp"

namespace tailrace::python {

namespace nb = nanobind;

inline nb::dict to_python(any::write_outcome const& outcome) {
  nb::dict counts;
  counts["snapshot_id"] = outcome.snapshot_id;
  if (auto const* insert = std::get_if<insert_summary>(&outcome.summary)) {
    counts["inserted"] = insert->inserted;
  } else if (auto const* update = std::get_if<update_summary>(&outcome.summary)) {
    counts["updated"] = update->updated;
    counts["copied"] = update->copied;
  } else if (auto const* removal = std::get_if<delete_summary>(&outcome.summary)) {
    counts["deleted"] = removal->deleted;
    counts["copied"] = removal->copied;
  } else {
    auto const& merge = std::get<merge_summary>(outcome.summary);
    counts["inserted"] = merge.inserted;
    counts["updated"] = merge.updated();
    counts["deleted"] = merge.deleted();
    counts["copied"] = merge.copied;
    counts["matched_updated"] = merge.matched_updated;
    counts["matched_deleted"] = merge.matched_deleted;
    counts["not_matched_by_source_updated"] = merge.not_matched_by_source_updated;
    counts["not_matched_by_source_deleted"] = merge.not_matched_by_source_deleted;
  }
  return counts;
}

inline nb::dict to_python(any::upkeep_outcome const& outcome) {
  nb::dict counts;
  for (auto const& some : {outcome.usual, outcome.rare}) {
    for (auto const& [name, count] : some) counts[name.c_str()] = count;
  }
  if (outcome.snapshot_id) counts["snapshot_id"] = *outcome.snapshot_id;
  return counts;
}

}  // namespace tailrace::python
