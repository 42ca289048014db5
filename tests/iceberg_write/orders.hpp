#pragma once

// A small table, and random operations on it beside a trivial model.

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tailrace/iceberg/catalog.hpp"
#include "tailrace/iceberg/write.hpp"
#include "tailrace/scan/scan.hpp"

namespace orders {

namespace cp = arrow::compute;
namespace columnar = tailrace::columnar;
namespace iceberg = tailrace::iceberg;

struct order {
  std::int64_t id = 0;
  std::optional<std::string> status;
  std::optional<std::int64_t> amount;

  static constexpr auto columns() {
    using tailrace::columnar::column;
    return std::tuple{column{"id", &order::id}, column{"status", &order::status},
                      column{"amount", &order::amount}};
  }

  friend auto operator<=>(order const&, order const&) = default;
};

using rows = std::vector<order>;

inline iceberg::table make_table(std::string const& path, tailrace::options properties = {},
                                 std::vector<std::string> partition_by = {},
                                 std::vector<std::string> key = {}) {
  return iceberg::create(
      path, {columnar::schema_of<order>(), std::move(key), std::move(partition_by), std::move(properties)});
}

inline rows sorted(rows all) {
  std::ranges::sort(all);
  return all;
}

inline rows collect(columnar::result const& batches) {
  rows all;
  for (order const& each : columnar::as_structs<order>(batches)) all.push_back(each);
  return sorted(std::move(all));
}

/// Every live row, sorted.
inline rows rows_of(iceberg::table const& table) {
  return collect(
      tailrace::scan(table).with([](columnar::query const& query) { return query.without_key(); }).rows());
}

inline std::string spell(rows const& all) {
  std::string text;
  for (order const& each : all) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : " ", each.id, each.status.value_or("-"),
                        each.amount ? std::to_string(*each.amount) : "");
  }
  return text;
}

inline columnar::expression col(char const* name) { return cp::field_ref(name); }
inline columnar::expression number(std::int64_t value) { return cp::literal(value); }
inline columnar::expression id_is(std::int64_t id) { return cp::equal(col("id"), number(id)); }

/// Makes one random write, to both a table and a list of rows.
class random_writer {
 public:
  struct outcome {
    /// The copied rows, which depend on the files, are left at zero in both.
    tailrace::write_summary expected;
    tailrace::write_summary actual;
    std::int64_t copied = 0;
    std::optional<std::int64_t> snapshot_id;
  };

  /// It writes and changes only ids in [first_id, first_id + ids).
  random_writer(unsigned seed, std::int64_t first_id = 0, std::int64_t ids = 60)
      : random_(seed), first_(first_id), ids_(ids) {}

  rows const& model() const { return model_; }
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  /// If the write throws, the model is unchanged.
  outcome step(iceberg::table const& table, iceberg::write_options const& chosen) {
    rows next = model_;
    auto const choice = model_.size() < 5 ? 0 : below(6);
    auto done = choice == 0   ? insert(table, chosen, next)
                : choice == 1 ? update(table, chosen, next)
                : choice == 2 ? remove(table, chosen, next)
                : choice == 3 ? upsert(table, chosen, next)
                              : merge(table, chosen, next);
    model_ = sorted(std::move(next));
    return done;
  }

 private:
  struct id_range {
    bool holds(order const& row) const { return row.id >= low && row.id < high; }
    columnar::expression test() const {
      return cp::and_(cp::greater_equal(col("id"), number(low)), cp::less(col("id"), number(high)));
    }

    std::int64_t low;
    std::int64_t high;
  };

  id_range some_ids() {
    auto const low = first_ + below(ids_);
    return {low, std::min(low + 1 + below(ids_ / 3), first_ + ids_)};
  }

  rows some_rows(bool distinct) {
    rows made(below(25));
    for (order& each : made) {
      each.id = first_ + below(ids_);
      if (below(5) > 0) each.status = std::string(1, static_cast<char>('a' + below(3)));
      if (below(5) > 0) each.amount = below(4);
    }
    if (!distinct) return made;
    std::ranges::sort(made);
    made.erase(std::ranges::unique(made, {}, &order::id).begin(), made.end());
    std::ranges::shuffle(made, random_);
    return made;
  }

  template <class Summary>
  static outcome report(Summary const& expected, iceberg::write_result<Summary> done) {
    std::int64_t copied = 0;
    if constexpr (requires { done.copied; }) copied = std::exchange(done.copied, 0);
    return {expected, done.summary(), copied, done.snapshot_id};
  }

