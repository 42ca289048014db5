// The decoders, on bytes that a real server stored (see tests/interop/fluss/record.py).

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <doctest/doctest.h>

#include <random>

#include "tailrace/fluss/format/encode.hpp"
#include "tailrace/fluss/format/log_batch.hpp"
#include "tailrace/fluss/settings.hpp"
#include "tailrace/fluss/wire/proto.hpp"
#include "tailrace/io/storage.hpp"

namespace {

using namespace tailrace;
using namespace tailrace::fluss::detail;

std::string path_of(std::string_view name) {
  return fmt::format("{}/tests/fluss/recorded/{}", TAILRACE_SOURCE_DIR, name);
}

struct recording {
  std::string name;
  record_format format;
  std::string bytes = io::storage().read(path_of(name + ".bin"));
};

std::vector<recording> recordings() {
  return {{"zstd", record_format::arrow},
          {"lz4", record_format::arrow},
          {"plain", record_format::arrow},
          {"indexed", record_format::indexed},
          {"compacted", record_format::compacted}};
}

row_schema const& stored() {
  static auto const schema = parse_schema(io::storage().read(path_of("schema.json")));
  return *schema;
}

columnar::batch expected() {
  auto const file = *arrow::io::ReadableFile::Open(path_of("expected.arrows"));
  return *(*arrow::ipc::RecordBatchStreamReader::Open(file))->Next();
}

columnar::batch decode(std::string_view bytes, record_format format, columnar::schema_ptr const& columns) {
  auto const batch = take_batch(bytes);
  if (!batch) throw data_error("cut short");
  return decode_batch(*batch, format, stored(), {}, columns, 0, batch->rows).rows;
}

void check_equal(arrow::RecordBatch const& actual, arrow::RecordBatch const& wanted) {
  REQUIRE(actual.ValidateFull().ok());
  REQUIRE(actual.num_columns() == wanted.num_columns());
  for (int i = 0; i < wanted.num_columns(); ++i) {
    INFO(wanted.column_name(i), ": ", actual.column(i)->Diff(*wanted.column(i)));
    CHECK(actual.column(i)->Equals(wanted.column(i)));
  }
}

TEST_CASE("every type decodes from every log format") {
  for (auto const& each : recordings()) {
    CAPTURE(each.name);
    std::string_view rest = each.bytes;
    auto const batch = take_batch(rest);
    REQUIRE(batch);
    CHECK(rest.empty());
    CHECK(batch->crc_holds());
    check_equal(*decode(each.bytes, each.format, stored().arrow), *expected());
    auto const middle = decode_batch(*batch, each.format, stored(), {}, stored().arrow, 1, 3);
    check_equal(*middle.rows, *expected()->Slice(1, 3));
  }
}

TEST_CASE("any one column decodes alone, and one added later is null") {
  auto const all = expected();
  for (auto const& each : recordings()) {
    for (int i = 0; i < all->num_columns(); ++i) {
      auto const rows =
          decode(each.bytes, each.format,
                 arrow::schema({arrow::field("later", arrow::utf8()), stored().arrow->field(i)}));
      CHECK(rows->column(0)->null_count() == all->num_rows());
      CHECK(rows->column(1)->Equals(all->column(i)));
    }
    CHECK(decode(each.bytes, each.format, arrow::schema(arrow::FieldVector{}))->num_rows() ==
          all->num_rows());
  }
}

TEST_CASE("rows that are encoded again decode to the same") {
  auto const all = expected()->Slice(1);
  for (auto const format : {record_format::indexed, record_format::compacted}) {
    std::vector<std::string> encoded(all->num_rows());
    std::vector<row_cursor> rows;
    for (auto& row : encoded) {
      row_encoder(format).append_row(stored().types, all->column_data(), std::ssize(rows), row);
      rows.emplace_back(format, stored().types, row);
    }
    check_equal(*decode_rows(format, stored(), rows, stored().arrow), *all);
  }
}

TEST_CASE("a damaged batch fails its checksum, and decodes to sound arrays or not at all") {
  std::mt19937 random(6);
  for (auto const& each : recordings()) {
    int refused = 0;
    for (int round = 0; round < 150; ++round) {
      std::string bytes = each.bytes;
      bytes[48 + random() % (bytes.size() - 48)] ^= static_cast<char>(1 + random() % 255);
      std::string_view rest = bytes;
      CHECK_FALSE(take_batch(rest)->crc_holds());
      try {
        auto const rows = decode(bytes, each.format, stored().arrow);
        CHECK(rows->Validate().ok());
      } catch (error const&) {
        ++refused;
      }
    }
    CHECK(refused > 0);
  }
}

TEST_CASE("a batch that is cut short is left for the next fetch") {
  auto const bytes = recordings().back().bytes;
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    auto rest = std::string_view(bytes).substr(0, size);
    REQUIRE((!take_batch(rest) && rest.size() == size));
  }
}

