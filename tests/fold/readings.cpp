// The readings against the model in history.hpp.

#include <doctest/doctest.h>

#include "fold/key_samples.hpp"
#include "fold/scripted_source.hpp"
#include "support/faults.hpp"
#include "tailrace/columnar/query.hpp"

namespace history {
namespace {

using tailrace::reading;
namespace compute = arrow::compute;

struct trial {
  std::shared_ptr<script> plot = std::make_shared<script>();
  request asked;
  std::int64_t budget = std::int64_t{1} << 30;
  int shares = 1;
  bool shows_all = true;

  columnar::result read(int share = 0) const {
    scripted_source const source(plot);
    auto query = columnar::query(source.schema(), source.key()).memory_budget(budget);
    if (!asked.keyed) query = query.without_key();
    if (!shows_all) query = query.columns({"v", "n"});
    for (auto const& [column, least] : {std::pair("n", asked.least_key), std::pair("v", asked.least_value)}) {
      if (least > 0)
        query = query.where(compute::greater_equal(compute::field_ref(column), compute::literal(least)));
    }
    tailrace::split piece{.share = {share, shares}};
    for (auto const& [from, to] : asked.window) {
      piece.ranges.push_back(
          {std::to_string(piece.ranges.size()), static_cast<int>(from), static_cast<int>(to)});
    }
    return query.read(asked.as, source, piece);
  }

  void parse(columnar::batch const& rows, changes& found) const {
    columnar::check(rows->ValidateFull());
    auto const n = std::static_pointer_cast<arrow::Int32Array>(rows->GetColumnByName("n"));
    auto const v = std::static_pointer_cast<arrow::Int32Array>(rows->GetColumnByName("v"));
    auto const kinds = std::static_pointer_cast<arrow::StringArray>(rows->GetColumnByName("_change_type"));
    auto const times = std::static_pointer_cast<arrow::TimestampArray>(rows->GetColumnByName("_commit_time"));
    for (std::int64_t i = 0; i < rows->num_rows(); ++i) {
      change& next = found.emplace_back(row{n->Value(i), v->Value(i)});
      if (!kinds) continue;
      next.time = times->Value(i);
      while (format_as(next.kind) != kinds->GetView(i))
        next.kind = change_kind(static_cast<int>(next.kind) + 1);
    }
    if (!shows_all) return;
    auto const whole = plot->keys.render(std::span(found).last(rows->num_rows()));
    for (int i = 0; i < whole->num_columns(); ++i) {
      REQUIRE(rows->column(i)->type()->Equals(whole->column(i)->type()));
      REQUIRE(columnar::detail::plain_values(rows->column(i))
                  ->Equals(columnar::detail::plain_values(whole->column(i)),
                           arrow::EqualOptions().nans_equal(true)));
    }
  }

  changes actual() const {
    changes found;
    for (int share = 0; share < shares; ++share) {
      for (auto const& rows : read(share)) parse(rows, found);
    }
    return found;
  }

  static std::string text(changes const& all) {
    std::string out;
    for (change const& next : all | std::views::take(60)) {
      out += fmt::format("{}({},{})@{} ", next.kind, next.of.key, next.of.value, next.time);
    }
    return out;
  }

