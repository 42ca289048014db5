#include <arrow/compute/api.h>
#include <doctest/doctest.h>

#include <numeric>
#include <random>
#include <set>

#include "fold/key_samples.hpp"
#include "tailrace/columnar/fold/word_sets.hpp"
#include "tailrace/columnar/keys/key_index.hpp"

namespace {

using namespace tailrace::columnar;
using samples::from_json;
using ids = std::vector<key_index::id>;

encoded_keys keys_of(arrow::ArrayVector const& columns) { return {columns, columns[0]->length()}; }

TEST_CASE("keys are equal exactly when their values are, wherever they lie") {
  for (auto const& columns : samples::distinct_keys()) {
    INFO(columns[0]->type()->ToString());
    key_index index;
    CHECK(index.find(keys_of(columns)) == ids(8, key_index::absent));
    CHECK(index.insert(keys_of(columns)) == ids{0, 1, 2, 3, 4, 5, 6, 7});
    for (key_index::id first = 0; first <= 8; ++first) {
      for (key_index::id count = 0; first + count <= 8; ++count) {
        arrow::ArrayVector some;
        for (auto const& column : columns) some.push_back(column->Slice(first, count));
        ids expected(count);
        std::iota(expected.begin(), expected.end(), first);
        CHECK(index.find(keys_of(some)) == expected);
      }
    }
  }
}

TEST_CASE("what lies under a null, and which NaN it is, make no difference") {
  std::vector<std::uint64_t> const bits{0x7ff8000000000000, 0xfff8000000000001, 1, 2};
  std::vector<std::uint8_t> const valid{0b0011};
  auto const numbers =
      std::make_shared<arrow::DoubleArray>(4, arrow::Buffer::Wrap(bits), arrow::Buffer::Wrap(valid));
  CHECK(key_index().insert(keys_of({numbers})) == ids{0, 0, 1, 1});
  CHECK(key_index().insert(keys_of({numbers, numbers})) == ids{0, 0, 1, 1});
  auto const parents = unwrap(arrow::StructArray::Make(
      {from_json(arrow::int8(), "[1, 1, 2, 3]")}, std::vector<std::string>{"a"}, arrow::Buffer::Wrap(valid)));
  CHECK(key_index().insert(keys_of({parents})) == ids{0, 0, 1, 1});
}

TEST_CASE("strings find each other in any layout") {
  key_index index;
  index.insert(keys_of({from_json(arrow::utf8(), R"(["a", null, "b"])")}));
  for (auto const& type :
       {arrow::large_utf8(), arrow::utf8_view(), arrow::dictionary(arrow::int8(), arrow::utf8())}) {
    CHECK(index.find(keys_of({from_json(type, R"(["b", "c", null])")})) == ids{2, key_index::absent, 1});
  }
}

TEST_CASE("unions are refused by name") {
  auto const values = from_json(arrow::sparse_union({arrow::field("a", arrow::int8())}, {0}), "[[0, 1]]");
  CHECK_THROWS_WITH_AS(keys_of({values}), doctest::Contains("sparse_union"), tailrace::unsupported_error);
}

TEST_CASE("hashes never change, since splits in other processes choose their keys by them") {
  auto const hash_of = [](arrow::ArrayVector const& columns) { return keys_of(columns).hash(0); };
  auto const number = from_json(arrow::int64(), "[42]");
  auto const text = from_json(arrow::utf8(), R"(["a key of over sixteen bytes"])");
  CHECK(hash_of({number}) == 3346861337434119028U);
  CHECK(hash_of({text}) == 9482853029480689309U);
  CHECK(hash_of({number, text}) == 17793349098235107720U);
}

TEST_CASE("shares are even for keys with a pattern") {
  arrow::Int64Builder numbers;
  arrow::StringBuilder strings;
  for (std::int64_t i = 0; i < 30000; ++i) {
    check(numbers.Append(i << 20));
    check(strings.Append(fmt::format("user-{:020}", i)));
  }
  for (auto const& column : {unwrap(numbers.Finish()), unwrap(strings.Finish())}) {
    auto const keys = keys_of({column});
    std::array<int, 3> counts{};
    for (std::size_t row = 0; row < keys.size(); ++row) ++counts.at(keys.share(row, 3));
    for (int const count : counts) CHECK(std::abs(count - 10000) < 400);
    key_index index;
    CHECK(index.insert(keys).back() == 29999);
    CHECK(index.find(keys) == index.insert(keys));
  }
}

TEST_CASE("every bucket comparison gives the set that std::set does") {
  namespace fold = detail::fold;
  auto const try_with = [](auto compare) {
    std::mt19937_64 random(7);
    std::vector<fold::hashed_words> lanes;
    auto& words = lanes.emplace_back(0);
    std::set<std::uint64_t> model;
    for (std::size_t count = 1; count < 200; ++count) {
      std::vector<std::uint64_t> fresh(count);
      for (auto& word : fresh) word = (random() % 6000) << 13;
      auto const* const bytes = reinterpret_cast<char const*>(fresh.data());
      auto rows =
          words.empty() ? fold::row_list(1, 0) : fold::hashed_words::misses(compare, lanes, bytes, count);
      words.insert(compare, bytes, rows);
      fold::row_list expected;
      for (auto row = static_cast<std::uint32_t>(count); row-- > 0;) {
        if (model.insert(fresh[row]).second) expected.push_back(row);
      }
      REQUIRE(rows == expected);
    }
    for (std::uint64_t word = 0; word < 7000; ++word)
      REQUIRE(words.contains(hash_word(word << 13)) == model.contains(word << 13));
  };
  try_with(fold::plain_compare{});
  fold::with_best_compare(try_with);
}

}  // namespace
