#pragma once

// A small row type, and memory tables of it with a clock that the test sets.

#include <doctest/doctest.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "support/messages.hpp"
#include "tailrace/memory/table.hpp"

namespace support {

struct order {
  int id = 0;
  std::string status;

  friend auto operator<=>(order const&, order const&) = default;
};

using order_log = tailrace::memory::table<order>;
using keyed_orders = tailrace::memory::table<order, int order::*>;

class test_clock {
 public:
  void set(std::int64_t millis) const { *millis_ = millis; }
  tailrace::timestamp operator()() const { return tailrace::from_epoch_millis(*millis_); }

 private:
  std::shared_ptr<std::int64_t> millis_ = std::make_shared<std::int64_t>(0);
};

inline std::string spell(order const& row) { return fmt::format("{}{}", row.id, row.status); }

/// `+`, `<`, `>` and `-` stand for the four kinds.
inline std::string spell(tailrace::change<order> const& next) {
  return std::string_view("+<>-")[static_cast<std::size_t>(next.kind)] + spell(next.row);
}

/// Such as "1a 2b" or "+1a -2b".
template <std::ranges::range R>
std::string spell(R&& range, bool sort = false) {
  std::vector<std::string> words;
  for (auto const& next : range) words.push_back(spell(next));
  if (sort) std::ranges::sort(words);
  std::string text;
  for (auto const& word : words) text += (text.empty() ? "" : " ") + word;
  return text;
}

template <std::ranges::range R>
std::string spell_sorted(R&& range) {
  return spell(std::forward<R>(range), true);
}

inline tailrace::change<order> added(int id, std::string status) {
  return {tailrace::change_kind::insert, {id, std::move(status)}};
}

inline tailrace::change<order> removed(int id, std::string status) {
  return {tailrace::change_kind::remove, {id, std::move(status)}};
}

class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  int below(int limit) { return static_cast<int>(engine_() % static_cast<unsigned>(limit)); }
  order row() { return {below(6), std::string(1, static_cast<char>('a' + below(3)))}; }

  std::vector<order> rows(int limit = 4) {
    std::vector<order> made(static_cast<std::size_t>(below(limit)));
    std::ranges::generate(made, [this] { return row(); });
    return made;
  }

  /// Removes some of `live` and adds some rows, and keeps `live` up to date.
  std::vector<tailrace::change<order>> changes_to(std::vector<order>& live) {
    std::vector<tailrace::change<order>> made;
    for (int left = below(3); left > 0 && !live.empty(); --left) {
      auto const victim = live.begin() + below(static_cast<int>(live.size()));
      made.push_back(removed(victim->id, victim->status));
      live.erase(victim);
    }
    for (order const& next : rows()) {
      made.push_back(added(next.id, next.status));
      live.push_back(next);
    }
    return made;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace support