TEST_CASE("a buffer that claims to decompress past the limit is refused") {
  auto bytes = recordings().front().bytes;
  std::int64_t const claimed = std::int64_t{1} << 40;
  auto const zstd = "\x28\xB5\x2F\xFD";
  for (auto at = bytes.find(zstd); at != std::string::npos; at = bytes.find(zstd, at + 1)) {
    std::memcpy(&bytes[at - 8], &claimed, 8);
  }
  CHECK_THROWS_WITH_AS(decode(bytes, record_format::arrow, stored().arrow), doctest::Contains("1024 MiB"),
                       data_error);
}

TEST_CASE("the values of an array cannot overlap") {
  std::string array("\2\0\0\0\0\0\0\0", 8);
  for (int i = 0; i < 2; ++i) append(array, std::int64_t{24} << 32 | 8);
  array += "8 bytes.";
  std::vector<cell> cells;
  CHECK_THROWS_AS(append_elements({arrow::utf8()}, array, cells), data_error);
}

TEST_CASE("schemas that are unknown, malformed or too deep are refused") {
  auto const with = [](std::string const& type) {
    return parse_schema(R"({"columns": [{"name": "a", "data_type": )" + type + "}]}");
  };
  CHECK_THROWS_WITH_AS(with(R"({"type": "VARIANT"})"), doctest::Contains("VARIANT"), unsupported_error);
  CHECK_THROWS_AS(with(R"({"type": "DECIMAL", "precision": 99, "scale": 0})"), data_error);
  CHECK_THROWS_AS(with("7"), data_error);
  std::string deep = R"({"type": "DATE"})";
  for (int i = 0; i < 65; ++i) deep = fmt::format(R"({{"type": "ARRAY", "element_type": {}}})", deep);
  CHECK_THROWS_WITH_AS(with(deep), doctest::Contains("nested"), data_error);
}

TEST_CASE("a message passes over unknown fields, and refuses one that is cut short") {
  std::string const bytes = message_writer().number(1, -1).text(9, "text").bytes() + "\x55wxyz\x59stuvwxyz";
  CHECK(message(bytes).number(1) == -1);
  CHECK(message(bytes).text(9) == "text");
  CHECK_THROWS_AS(message(bytes).number(2), data_error);
  for (std::size_t const size : {5, 14, 19, 25}) CHECK_THROWS_AS(message(bytes.substr(0, size)), data_error);
}

TEST_CASE("addresses and settings") {
  using servers = std::vector<fluss::endpoint>;
  CHECK(parse_servers("fluss://a:1, b ,[::1]:2/") == servers{{"a", 1}, {"b", 9123}, {"::1", 2}});
  for (auto const* bad :
       {"fluss://", "fluss://a:0", "fluss://a:70000", "fluss://a:x", "http://a:1", "a:1/db"}) {
    CHECK_THROWS_AS(parse_servers(bad), usage_error);
  }
  CHECK_THROWS_WITH(parse_servers("fluss://me:secret@a:1"), doctest::Contains("takes no login"));
  CHECK(client_settings(options{{"client.request-timeout", "2 MIN"}}).timeout.count() == 120'000);
  CHECK(client_settings(options{{"client.scanner.log.fetch.max-bytes-for-bucket", "64kb"}}).fetch_bytes ==
        65536);
  CHECK_THROWS_AS(client_settings(options{{"client.request-timeout", "soon"}}), usage_error);
  CHECK_THROWS_AS(client_settings(options{{"client.security.sasl.username", "me"}}), usage_error);
}

}  // namespace
