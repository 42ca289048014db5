#include <doctest/doctest.h>

#include "tailrace/iceberg/avro/manifests.hpp"
#include "tailrace/iceberg/commit/avro_encoder.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"
#include "tailrace/iceberg/read/deletion_vector.hpp"

namespace {

using namespace tailrace;
using namespace tailrace::iceberg;
using namespace std::string_literals;
using doctest::Contains;
using iceberg::detail::avro_encoder;
using iceberg::detail::little_endian;

std::string big_endian(std::size_t number) {
  return little_endian(__builtin_bswap32(static_cast<std::uint32_t>(number)));
}
std::string checksum(std::string_view bytes) {
  return big_endian(libdeflate_crc32(0, bytes.data(), bytes.size()));
}

std::string avro_file(std::string_view schema, std::string_view codec, std::int64_t count,
                      std::string_view block) {
  avro_encoder file;
  file.put_raw("Obj\1");
  file.put_array(2, [&] {
    for (std::string_view const text : {{"avro.schema"}, schema, {"avro.codec"}, codec}) file.put(text);
  });
  file.put_raw("0123456789abcdef");
  file.put(count);
  file.put(block);
  file.put_raw("0123456789abcdef");
  return file.bytes();
}

std::string packed(arrow::Compression::type with, std::string_view bytes) {
  auto const codec = *arrow::util::Codec::Create(with);
  std::string out(bytes.size() + 200, '\0');
  out.resize(*codec->Compress(std::ssize(bytes), avro::detail::unsigned_bytes(bytes), std::ssize(out),
                              reinterpret_cast<std::uint8_t*>(out.data())));
  return out;
}

std::vector<manifest_file> list_in(std::string_view bytes) {
  avro::schema_cache schemas;
  return avro::decode_manifest_list(avro::container(bytes, schemas));
}

// The fields are out of order and oddly named, among some of every other kind.
constexpr std::string_view list_schema = R"({"type":"record","name":"row","namespace":"a.b","fields":[
  {"name":"x","type":{"type":"map","values":{"type":"fixed","name":"two","size":2}}},
  {"name":"y","type":{"type":"array","items":["a.b.two","double",{"type":"enum","name":"e","symbols":["s"]}]}},
  {"name":"count","type":["int","null"],"field-id":504},
  {"name":"where","type":{"type":"string"},"field-id":500}]})";
std::string const list_row = "\2\2kvv\0"s + "\3\12\0vv\4\0\0"s + "\0\16"s + "\6m/1";

std::string vector_of(std::string const& bitmaps, std::uint64_t count = 1) {
  auto const body = "\xd1\xd3\x39\x64" + little_endian(count) + bitmaps;
  return big_endian(body.size()) + body + checksum(body);
}

std::string bitmap(std::uint32_t key, position_set const& positions) {
  std::string bytes(positions.getSizeInBytes(), '\0');
  positions.write(bytes.data());
  return little_endian(key) + bytes;
}

constexpr std::string_view format_one =
    R"json({"format-version":1,"location":"t","last-updated-ms":1,"unheard-of":[{}],
  "schema":{"type":"struct","fields":[{"id":1,"name":"a","required":false,"type":"decimal(9,2)"},
    {"id":2,"name":"m","required":true,"doc":"d","type":{"type":"map","key-id":3,"key":"uuid","value-id":4,"value-required":false,
      "value":{"type":"list","element-id":5,"element":"fixed[3]","element-required":true}}}]},
  "partition-spec":[{"source-id":1,"name":"p","transform":"identity"}],"current-snapshot-id":9223372036854775807,
  "snapshots":[{"snapshot-id":9223372036854775807,"parent-snapshot-id":null,"timestamp-ms":5,"manifests":["m"],
    "summary":{"n":"12","quote\"":"\u00e9","operation":"append"}}]})json";

