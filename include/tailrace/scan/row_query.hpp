#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "tailrace/scan/row_reader.hpp"

namespace tailrace {

struct every_row {
  constexpr bool operator()(auto const& /*row*/) const { return true; }
};

/// How to read a table of plain structs: by which key, and which rows. columnar::query is its twin for Arrow.
template <class Key = no_key, class Predicate = every_row>
class row_query {
 public:
  explicit row_query(Key key = {}, Predicate passes = {}, bool uses_key = true)
      : key_(std::move(key)), passes_(std::move(passes)), keyed_(uses_key && !std::same_as<Key, no_key>) {}

  /// `by` is a member pointer, or a function of a row.
  template <class NewKey>
  auto key(NewKey by) const {
    return row_query<NewKey, Predicate>(std::move(by), passes_);
  }
  row_query without_key() const { return row_query(key_, passes_, false); }
  Key const& key_function() const { return key_; }
  bool keyed() const { return keyed_; }

  template <class Test>
  auto where(Test test) const {
    auto both = [earlier = passes_, test](auto const& row) {
      return std::invoke(earlier, row) && std::invoke(test, row);
    };
    return row_query<Key, decltype(both)>(key_, std::move(both), keyed_);
  }

  template <source Source>
  Source narrow(Source const& table, reading /*as*/) const {
    return table;
  }

  template <source Source>
  auto rows(Source const& table, split piece) const {
    return pull_view<detail::row_reader<Source, Key, Predicate>>(std::in_place, table, std::move(piece), key_,
                                                                 keyed_, passes_);
  }

  template <source Source>
  auto changes(Source const& table, split piece) const {
    return read_changes(table, std::move(piece), reading::changes);
  }

  template <source Source>
  auto net(Source const& table, split piece) const {
    return read_changes(table, std::move(piece), reading::net);
  }

 private:
  template <source Source>
  auto read_changes(Source const& table, split piece, reading as) const {
    return pull_view<detail::change_reader<Source, Key, Predicate>>(std::in_place, table, std::move(piece),
                                                                    as, key_, keyed_, passes_);
  }

  Key key_;
  Predicate passes_;
  bool keyed_;
};

/// The table's own query, with its key; for a source that names none, that of plain structs with no key.
template <source Source>
auto query_of(Source const& table) {
  if constexpr (requires { table.query(); }) {
    return table.query();
  } else {
    return row_query<>{};
  }
}

/// A reading chosen at run time, for queries whose readings all have one type, as Arrow's do.
template <class Query, source Source>
auto read_as(reading as, Query const& query, Source const& table, split const& piece) {
  static_assert(
      std::same_as<decltype(query.rows(table, piece)), decltype(query.net(table, piece))>,
      "tailrace: rows and changes of plain structs differ in type; call rows(), changes() or net()");
  if (as == reading::rows) return query.rows(table, piece);
  return as == reading::changes ? query.changes(table, piece) : query.net(table, piece);
}

}  // namespace tailrace
