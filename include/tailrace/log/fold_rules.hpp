#pragma once

// The rules of every fold. The row views and the Arrow kernel differ only in how they store rows and keys.

#include <cstdint>
#include <optional>

#include "tailrace/log/change.hpp"

namespace tailrace::fold_rules {

/// Where keys are enforced, a key's last change for which this holds decides: an addition is its value, and a
/// delete leaves it none.
constexpr bool decides_key(change_kind kind) { return kind != change_kind::update_before; }

/// Rows are a multiset, in which a removal cancels one earlier, equal addition. Keep one of these for each
/// distinct row, and show it that row's changes newest first.
class cancellation {
 public:
  /// Whether the change is an addition that no later removal cancels.
  constexpr bool survives(change_kind kind) {
    if (!is_addition(kind)) {
      ++unmatched_removals_;
      return false;
    }
    if (unmatched_removals_ == 0) return true;
    --unmatched_removals_;
    return false;
  }

  /// Once every change was shown: how many removals took a row that was there before the first of them.
  constexpr std::int64_t unmatched_removals() const { return unmatched_removals_; }

 private:
  std::int64_t unmatched_removals_ = 0;
};

/// The kind of a change whose other half, if it had one, is left out.
constexpr change_kind unpaired(change_kind kind) {
  return is_addition(kind) ? change_kind::insert : change_kind::remove;
}

/// The kind of a change once it is one half of an update.
constexpr change_kind paired(change_kind kind) {
  return is_addition(kind) ? change_kind::update_after : change_kind::update_before;
}

/// What a filter leaves of one change in `changes`. `partner_passes` is true for a change that has no
/// partner.
constexpr std::optional<change_kind> filtered(change_kind kind, bool passes, bool partner_passes) {
  if (!passes) return std::nullopt;
  return partner_passes ? kind : unpaired(kind);
}

/// The one change that a keyed `net` gives for a key, from the change that decided it.
constexpr change_kind net_kind(change_kind decisive, bool passes_filter) {
  return passes_filter ? unpaired(decisive) : change_kind::remove;
}

}  // namespace tailrace::fold_rules