TEST_CASE("Avro fields are picked by id, in every codec") {
  auto const rows = list_row + list_row;
  for (auto const& [codec, block] : std::map<std::string, std::string>{
           {"null", rows},
           {"deflate", iceberg::detail::deflate(rows, iceberg::detail::deflate_framing::raw)},
           {"snappy", packed(arrow::Compression::SNAPPY, rows) + checksum(rows)},
           {"zstandard", packed(arrow::Compression::ZSTD, rows)}}) {
    auto const file = avro_file(list_schema, codec, 2, block);
    auto const found = list_in(file);
    REQUIRE(found.size() == 2);
    CHECK(found[1].path == "m/1");
    CHECK(found[1].added_files == 7);
    CHECK_FALSE(found[1].existing_files);
    CHECK_THROWS_AS(list_in(avro_file(list_schema, codec, 1, block)), data_error);
    CHECK_THROWS_AS(list_in(avro_file(list_schema, codec, INT64_MAX, block)), data_error);
    for (std::size_t size = 0; size < block.size(); ++size) {
      CHECK_THROWS_AS(list_in(avro_file(list_schema, codec, 2, block.substr(0, size))), data_error);
    }
    for (std::size_t size = file.find("abcdef") + 7; size < file.size(); ++size) {
      CHECK_THROWS_AS(list_in(file.substr(0, size)), data_error);
    }
  }
  CHECK_THROWS_WITH_AS(list_in(avro_file(list_schema, "xz", 2, rows)), Contains("xz"), unsupported_error);
}

