#pragma once

// Histories of small rows, and the three readings of them, written as plainly as their definitions.

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <vector>

#include "tailrace/log/change.hpp"
#include "tailrace/scan/split.hpp"

namespace history {

using tailrace::change_kind;
using tailrace::commit_kind;

struct row {
  int key = 0;
  int value = 0;

  friend auto operator<=>(row const&, row const&) = default;
};

struct change {
  row of;
  change_kind kind = change_kind::insert;
  std::int64_t time = 0;

  bool adds() const { return tailrace::is_addition(kind); }
  friend auto operator<=>(change const&, change const&) = default;
};

using changes = std::vector<change>;

struct commit {
  std::int64_t time = 0;
  commit_kind kind = commit_kind::append;
  changes made;
};

struct log {
  std::vector<std::vector<commit>> shards;
  bool append_only = false;
  bool enforces_key = false;
};

struct shape {
  int shards = 1;
  int commits = 8;
  int keys = 8;
  int rows = 6;
  bool append_only = false;
  bool enforces_key = false;
};

/// The live rows after the first `count` commits, oldest first.
inline changes state(std::vector<commit> const& shard, std::size_t count) {
  changes all;
  for (std::size_t i = 0; i < count; ++i) all.insert(all.end(), shard[i].made.begin(), shard[i].made.end());
  std::map<row, int> removed;
  changes live;
  for (auto next = all.rbegin(); next != all.rend(); ++next) {
    if (!next->adds()) {
      ++removed[next->of];
    } else if (removed[next->of] > 0) {
      --removed[next->of];
    } else {
      live.push_back({next->of, change_kind::insert, shard[count - 1].time});
    }
  }
  std::ranges::reverse(live);
  return live;
}

inline log random_log(shape const& as, std::mt19937& random) {
  auto const below = [&](int limit) { return static_cast<int>(random() % limit); };
  log made{std::vector<std::vector<commit>>(as.shards), as.append_only, as.enforces_key};
  std::map<int, row> current;
  for (int time = 1; time <= as.commits; ++time) {
    int const number = below(as.shards);
    auto& shard = made.shards[number];
    commit next{time};
    auto const add = [&](row of, change_kind kind) { next.made.push_back({of, kind, time}); };
    if (!as.append_only && (as.enforces_key || below(2) == 0)) next.kind = commit_kind::overwrite;
    if (next.kind != commit_kind::append && !as.enforces_key) {
      changes copied;
      for (change const& live : state(shard, shard.size())) {
        int const fate = below(5);
        if (fate < 2) add(live.of, change_kind::remove);
        if (fate == 0) copied.push_back(live);
      }
      for (change const& live : copied) add(live.of, change_kind::insert);
    }
    for (int left = below(as.rows + 1); left > 0; --left) {
      row const fresh{below(as.keys), below(4)};
      if (as.enforces_key && fresh.key % as.shards != number) continue;
      auto const old = current.find(fresh.key);
      if (old == current.end()) {
        add(fresh, change_kind::insert);
      } else if (below(3) == 0) {
        add(old->second, change_kind::remove);
        current.erase(old);
        continue;
      } else {
        add(old->second, change_kind::update_before);
        add(fresh, change_kind::update_after);
      }
      if (as.enforces_key) current[fresh.key] = fresh;
    }
    shard.push_back(std::move(next));
  }
  return made;
}

/// Equal additions and removals cancel, the oldest first.
inline changes cancelled(changes const& all) {
  std::map<row, std::array<int, 2>> counts;
  for (change const& next : all) ++counts[next.of][next.adds() ? 1 : 0];
  changes left;
  for (change const& next : all) {
    if (counts[next.of][next.adds() ? 0 : 1]-- > 0) continue;
    left.push_back({next.of, next.adds() ? change_kind::insert : change_kind::remove, next.time});
  }
  return left;
}

inline changes surviving(changes const& all) {
  std::map<row, std::vector<std::size_t>> live;
  std::vector<bool> gone(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto& equal = live[all[i].of];
    gone[i] = !all[i].adds();
    if (all[i].adds()) {
      equal.push_back(i);
    } else if (!equal.empty()) {
      gone[equal.back()] = true;
      equal.pop_back();
    }
  }
  changes left;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!gone[i]) left.push_back(all[i]);
  }
  return left;
}