  outcome insert(iceberg::table const& table, iceberg::write_options const& chosen, rows& next) {
    auto const added = some_rows(false);
    next.insert(next.end(), added.begin(), added.end());
    return report({std::ssize(added)}, iceberg::insert(table, added, chosen));
  }

  outcome update(iceberg::table const& table, iceberg::write_options const& chosen, rows& next) {
    auto const where = some_ids();
    tailrace::update_summary counts;
    for (order& each : next) {
      if (!where.holds(each)) continue;
      each.status = "b";
      if (each.amount) ++*each.amount;
      ++counts.updated;
    }
    iceberg::assignments const values{{"status", cp::literal("b")},
                                      {"amount", cp::call("add", {col("amount"), number(1)})}};
    return report(counts, iceberg::update(table, values, where.test(), chosen));
  }

  outcome remove(iceberg::table const& table, iceberg::write_options const& chosen, rows& next) {
    auto const where = some_ids();
    bool const by_status = below(2) == 0;
    auto const gone = std::erase_if(next, [&](order const& each) {
      return where.holds(each) && (!by_status || (each.status && each.status != "a"));
    });
    auto const test =
        by_status ? cp::and_(where.test(), cp::not_equal(col("status"), cp::literal("a"))) : where.test();
    return report({static_cast<std::int64_t>(gone)}, iceberg::delete_where(table, test, chosen));
  }

  outcome upsert(iceberg::table const& table, iceberg::write_options const& chosen, rows& next) {
    auto const source = some_rows(true);
    tailrace::merge_summary counts;
    for (order const& given : source) {
      auto const matches = std::ranges::count(next, given.id, &order::id);
      std::ranges::replace_if(next, [&](order const& each) { return each.id == given.id; }, given);
      if (matches == 0) next.push_back(given);
      counts.matched_updated += matches;
      counts.inserted += matches == 0 ? 1 : 0;
    }
    return report(counts, iceberg::upsert(table, source, {"id"}, chosen));
  }

  outcome merge(iceberg::table const& table, iceberg::write_options const& chosen, rows& next) {
    auto const source = some_rows(true);
    bool const by_source = below(2) == 0;
    auto const dropped = some_ids();
    auto const marked = some_ids();
    tailrace::merge_summary counts;
    next.clear();
    for (order each : model_) {
      auto const given = std::ranges::find(source, each.id, &order::id);
      if (given != source.end() && given->status == "c") {
        ++counts.matched_deleted;
        continue;
      }
      if (given == source.end() && by_source && dropped.holds(each) && each.amount == 1) {
        ++counts.not_matched_by_source_deleted;
        continue;
      }
      if (given == source.end() && by_source && marked.holds(each)) {
        each.status.reset();
        ++counts.not_matched_by_source_updated;
      } else if (given != source.end() && given->amount && each.amount && *given->amount > *each.amount) {
        *each.amount += *given->amount;
        ++counts.matched_updated;
      } else if (given != source.end() && !each.status) {
        each = *given;
        ++counts.matched_updated;
      }
      next.push_back(each);
    }
    for (order const& given : source) {
      if (std::ranges::count(model_, given.id, &order::id) > 0 || given.status == "c") continue;
      next.push_back(given.status ? given : order{given.id, "new", {}});
      ++counts.inserted;
    }
    std::vector clauses{
        iceberg::when_matched(cp::equal(col("source.status"), cp::literal("c"))).remove(),
        iceberg::when_matched(cp::greater(col("source.amount"), col("target.amount")))
            .update(
                {{"amount", cp::call("add", {col("target.amount"), cp::field_ref({"source", "amount"})})}}),
        iceberg::when_matched(cp::is_null(col("target.status"))).update(),
        iceberg::when_not_matched(cp::not_equal(col("status"), cp::literal("c"))).insert(),
        iceberg::when_not_matched(cp::is_null(col("status")))
            .insert({{"id", col("id")}, {"status", cp::literal("new")}})};
    if (by_source) {
      clauses.push_back(
          iceberg::when_not_matched_by_source(cp::and_(dropped.test(), cp::equal(col("amount"), number(1))))
              .remove());
      clauses.push_back(iceberg::when_not_matched_by_source(marked.test())
                            .update({{"status", cp::literal(arrow::MakeNullScalar(arrow::null()))}}));
    }
    return report(counts, iceberg::merge(table, source, {"id"}, clauses, chosen));
  }

  std::mt19937 random_;
  std::int64_t first_;
  std::int64_t ids_;
  rows model_;
};

}  // namespace orders