TEST_CASE("Avro that would take time out of all proportion is refused") {
  auto const record = [](std::string_view name, std::string_view first, std::string_view second) {
    return fmt::format(
        R"({{"type":"record","name":"{}","fields":[{{"name":"a","type":{}}},{{"name":"b","type":{}}}]}})",
        name, first, second);
  };
  std::string doubling = record("r0", R"("null")", R"("null")");
  for (int i = 1; i < 50; ++i)
    doubling = record(fmt::format("r{}", i), doubling, fmt::format(R"("r{}")", i - 1));
  CHECK_THROWS_WITH_AS(list_in(avro_file(doubling, "null", 1, "x")), Contains("too large"), data_error);
  CHECK_THROWS_WITH_AS(list_in(avro_file(record("r", R"("r")", R"("int")"), "null", 1, "x")),
                       Contains("undefined"), data_error);
  CHECK_THROWS_AS(list_in(avro_file(std::string(100'000, '['), "null", 1, "x")), data_error);
  auto const nulls = record("r", R"({"type":"array","items":"null"})", R"("int")");
  CHECK_THROWS_WITH_AS(list_in(avro_file(nulls, "null", 1, "\xfe\xff\xff\xff\xff\xff\xff\x7f")),
                       Contains("empty"), data_error);
}

TEST_CASE("what unpacks to very much is measured first: read below the limit, and refused past it") {
  using iceberg::detail::deflate_framing;
  std::string const large((70 << 20) + 1, 'x');
  for (auto const framing : {deflate_framing::raw, deflate_framing::gzip}) {
    auto const bytes = iceberg::detail::deflate(large, framing);
    std::string space;
    CHECK((iceberg::detail::inflate(bytes, framing, space) == large));
    std::string fresh;
    CHECK_THROWS_AS(iceberg::detail::inflate(bytes.substr(0, bytes.size() - 9), framing, fresh), data_error);
  }
  auto const frame = packed(arrow::Compression::ZSTD, large);
  std::string space;
  CHECK(avro::detail::unpack_zstandard(frame + frame, space).size() == 2 * large.size());
  std::string frames;
  for (int i = 0; i < 15; ++i) frames += frame;
  CHECK_THROWS_WITH_AS(list_in(avro_file(list_schema, "zstandard", 1, frames)), Contains("256 MiB"),
                       data_error);
}

TEST_CASE("an id that is no 32-bit integer is refused, not rounded or wrapped") {
  for (std::string const id : {"6e70", "1.5", "4294967297", "true"}) {
    std::string text(format_one);
    text.replace(text.find(R"("id":1)") + 5, 1, id);
    CHECK_THROWS_WITH_AS(parse_metadata(text, "t"), Contains("whole number"), data_error);
  }
}

TEST_CASE("deletion vectors") {
  position_set positions{1, 70'000, 4'000'000'000};
  positions.addRange(100, 9000);
  positions.runOptimize();
  auto const bitmaps = bitmap(0, positions);
  auto const blob = vector_of(bitmaps);
  CHECK(parse_deletion_vector(blob) == positions);
  CHECK(parse_deletion_vector(vector_of("", 0)).isEmpty());
  for (std::size_t at = 0; at < blob.size(); ++at) {
    auto flipped = blob;
    flipped[at] ^= 4;
    CHECK_THROWS_AS(parse_deletion_vector(flipped), data_error);
    CHECK_THROWS_AS(parse_deletion_vector(blob.substr(0, at)), data_error);
  }
  for (std::size_t size = 0; size < bitmaps.size(); ++size) {
    CHECK_THROWS_AS(parse_deletion_vector(vector_of(bitmaps.substr(0, size))), data_error);
  }
  CHECK_THROWS_AS(parse_deletion_vector(vector_of(bitmaps, UINT64_MAX)), data_error);
  CHECK_THROWS_AS(parse_deletion_vector(vector_of(bitmaps + bitmaps, 2)), data_error);
  CHECK_THROWS_AS(parse_deletion_vector(vector_of(bitmaps + bitmap(1, positions), 2)), unsupported_error);
}

TEST_CASE("format 1 metadata gets what later formats spell out") {
  auto const table = parse_metadata(std::string(format_one), "file");
  CHECK(table->text == format_one);
  CHECK(table->last_column_id == 5);
  CHECK(table->default_spec().fields.at(0).field_id == 1000);
  REQUIRE(table->head());
  CHECK(table->head()->id == INT64_MAX);
  CHECK(table->head()->operation == "append");
  CHECK(summary_of(*table->head()) == options{{"n", "12"}, {"operation", "append"}, {"quote\"", "é"}});
  CHECK(summary_count(*table->head(), "n") == 12);
  CHECK_FALSE(summary_count(*table->head(), "m"));
  for (std::size_t size = 0; size < format_one.size(); ++size) {
    CHECK_THROWS_WITH_AS(parse_metadata(std::string(format_one.substr(0, size)), "file"), Contains("file"),
                         data_error);
  }
}

TEST_CASE("a schema survives JSON and Arrow") {
  auto const original = parse_metadata(std::string(format_one), "file")->current_schema();
  CHECK(json_of(parse_schema(json_of(original))) == json_of(original));
  CHECK(to_arrow(from_arrow(*to_arrow(original)))->Equals(*to_arrow(original), /*check_metadata=*/true));
  for (auto const* name : {"decimal(39,0)", "decimal(9)", "fixed[-1]", "fixed", "int(3)", "list", ""}) {
    CHECK_THROWS_AS(parse_primitive(name), error);
  }
}

TEST_CASE("bounds are read in the type that the column has now") {
  type const decimal{type_id::decimal, 38, 0};
  for (auto const& [number, bytes] : std::map<int, std::string>{
           {0, "\0"s}, {127, "\x7f"}, {128, "\0\x80"s}, {-128, "\x80"}, {-129, "\xff\x7f"}}) {
    CHECK(to_bytes(arrow::Decimal128(number), decimal) == bytes);
    CHECK((from_bytes(bytes, decimal) == value(arrow::Decimal128(number))));
  }
  auto const minus_two = to_bytes(std::int64_t{-2}, {type_id::date});
  CHECK((from_bytes(minus_two, {type_id::int64}) == value(std::int64_t{-2})));
  CHECK((from_bytes(minus_two, {type_id::timestamp}) == value(std::int64_t{-172'800'000'000})));
  CHECK((from_bytes(to_bytes(1.5, {type_id::float32}), {type_id::float64}) == value(1.5)));
  CHECK(is_null(from_bytes(to_bytes(std::int64_t{200'000}, {type_id::date}), {type_id::timestamp_ns})));
  CHECK(is_null(from_bytes("abc", {type_id::int32})));
  std::vector<value> const rising{{}, -1.0, -0.0, 0.0, double{INFINITY}, double{NAN}};
  for (std::size_t i = 1; i < rising.size(); ++i) CHECK(std::is_lt(compare(rising[i - 1], rising[i])));
  CHECK(std::is_lt(compare("z"s, "é"s)));
}

}  // namespace
