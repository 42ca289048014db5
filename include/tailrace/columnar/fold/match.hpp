#pragma once

// Matching removals with additions of an equal key, which is how rows cancel and how updates pair.

#include "tailrace/columnar/fold/key_walk.hpp"
#include "tailrace/log/fold_rules.hpp"

namespace tailrace::columnar::detail::fold {

struct match {
  position removal;
  position addition;
};

/// Gives each addition the removal of its key that the walk met last, and that is still unmatched.
class matching {
  struct waiting {
    position at;
    /// Where the removal that was met before it is, if there is one.
    std::uint32_t below = 0;
  };

 public:
  struct state {
    fold_rules::cancellation rule;
    waiting last;
  };

  static constexpr bool ignores_new_additions = true;

  void show(state& key, position at, change_kind kind) {
    if (key.rule.survives(kind)) return;
    if (is_addition(kind)) {
      found.push_back({key.last.at, at});
      if (key.rule.unmatched_removals() > 0) key.last = earlier_[key.last.below];
      return;
    }
    if (earlier_.size() == UINT32_MAX) throw data_error("more than 2^32 equal removals do not fit one fold");
    waiting const before = std::exchange(key.last, {at, static_cast<std::uint32_t>(earlier_.size())});
    if (key.rule.unmatched_removals() > 1) earlier_.push_back(before);
  }

  std::size_t bytes() const { return earlier_.size() * sizeof(waiting); }
  void forget() { earlier_.clear(); }

  std::vector<match> found;

 private:
  std::vector<waiting> earlier_;
};

/// A piece of removals may lose rows until the walk ends.
inline bool only_adds(piece const& done) { return done.has == content::additions; }

/// The order that matches the oldest removals with the oldest additions, whichever came first. No piece may
/// be mixed.
inline std::vector<visit> oldest_with_oldest(std::span<piece> pieces) {
  std::vector<visit> visits;
  for (std::size_t i = pieces.size(); i-- > 0;) {
    if (pieces[i].has == content::removals) visits.push_back({&pieces[i], true});
  }
  for (piece& next : pieces) {
    if (next.has == content::additions) visits.push_back({&next, false});
  }
  return visits;
}

/// The order in which a removal matches the nearest earlier addition. Nothing after the last removal is read.
inline std::vector<visit> each_with_an_earlier(std::span<piece> pieces) {
  std::vector<visit> visits;
  for (std::size_t i = pieces.size(); i-- > 0;) {
    if (!visits.empty() || pieces[i].has != content::additions) visits.push_back({&pieces[i], true});
  }
  return visits;
}

/// Strikes out the additions that match a removal of an equal row and, unless `spares_removals`, those too.
inline void cancel(std::vector<visit> visits, walk_columns columns, limits const& room,
                   bool spares_removals = false) {
  for (content const alone : {content::additions, content::removals}) {
    if (std::ranges::all_of(visits, [&](visit const& next) { return next.of->has == alone; })) return;
  }
  walk pass(std::move(visits), std::move(columns), verdict::drop_marked, room);
  key_walk<matching>(pass, [&](std::span<match const> found) {
    for (auto const& [removal, addition] : found) {
      pass.mark(addition);
      if (!spares_removals) pass.mark(removal);
    }
  }).run(only_adds);
  pass.finish();
}

}  // namespace tailrace::columnar::detail::fold
