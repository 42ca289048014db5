// Run by the interop tests, with a server's address and keys in the environment.

#include <doctest/doctest.h>

#include <cstdlib>

#include "tailrace/io/storage.hpp"

namespace io = tailrace::io;
using doctest::Contains;

namespace {

std::string new_folder() {
  REQUIRE_MESSAGE(std::getenv("AWS_ENDPOINT_URL"), "this needs a test server");
  return "s3://lake/" + io::random_uuid();
}

}  // namespace

TEST_CASE("objects of every size and name come back as they were written") {
  auto const folder = new_folder();
  io::storage const files;
  for (std::size_t const size : {0, 1, 5000, (1 << 18) - 1, 1 << 18, (1 << 18) + 1, 12 << 20}) {
    CAPTURE(size);
    std::string bytes(size, 'x');
    for (std::size_t i = 0; i < size; i += 97) bytes[i] = static_cast<char>(i);
    auto const location = fmt::format("{}/t=12%3A00/a b+é{}", folder, size);
    files.write(location, bytes);
    CHECK((files.read("s3a" + location.substr(2)) == bytes));
    CHECK(files.stat(location)->size == size);
    if (size > 9) CHECK(files.open(location)->ReadAt(5, 4).ValueOrDie()->ToString() == bytes.substr(5, 4));
  }
  CHECK(files.list(folder).at(0).name == "t=12%3A00");
  CHECK(files.list(folder + "/", {.recursive = true}).size() == 8);
  files.remove_all(folder);
  // This server keeps empty folders for a while.
  CHECK(std::ranges::all_of(files.try_list(folder, {.recursive = true}).value_or(std::vector<io::entry>()),
                            &io::entry::is_folder));
}

TEST_CASE("the end of an object is given only for its true size") {
  auto const location = new_folder() + "/x";
  io::storage const files;
  CHECK_FALSE(files.try_read_end(location, 10, 10));
  files.write(location, std::string(995, 'x') + "12345");
  CHECK(files.try_read_end(location, 1000, 6) == "x12345");
  CHECK(files.try_read_end(location, 1000, 1000) == files.read(location));
  for (std::int64_t const wrong : {-1, 0, 6, 900, 999, 1001, 1005, 1006, 50'000})
    CHECK_FALSE(files.try_read_end(location, wrong, 6));
}

TEST_CASE("missing, abandoned, renamed and removed objects") {
  auto const folder = new_folder();
  io::storage const files;
  CHECK_FALSE(files.try_read(folder + "/x"));
  CHECK_FALSE(files.try_list(folder));
  CHECK_THROWS_WITH_AS(files.open(folder + "/x"), Contains((folder + "/x").c_str()), io::missing_file_error);
  for (std::size_t const size : {100'000, 11 << 20})
    files.create(folder + "/x")->write(std::string(size, 'x'));
  CHECK_FALSE(files.exists(folder + "/x"));
  files.write(folder + "/x", "x");
  files.rename(folder + "/x", folder + "/y");
  CHECK_FALSE(files.remove(folder + "/x"));
  CHECK(files.remove(folder + "/y"));
  CHECK_THROWS_AS(files.link(folder + "/y", folder + "/z"), tailrace::unsupported_error);
}

TEST_CASE("wrong keys are an auth_error, never a missing file") {
  auto const folder = new_folder();
  io::storage const files(tailrace::options{{"s3.access-key", "nobody"}, {"s3.secret-key", "hush"}});
  CHECK_THROWS_AS(files.try_read(folder + "/x"), tailrace::auth_error);
  CHECK_THROWS_AS(files.try_list(folder), tailrace::auth_error);
  CHECK_THROWS_AS(files.write(folder + "/x", "x"), tailrace::auth_error);
}