  void check(changes found) const {
    changes wanted = expected(plot->events, asked);
    for (change& next : wanted) {
      if (asked.as == reading::rows) next = {next.of};
    }
    if (shares == 1 && plot->events.shards.size() == 1)
      REQUIRE(std::ranges::is_sorted(found, {}, &change::time));
    if (asked.as != reading::changes || shares > 1) {
      std::ranges::sort(found);
      std::ranges::sort(wanted);
    }
    INFO("reading ", static_cast<int>(asked.as), ", keyed ", asked.keyed, ", enforced ",
         plot->events.enforces_key, ", fetched ", plot->is_fetched, ", budget ", budget, ", shares ", shares);
    INFO("found  ", text(found));
    INFO("wanted ", text(wanted));
    REQUIRE((found == wanted));
  }
};

trial random_trial(shape as, key_style keys, std::mt19937& random) {
  auto const below = [&](std::size_t limit) { return static_cast<int>(random() % limit); };
  trial made;
  made.plot->events = random_log(as, random);
  made.plot->is_fetched = below(3) == 0;
  made.asked = {static_cast<reading>(below(3)), below(3) > 0};
  for (auto const& shard : made.plot->events.shards) {
    made.asked.window.emplace_back(below((shard.size() / 2) + 1),
                                   shard.size() - below((shard.size() / 4) + 1));
  }
  made.asked.least_key = below(4) == 0 ? 3 : 0;
  made.asked.least_value = below(3) == 0 ? 2 : 0;
  made.asked.key_filter_is_on_key = keys.includes_n;
  made.plot->keys = std::move(keys);
  made.shares = below(5) == 0 ? 3 : 1;
  made.shows_all = below(2) == 0;
  return made;
}

shape random_shape(std::mt19937& random) {
  auto const kind = random() % 5;
  return {
      .shards = random() % 3 == 0 ? 3 : 1, .append_only = kind == 0, .enforces_key = kind == 1 || kind == 2};
}

int seeds(int usual) {
  char const* const factor = std::getenv("TAILRACE_SEED_FACTOR");
  return usual * (factor != nullptr ? std::atoi(factor) : 1);
}

TEST_CASE("small histories read as the model says, for every type of key") {
  auto const styles = samples::distinct_keys();
  for (int seed = 0; seed < seeds(1000); ++seed) {
    std::mt19937 random(seed);
    key_style keys{styles[seed % styles.size()], random() % 4 == 0};
    if (random() % 8 == 0) keys = {{}, true};
    trial next = random_trial(random_shape(random), keys, random);
    next.plot->batch_rows = 1 + (random() % 4);
    if (random() % 3 == 0) next.budget = 1 + (random() % 20000);
    INFO("seed ", seed, ", key ", keys.values.empty() ? "n" : keys.values[0]->type()->ToString());
    next.check(next.actual());
  }
}

key_style many_keys(int count, int style) {
  arrow::Int64Builder numbers;
  arrow::StringBuilder strings;
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t const number = style == 0 ? i - 500 : style == 1 && i % 9973 != 5 ? i : i * 1000003;
    columnar::check(style == 1 && i == 7 ? numbers.AppendNull() : numbers.Append(number));
    columnar::check(i == 7 ? strings.AppendNull() : strings.Append(std::to_string(i)));
  }
  return {{style < 3 ? numbers.Finish().ValueOrDie() : strings.Finish().ValueOrDie()}};
}

TEST_CASE("large histories take all threads, and spill") {
  for (int seed = 0; seed < seeds(6); ++seed) {
    std::mt19937 random(seed);
    shape const as{.commits = 5,
                   .keys = 30000,
                   .rows = 36000,
                   .append_only = seed % 3 == 0,
                   .enforces_key = seed % 3 == 1};
    trial next = random_trial(as, many_keys(as.keys, seed % 4), random);
    next.plot->batch_rows = 3000;
    next.asked.window[0] = {seed % 3 == 2 ? 1 : 0, 5};
    if (seed % 3 != 2) next.asked.as = seed % 2 == 0 ? reading::rows : reading::net;
    next.shares = 1;
    INFO("seed ", seed);
    next.check(next.actual());
    next.budget = seed % 2 == 0 ? 1 : 1 << 20;
    next.check(next.actual());
  }
}

TEST_CASE("a failed read throws, and never looks like the end") {
  for (int seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    trial next = random_trial(random_shape(random), {{}, true}, random);
    static_cast<void>(next.read().to_table());
    for (int const reads = next.plot->reads; int const failing : {1, (reads + 1) / 2}) {
      if (reads == 0) break;
      next.plot->reads = 0;
      next.plot->failing_read = failing;
      auto const rows = next.read();
      CHECK_THROWS_WITH_AS(rows.to_table(), "scripted failure", tailrace::io_error);
      CHECK_THROWS_AS(rows.next(), tailrace::io_error);
      CHECK(rows.reader()->Next().status().IsIOError());
    }
  }
}

TEST_CASE("a fault in the spill files gives the right rows or an error that says where") {
  std::mt19937 random(4);
  trial next = random_trial({.commits = 4}, {{}, true}, random);
  next.asked = {reading::net, true, {{0, 4}}};
  next.budget = 1;
  next.shares = 1;
  int const faults =
      support::sweep_faults([] { return changes{}; }, [&](changes& found) { found = next.actual(); },
                            [&](changes const& found, support::outcome const& how) {
                              if (how.failed) {
                                CHECK(how.message.find("TMPDIR") != std::string::npos);
                              } else {
                                next.check(found);
                              }
                            },
                            {support::fault_kind::fail, support::fault_kind::full_disk});
  CHECK(faults > 10);
}

}  // namespace
}  // namespace history