inline changes paired(changes const& one_commit) {
  std::map<int, std::vector<std::size_t>> removals;
  for (std::size_t i = one_commit.size(); i-- > 0;) {
    if (!one_commit[i].adds()) removals[one_commit[i].of.key].push_back(i);
  }
  std::vector<bool> used(one_commit.size());
  changes additions;
  for (change const& next : one_commit) {
    if (!next.adds()) continue;
    auto& waiting = removals[next.of.key];
    if (!waiting.empty())
      additions.push_back({one_commit[waiting.back()].of, change_kind::update_before, next.time});
    additions.push_back(
        {next.of, waiting.empty() ? change_kind::insert : change_kind::update_after, next.time});
    if (waiting.empty()) continue;
    used[waiting.back()] = true;
    waiting.pop_back();
  }
  changes all;
  for (std::size_t i = 0; i < one_commit.size(); ++i) {
    if (!one_commit[i].adds() && !used[i]) all.push_back(one_commit[i]);
  }
  all.insert(all.end(), additions.begin(), additions.end());
  return all;
}

struct request {
  tailrace::reading as = tailrace::reading::rows;
  bool keyed = false;
  /// For each shard, the commits from `first` up to `second`.
  std::vector<std::pair<std::size_t, std::size_t>> window;
  /// The filters are key >= least_key and value >= least_value.
  int least_key = 0;
  int least_value = 0;
  bool key_filter_is_on_key = true;

  bool passes(row of) const { return of.key >= least_key && of.value >= least_value; }
};

inline changes filtered(changes const& all, request const& asked) {
  changes left;
  for (std::size_t i = 0; i < all.size(); ++i) {
    change next = all[i];
    if (next.kind == change_kind::update_before && !asked.passes(all[i + 1].of))
      next.kind = change_kind::remove;
    if (next.kind == change_kind::update_after && !asked.passes(all[i - 1].of))
      next.kind = change_kind::insert;
    if (asked.passes(next.of)) left.push_back(next);
  }
  return left;
}

inline changes by_key(log const& from, changes const& all, request const& asked) {
  std::map<int, change> last;
  for (change const& next : all) last[next.of.key] = next;
  if (!from.enforces_key) {
    for (change const& next : all) {
      if (!next.adds()) last[next.of.key] = next;
    }
    changes live;
    for (std::size_t shard = 0; shard < from.shards.size() && asked.as == tailrace::reading::net; ++shard) {
      if (asked.window[shard].first == asked.window[shard].second) continue;
      std::ranges::copy(state(from.shards[shard], asked.window[shard].second), std::back_inserter(live));
    }
    std::ranges::stable_sort(live, {}, &change::time);
    std::ranges::copy(surviving(all), std::back_inserter(live));
    for (change const& next : live) {
      if (last.contains(next.of.key)) last[next.of.key] = next;
    }
  }
  changes left;
  for (auto [key, next] : last) {
    next.kind = next.adds() && asked.passes(next.of) ? change_kind::insert : change_kind::remove;
    bool const is_pruned = asked.key_filter_is_on_key && key < asked.least_key;
    if (!is_pruned && (next.adds() || asked.as == tailrace::reading::net)) left.push_back(next);
  }
  return left;
}

/// `changes` in its order; the others in any.
inline changes expected(log const& from, request const& asked) {
  changes all;
  for (std::size_t shard = 0; shard < from.shards.size(); ++shard) {
    for (std::size_t i = asked.window[shard].first; i < asked.window[shard].second; ++i) {
      changes made = from.shards[shard][i].made;
      if (!from.enforces_key) made = cancelled(made);
      if (!from.enforces_key && asked.keyed && asked.as == tailrace::reading::changes) made = paired(made);
      all.insert(all.end(), made.begin(), made.end());
    }
  }
  if (asked.as == tailrace::reading::changes) return filtered(all, asked);
  std::ranges::stable_sort(all, {}, &change::time);
  if (asked.keyed) return by_key(from, all, asked);
  all = asked.as == tailrace::reading::net ? cancelled(all) : surviving(all);
  std::erase_if(all, [&](change const& next) { return !asked.passes(next.of); });
  return all;
}

}  // namespace history
