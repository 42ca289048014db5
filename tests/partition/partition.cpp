#include <doctest/doctest.h>

#include <random>

#include "support/messages.hpp"
#include "tailrace/partition/manage.hpp"
#include "tailrace/partition/repair.hpp"

using namespace tailrace;

namespace {

/// A backend in memory, with a string key and an integer key.
struct toy_table {
  struct contents {
    std::set<partition_values> registered;
    std::set<partition_values> folders;
  };

  struct toy_registry {
    contents* all;
    void add(std::span<partition_values const> batch) const {
      all->registered.insert(batch.begin(), batch.end());
    }
    void add_new(std::span<partition_values const> batch) const { add(batch); }
    void remove(std::span<partition_values const> batch) const {
      for (auto const& values : batch) all->registered.erase(values);
    }
  };

  struct toy_folders {
    toy_table const* table;
    static partition_values values_of(std::string const& path) {
      auto const spec = parse_partition_spec(path);
      return {spec.at(0).second, spec.at(1).second};
    }
    discovery discover() const {
      discovery found;
      for (auto const& values : table->all->folders)
        found.partitions.push_back({values, table->keys.path_of(values)});
      return found;
    }
    bool exists(std::string const& path) const { return table->all->folders.contains(values_of(path)); }
    void check_inside(std::string const& /*path*/) const {}
    void create(std::string const& path) const { table->all->folders.insert(values_of(path)); }
    void remove(std::string const& path) const {
      CHECK_FALSE(table->all->registered.contains(values_of(path)));
      table->all->folders.erase(values_of(path));
    }
  };

  std::shared_ptr<contents> all = std::make_shared<contents>();
  partition_layout keys{{"dt", "h"}};

  std::string name() const { return "toy"; }
  partition_layout const& layout() const { return keys; }
  std::optional<std::string> canonical(std::size_t level, std::string_view text) const {
    if (level == 0 || text == keys.default_name) return std::string(text);
    auto const number = detail::parse_integer(text);
    return number ? std::optional(std::to_string(*number)) : std::nullopt;
  }
  std::vector<partition> partitions() const {
    std::vector<partition> found;
    for (auto const& values : all->registered) found.push_back({values});
    return found;
  }
  std::vector<partition> candidates(std::span<partition_pattern const> /*patterns*/) const {
    return partitions();
  }
  toy_registry registry() const { return {all.get()}; }
  toy_folders folders() const { return {this}; }
};

static_assert(managed_partition_source<toy_table>);

std::vector<partition_spec> specs(std::vector<std::string> const& texts) {
  std::vector<partition_spec> parsed;
  for (auto const& text : texts) parsed.push_back(parse_partition_spec(text));
  return parsed;
}

using value_set = std::set<partition_values>;

}  // namespace

TEST_CASE("names are escaped as Paimon does it") {
  CHECK(escape_path_name("\"#%'*/:=?\\{}[]^\x01\x7F") ==
        "%22%23%25%27%2A%2F%3A%3D%3F%5C%7B%7D%5B%5D%5E%01%7F");
  CHECK(escape_path_name("a b+c.é") == "a b+c.é");
  CHECK(unescape_path_name("%2f%2F%e9") == "//é");
  CHECK(unescape_path_name("100%-%zz-%4") == "100%-%zz-%4");
  CHECK(is_blank(" \t\u3000"));
  CHECK_FALSE(is_blank("\u00A0"));
}

TEST_CASE("a key with a percent sign names one folder") {
  partition_layout const layout{{"a%b"}};
  CHECK(layout.path_of(partition_values{"1"}) == "a%25b=1");
  CHECK(layout.value_of(0, "a%25b=1") == "1");
}

TEST_CASE("only a folder of the right key is a partition's") {
  partition_layout layout{{"k"}};
  for (auto const* name : {"k", "k=", "k=a=b", "K=1", "j=1", "=1", "_temporary"})
    CHECK_FALSE(layout.value_of(0, name));
  CHECK(layout.value_of(0, "k=..") == "..");
  layout.value_only = true;
  for (auto const* name : {"_temporary", ".x", "%2E%2E", "%5Fa"}) CHECK_FALSE(layout.value_of(0, name));
  CHECK(layout.value_of(0, "__DEFAULT_PARTITION__") == "__DEFAULT_PARTITION__");
  for (auto const* value : {"", ".", ".."}) CHECK_THROWS_AS(layout.folder_name(0, value), data_error);
}

TEST_CASE("any value has one folder, which gives it back") {
  std::mt19937 random(7);
  constexpr std::string_view alphabet = "aZ0 %/\\=.'\"_2F\n\xC3\xA9";
  for (int round = 0; round < 5000; ++round) {
    auto const text = [&] {
      std::string made(1 + (random() % 5), ' ');
      for (char& c : made) c = alphabet[random() % alphabet.size()];
      return made;
    };
    partition_layout const layout{{text()}, round % 2 == 0};
    auto const value = text();
    CHECK(parse_partition_spec(layout.name_of(partition_values{value})) ==
          partition_spec{{layout.keys[0], value}});
    if (layout.hides(value)) continue;
    auto const folder = layout.folder_name(0, value);
    CHECK(folder.find_first_of("/\\") == std::string::npos);
    CHECK(layout.value_of(0, folder) == value);
  }
}

