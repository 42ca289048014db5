#pragma once

// Where keys are not enforced, a key whose last change adds a row has that value, since nothing came later to
// cancel it. So only the keys that end in a removal need their whole rows read and compared.

#include "tailrace/columnar/fold/key_walk.hpp"

namespace tailrace::columnar::detail::fold {

/// Shown a key's changes newest first, it finds those that may still matter.
struct superseding {
  enum class state : std::uint8_t { unseen, decided, in_doubt };

  static constexpr bool ignores_new_additions = false;

  void show(state& key, position at, change_kind kind) {
    if (key == state::decided) return;
    if (key == state::unseen) key = is_addition(kind) ? state::decided : state::in_doubt;
    found.push_back(at);
  }

  static std::size_t bytes() { return 0; }
  static void forget() {}

  std::vector<position> found;
};

/// Strikes out all but the last change of each key that ends in an addition.
inline void drop_superseded(std::span<piece> pieces, walk_columns columns, limits const& room) {
  std::vector<visit> visits;
  for (std::size_t i = pieces.size(); i-- > 0;) visits.push_back({&pieces[i], true});
  walk pass(std::move(visits), std::move(columns), verdict::keep_marked, room);
  key_walk<superseding>(pass, [&](std::span<position const> found) {
    for (position const at : found) pass.mark(at);
  }).run([](piece const&) { return true; });
  pass.finish();
}

}  // namespace tailrace::columnar::detail::fold
