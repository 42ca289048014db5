#include <fstream>
#include <random>

#include "samples.hpp"
#include "support/temp_folder.hpp"
#include "tailrace/columnar/input/file.hpp"
#include "tailrace/columnar/output/row_writer.hpp"

namespace {

using namespace tailrace;
using namespace tailrace::columnar;
using arrow::field;

input_file file_of(std::string text, std::string name = "in.csv", input_options settings = {}) {
  return {std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(text))),
          std::move(name), std::move(settings)};
}

std::string printed(result const& rows, file_format format = file_format::csv) {
  support::temp_folder const folder;
  write_rows(rows, rows.schema(), format, folder / "out");
  return io::storage{}.read(folder / "out");
}

schema_ptr const people = arrow::schema(
    {field("id", arrow::int64(), false), field("name", arrow::utf8()), field("score", arrow::float64())});

std::string as_people(std::string text, std::string name = "in.csv") {
  return printed(file_of(std::move(text), std::move(name)).read(people));
}

std::string inferred(std::string text, std::string name = "in.csv") {
  std::string types;
  for (auto const schema = file_of(std::move(text), std::move(name)).infer_schema();
       auto const& each : schema->fields()) {
    types += (types.empty() ? "" : " ") + each->name() + ":" + each->type()->ToString();
  }
  return types;
}

TEST_CASE("every type survives every format") {
  auto const rows =
      samples::rows(
          {field("b", arrow::boolean()), field("i", arrow::int16()), field("l", arrow::int64()),
           field("f", arrow::float32()), field("d", arrow::float64()), field("n", arrow::decimal128(38, 4)),
           field("s", arrow::utf8()), field("raw", arrow::binary()),
           field("u", arrow::fixed_size_binary(16), true,
                 arrow::key_value_metadata({"ARROW:extension:name"}, {"arrow.uuid"})),
           field("day", arrow::date32()), field("t", arrow::time64(arrow::TimeUnit::MICRO)),
           field("ts", arrow::timestamp(arrow::TimeUnit::NANO)),
           field("tz", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
           field("list", arrow::list(arrow::utf8())),
           field("map", arrow::map(arrow::int32(), arrow::struct_({field("x", arrow::date32())})))},
          R"([[true, 0, 0, 0, 0, "0.0000", "", "", "0000000000000000", 0, 0, 0, 0, ["skipped"], []],
          [true, -32768, -9223372036854775808, 0.1, 1e300, "-0.0001", "a,\"b\"\n\u0001\u00e9", "\u0000", "0123456789abcdef", -719162, 86399999999, -1, 1500, ["\"", null], [[1, [0]], [2, null]]],
          [false, 1, 9223372036854775807, NaN, -Inf, "9999999999999999999999999999999999.9999", "", "", null, 2932896, 0, 9223372036854775807, -62135596800000000, [], []],
          [null, null, 1, 3, 1.234, null, null, null, null, null, null, null, null, null, null]])")
          ->Slice(1);
  for (auto const format : {file_format::csv, file_format::jsonl, file_format::arrow, file_format::parquet}) {
    auto const text = printed({rows->schema(), {rows}}, format);
    auto const back = file_of(text, "no extension").read(rows->schema()).to_table();
    CHECK(back->ValidateFull().ok());
    CHECK_MESSAGE(
        unwrap(back->CombineChunksToBatch())->Equals(*rows, false, arrow::EqualOptions().nans_equal(true)),
        text);
  }
  CHECK(
      printed({rows->schema(), {rows->Slice(0, 1)}}, file_format::jsonl) ==
      R"({"b":true,"i":-32768,"l":-9223372036854775808,"f":0.1,"d":1e+300,"n":-0.0001,"s":"a,\"b\"\n\u0001é","raw":"00",)"
      R"("u":"30313233-3435-3637-3839-616263646566","day":"0001-01-01","t":"23:59:59.999999","ts":"1969-12-31T23:59:59.999999999",)"
      R"("tz":"1970-01-01T00:00:00.001500Z","list":["\"",null],"map":{"1":{"x":"1970-01-01"},"2":null}})"
      "\n");
}

