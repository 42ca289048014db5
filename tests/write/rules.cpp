#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "tailrace/write/merge_rules.hpp"
#include "tailrace/write/mode.hpp"
#include "tailrace/write/summary.hpp"

using namespace tailrace;

TEST_CASE("a summary is stored under Spark's keys, zeros included") {
  CHECK(to_properties(insert_summary{3}) == options{{"spark.insert.num-inserted-rows", "3"}});
  CHECK(to_properties(update_summary{2, 0}) ==
        options{{"spark.update.num-updated-rows", "2"}, {"spark.update.num-copied-rows", "0"}});
  CHECK(to_properties(delete_summary{4, 5}) ==
        options{{"spark.delete.num-deleted-rows", "4"}, {"spark.delete.num-copied-rows", "5"}});
  std::string const merge = "spark.merge-into.num-target-rows-";
  CHECK(to_properties(merge_summary{1, 2, 4, 8, 16, 32}) ==
        options{{merge + "inserted", "1"},
                {merge + "matched-updated", "2"},
                {merge + "matched-deleted", "4"},
                {merge + "not-matched-by-source-updated", "8"},
                {merge + "not-matched-by-source-deleted", "16"},
                {merge + "copied", "32"},
                {merge + "updated", "10"},
                {merge + "deleted", "20"}});
}

TEST_CASE("a stored summary is read back only if it is whole") {
  for (write_summary const& summary : std::vector<write_summary>{
           insert_summary{3}, update_summary{2, 1}, delete_summary{4, 5}, merge_summary{1, 2, 3, 4, 5, 6}}) {
    CHECK((parse_summary(to_properties(summary)) == summary));
  }
  CHECK_FALSE(parse_summary({{"operation", "append"}}));
  CHECK_FALSE(parse_summary({{"spark.update.num-updated-rows", "2"}}));
  CHECK_FALSE(parse_summary({{"spark.insert.num-inserted-rows", "-1"}}));
  CHECK(fmt::format("{}", merge_summary{1, 2, 4, 8, 16, 32}) ==
        "1 inserted, 10 updated, 20 deleted, 32 copied");
}

TEST_CASE("modes and isolation levels are read in any letter case") {
  CHECK(parse_write_mode(" Merge-On-Read ") == write_mode::merge_on_read);
  CHECK(parse_isolation_level("SNAPSHOT") == isolation_level::snapshot);
  CHECK_THROWS_WITH_AS(parse_write_mode("cow", "write.merge.mode"),
                       "write.merge.mode is 'cow'; give copy-on-write or merge-on-read", usage_error);
}

TEST_CASE("merge clauses must be reachable and fit their case") {
  using clauses = std::vector<basic_merge_clause<bool, int>>;
  using enum merge_case;
  using enum merge_action;
  CHECK_NOTHROW(check_merge_clauses(
      clauses{{matched, merge_action::remove, true}, {not_matched, insert}, {matched, update}}));
  CHECK_THROWS_AS(check_merge_clauses(clauses{}), usage_error);
  CHECK_THROWS_WITH(check_merge_clauses(clauses{{matched, insert}}), "a 'matched' clause cannot insert");
  CHECK_THROWS_AS(check_merge_clauses(clauses{{not_matched, update}}), usage_error);
  CHECK_THROWS_AS(check_merge_clauses(clauses{{matched, update}, {matched, merge_action::remove, true}}),
                  usage_error);
}