TEST_CASE("specs are read as users type them") {
  CHECK_THROWS_WITH_AS(parse_partition_spec("k=" + std::string(64 << 10, 'v')), doctest::Contains("64 KiB"),
                       usage_error);
  CHECK(parse_partition_spec("dt='2024-01-01'/h=\"1\"/") == partition_spec{{"dt", "2024-01-01"}, {"h", "1"}});
  CHECK(parse_partition_spec("k=a=b%2Fc") == partition_spec{{"k", "a=b/c"}});
  for (auto const* text : {"", "dt", "=1", "a=1//b=2", "a=b/c"})
    CHECK_THROWS_AS(parse_partition_spec(text), usage_error);
  CHECK(pattern_of(toy_table{}, {{"H", "012"}}) == partition_pattern{std::nullopt, "12"});
}

TEST_CASE("a bad spec stops the whole batch before anything changes") {
  toy_table const table;
  add_partitions(table, specs({"dt=a/h=1"}));
  auto const before = *table.all;
  auto const add = [&](std::string const& text) { add_partitions(table, specs({"dt=b/h=1", text})); };
  auto const drop = [&](std::string const& text) { drop_partitions(table, specs({"dt=a/h=1", text})); };
  CHECK_FAILS(add("dt=a/h=01"), conflict_error, "already has the partition dt=a/h=1");
  CHECK_FAILS(add("dt=b/h=01"), usage_error, "given twice");
  CHECK_FAILS(add("dt=c"), usage_error, "no value for the key h");
  CHECK_FAILS(add("dt=c/h=x"), usage_error, "does not fit");
  CHECK_FAILS(add("dt=c/h=1/x=1"), usage_error, "its keys are dt, h");
  CHECK_FAILS(add("dt=c/dt=d"), usage_error, "given twice");
  CHECK_FAILS(drop("dt=b/h=1"), not_found_error, "has no partition dt=b/h=1");
  CHECK_FAILS(drop("h=x"), usage_error, "does not fit");
  for (auto const* empty : {"dt=", "dt=''", "dt= ", "dt=''/h=1"})
    CHECK_FAILS(drop(empty), usage_error, "is empty");
  CHECK_THROWS_AS(drop_partitions(table, std::vector<partition_spec>{{}}), usage_error);
  CHECK(table.all->registered == before.registered);
  CHECK(table.all->folders == before.folders);
}

TEST_CASE("a value of the wrong type is never registered, but can be dropped") {
  toy_table const table;
  table.all->folders = {{"a", "x"}, {"a", "y"}};
  table.all->registered = {{"a", "x"}};
  auto const report = repair_partitions(table, {repair_mode::sync});
  CHECK(report.added.empty());
  CHECK(report.dropped.empty());
  CHECK(report.skipped.size() == 2);
  drop_partitions(table, specs({"h=x"}));
  CHECK(table.all->folders == value_set{{"a", "y"}});
}

TEST_CASE("random adds, drops and repairs agree with a model") {
  std::mt19937 random(11);
  toy_table const table;
  toy_table::contents model;
  for (int step = 0; step < 2000; ++step) {
    CAPTURE(step);
    std::string const day(1, static_cast<char>('a' + (random() % 3)));
    auto const hour = std::to_string(random() % 3);
    partition_values const spelt{day, (random() % 2 == 0 ? "0" : "") + hour};
    auto const same = [&](partition_values const& other) {
      return other[0] == day && other[1].ends_with(hour);
    };
    auto const drop_where = [&](auto matches) {
      for (auto const& values : model.registered) {
        if (matches(values)) model.folders.erase(values);
      }
      return std::erase_if(model.registered, matches);
    };
    switch (random() % 7) {
      case 0:
        add_partitions(table, specs({table.keys.name_of(spelt)}), if_exists::skip);
        if (std::ranges::none_of(model.registered, same)) model.registered.insert({day, hour});
        std::ranges::copy_if(model.registered, std::inserter(model.folders, model.folders.end()), same);
        break;
      case 1:
        CHECK(drop_partitions(table, specs({table.keys.name_of(spelt)}), if_missing::skip).dropped.size() ==
              drop_where(same));
        break;
      case 2:
        CHECK(drop_partitions(table, specs({"h=" + spelt[1]})).dropped.size() ==
              drop_where([&](auto const& values) { return values[1].ends_with(hour); }));
        break;
      case 3:
      case 4:
        table.all->folders.insert(spelt);
        model.folders.insert(spelt);
        break;
      case 5:
        table.all->folders.erase(spelt);
        model.folders.erase(spelt);
        break;
      default:
        repair_options const how{static_cast<repair_mode>(random() % 3), random() % 3 == 0};
        auto const report = repair_partitions(table, how);
        auto after = model.registered;
        if (how.mode != repair_mode::drop) after.insert(model.folders.begin(), model.folders.end());
        CHECK(report.added.size() == after.size() - model.registered.size());
        CHECK(report.dropped.size() == std::erase_if(after, [&](auto const& values) {
                return how.mode != repair_mode::add && !model.folders.contains(values);
              }));
        if (!how.dry_run) model.registered = after;
    }
    REQUIRE(table.all->registered == model.registered);
    REQUIRE(table.all->folders == model.folders);
  }
}