TEST_CASE("a double is printed in its shortest form") {
  std::mt19937_64 random(5);
  int wrong = 0;
  for (int round = 0; round < 50'000; ++round) {
    auto const digits = static_cast<std::int64_t>(random()) >> (random() % 64);
    double const value = static_cast<double>(digits) / std::pow(10.0, static_cast<double>(random() % 7));
    std::array<char, columnar::detail::longest_value> text{};
    auto shortest = fmt::format("{}", value);
    if (shortest.find_first_of(".e") == std::string::npos) shortest += ".0";
    if (std::string_view(text.data(), columnar::detail::put_float(text.data(), value)) != shortest) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a table is aligned, and shows no control characters") {
  auto const rows = samples::rows(people->fields(), R"([[1, "日本", 2.5], [100, "\u001b[", null]])");
  CHECK(printed({people, {rows}}, file_format::table) ==
        " id  name   score\n"
        "---  -----  -----\n"
        "  1  日本     2.5\n"
        "100  \\x1b[   null\n");
}

TEST_CASE("a failed write leaves the old file, and nothing else") {
  support::temp_folder const folder;
  std::ofstream(folder / "out") << "old\n";
  auto const failing = [](std::vector<batch>&) -> bool { throw io_error("lost"); };
  CHECK_THROWS_AS(write_rows(result(people, failing), people, file_format::parquet, folder / "out"),
                  io_error);
  {
    destination more(folder / "out", destination::mode::append);
    more.check_written(more.Write("kept\n"));
    more.commit(true);
    more.check_written(more.Write("taken back\n"));
  }
  CHECK(io::storage{}.read(folder / "out") == "old\nkept\n");
  CHECK(io::storage{}.list(folder.path()).size() == 1);
}

TEST_CASE("CSV as people save it reads like clean CSV") {
  std::string const clean = "id,name,score\n1,Ann,1.5\n2,,\n";
  for (std::string const text :
       {"id,name,score\n1,Ann,1.5\n2,,", "\xEF\xBB\xBFid,name,score\r\n1,Ann,1.5\r\n2,,\r\n",
        "id,name,score\r1,Ann,1.5\r2,,\r", "id;name;score\n1;Ann;1,5\n2;;\n",
        "id\tname\tscore\n1\tAnn\t1.5\n2\t\tNA\n", "sep=|\nid|name|score\n1|Ann|1.5\n2||\n",
        "Scores, by person\n\nid,name,score\n1,Ann,1.5\n2,,\n",
        "Scores,,\n,,\nid,name,score\n\n1,Ann,1.5\n,,\n  \n2,,\n\n",
        "id, name, score\n1, \"Ann\", 1.5\n2, , \n", "id,name,score,\n1,Ann,1.5,\n2,,,\n",
        "\"id\",\"name\",\"score\"\n\"1\",\"Ann\",\"1.5\"\n\"2\",\"\",\"\"\n"}) {
    CAPTURE(text);
    CHECK(as_people(text) == clean);
    CHECK(inferred(text) == "id:int64 name:string score:double");
  }
  CHECK(as_people("SCORE,Id\n1.5,1\n") == "id,score\n1,1.5\n");
  CHECK(as_people("id,name,score\n") == "id,name,score\n");
}

TEST_CASE("JSON as people save it reads like clean JSON lines") {
  for (std::string const text : {"{\"id\":1,\"name\":\"Ann\"}\r\n\r\n{\"NAME\":null,\"id\":\"2\"}",
                                 "[\n {\"id\": 1,\n  \"name\": \"A\\u006en\"},\n {\"id\": 2.0}\n]\n",
                                 "[{\"id\":1,\"name\":\"Ann\"},{\"id\":2}]"}) {
    CAPTURE(text);
    CHECK(as_people(text, "in.json") == "id,name\n1,Ann\n2,\n");
  }
}

TEST_CASE("bad input names its line and its cause") {
  for (auto const& refusal : std::vector<std::pair<char const*, char const*>>{
           {"Title\n\nid,name\n1,\"a\nb\"\n\n,\nx,c\n", "in, line 8, column 'id': 'x' does not fit"},
           {"id,name\n1,a\n,b\n", "line 3, column 'id': there is no value"},
           {"id,name\n1,a\n2,b,c\n", "line 3: the header has 2 fields, but this row has 3"},
           {"id,name\n1,a\n2,\"b\n3,c\n", "line 3: a quote is not closed"},
           {"id,name\n1,caf\xE9\n", "line 2, column 'name': the text is not UTF-8"},
           {"id,name,age\n1,a,3\n", "no column 'age'"},
           {"id,id\n1,2\n", "twice"},
           {"1,a\n2,b\n", "looks like values"},
           {",id\n0,1\n", "no name"},
           {"id;score\n1;1.234\n", "decimal-mark"},
           {"{\"id\":1}\n\n{\"id\":1.5}\n", "line 3, column 'id'"},
           {"{\"id\":1}\n{\"id\":2,}\n", "line 2: this is not valid JSON"},
           {"{\"id\":1}\n{\"id\":2\n{\"id\":3}\n", "line 2: this is not valid JSON"},
           {"{\"id\":1}\n{\"id\":2}{\"id\":3}\n", "line 2"},
           {"{\"id\":1}\n[1]\n", "line 2: '[1]' is not a JSON object"},
           {"{\"id\":1,\"id\":2}\n", "twice"},
           {"{\"id\":1,\"name\":nope}\n", "not a JSON value"},
           {"{\"id\":[1]}\n", "takes no JSON object"},
           {"{\"id\":1}\n{\"id\":2,\"age\":3}\n", "line 2: the table has no column 'age'"},
           {"{\"id\":1}\n{\"id\":1 2}\n", "line 2"},
           {"{\"id\":1x}\n", "does not fit"},
           {"[{\"id\":1},", "ends before"}}) {
    CAPTURE(std::string(refusal.first));
    CHECK_FAILS(as_people(refusal.first, "in"), data_error, refusal.second);
  }
  CHECK_FAILS(inferred("{\"a\":" + std::string(100, '[') + std::string(100, ']') + "}", "in"), data_error,
              "nested");
}

TEST_CASE("a column gets a type only if that keeps all its values") {
  CHECK(inferred("a,b,c,d,e,f,g,h\n007,1.0,2027-01-01,2027-01-01,true,,10.100.200.100,99999999999999999999\n"
                 "1,2,2027-01-02,2027-01-02 09:00Z,FALSE,,10.100.200.101,1\n") ==
        "a:string b:double c:date32[day] d:timestamp[us, tz=UTC] e:bool f:string g:string h:string");
  CHECK(inferred("a,b\n\"1,234\",1.234\n\"1,234,567\",2\n") == "a:int64 b:double");
  CHECK_FAILS(inferred("a,b\nx,01/02/2027\n"), data_error, "line 2, column 'b'");
  CHECK(inferred(R"({"a":1,"b":{"x":[1]},"c":"5","d":[1]})"
                 "\n"
                 R"({"a":2.5,"b":{"y":"2027-01-01"},"d":3})",
                 "in.jsonl") ==
        "a:double b:struct<x: list<element: int64>, y: date32[day]> c:string d:string");
}

TEST_CASE("records and line numbers hold across blocks") {
  std::mt19937 random(3);
  arrow::Int64Builder ids;
  arrow::StringBuilder names;
  std::int64_t lines = 0;
  for (int row = 0; row < 12'000; ++row) {
    std::string name(row == 5'000 ? 1'500'000 : random() % 200, 'x');
    for (int i = 0; i < 2 && !name.empty(); ++i)
      name[random() % name.size()] = std::string_view("\",\n}")[random() % 4];
    lines += 1 + std::ranges::count(name, '\n');
    check(ids.Append(row) & names.Append(name));
  }
  auto const schema = arrow::schema({people->field(0), people->field(1)});
  auto const rows = arrow::RecordBatch::Make(schema, 12'000, {unwrap(ids.Finish()), unwrap(names.Finish())});
  auto const csv = printed({schema, {rows}});
  for (auto const& text : {csv, printed({schema, {rows}}, file_format::jsonl)}) {
    CHECK(unwrap(file_of(text, "in").read(people).to_table()->CombineChunksToBatch())->Equals(*rows));
  }
  CHECK_FAILS(as_people(csv + "x,y\n"), data_error, fmt::format("line {},", lines + 2).c_str());
  CHECK(inferred(csv + "0.5,y\n") == "id:double name:string");
}

/// The rows, or the message that refuses them.
std::string outcome_of(std::string const& text, std::string const& name) try {
  return as_people(text, name);
} catch (data_error const& refusal) {
  return refusal.what();
}

// A blank line is no plain record, so it sends its whole block to the full parser.
TEST_CASE("plain records are split as the full parsers read them") {
  std::mt19937 random(7);
  auto const one_of = [&](std::initializer_list<char const*> texts) {
    return texts.begin()[random() % texts.size()];
  };
  int accepted = 0;
  for (int round = 0; round < 1000; ++round) {
    bool const is_json = round % 2 == 0;
    std::string const head = is_json ? "{\"id\":0,\"name\":\"\",\"score\":0}\n" : "id,name,score\n0,a,0.5\n";
    std::string text;
    for (int row = 0; row < 3; ++row) {
      auto const* const name =
          one_of({"\"\"", "\"a,b\"", "\"é\"", "null", "12", "\"a name of over sixteen bytes\""});
      auto const* const score = one_of({"-1.5", "\"2\"", "1e3", is_json ? "null" : ""});
      text += !is_json            ? fmt::format("{},{},{}", row, name, score)
              : random() % 2 == 0 ? fmt::format(R"({{"id":{},"name":{},"score":{}}})", row, name, score)
                                  : fmt::format(R"({{"score": {}, "id": {}}})", score, row);
      text += one_of({"\n", "\r\n"});
    }
    text.replace(random() % (text.size() - 1), random() % 2,
                 one_of({"", "\"", ",", "\\", " ", "\r", "\n", "}", "1", "\xFF"}));
    CAPTURE(text);
    auto const name = is_json ? "in.jsonl" : "in.csv";
    auto const outcome = outcome_of(head + text, name);
    REQUIRE(outcome == outcome_of(head + text + "\n", name));
    accepted += outcome.starts_with("id,") ? 1 : 0;
  }
  CHECK(accepted > 200);
}

TEST_CASE("short records for a wide table come in short batches") {
  arrow::FieldVector fields;
  std::string first;
  for (int i = 0; i < 2000; ++i) {
    fields.push_back(field(fmt::format("c{}", i), arrow::utf8()));
    first += fmt::format("{}\"c{}\":1", i == 0 ? '{' : ',', i);
  }
  for (std::string text : {first + "}\n", "[" + first + "}\n"}) {
    for (int row = 0; row < 2200; ++row) text += "{}\n";
    auto const file = file_of(text.starts_with('[') ? text + ']' : text, "in.json");
    CHECK(file.read(arrow::schema(fields)).next().value()->num_rows() < 2100);
  }
}

TEST_CASE("what one block settles holds for the rest of the file") {
  std::string text = "id,score\n1,\"1,5\"\n";
  for (int row = 0; row < 25'000; ++row) text += "2,1.000" + std::string(100, ' ') + '\n';
  auto const scores = file_of(text).read(people).to_table()->column(1);
  REQUIRE(scores->num_chunks() > 2);
  CHECK(unwrap(scores->GetScalar(25'000))->Equals(arrow::DoubleScalar(1000)));
}

}  // namespace
