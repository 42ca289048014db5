// File formats, their options and their codecs.

#include "paimon/tables.hpp"

namespace paimon_test::formats_cases {

columnar::schema_ptr const flat_columns =
    arrow::schema({{"b", arrow::boolean()},
                   {"i8", arrow::int8()},
                   {"i16", arrow::int16()},
                   {"i64", arrow::int64()},
                   {"f", arrow::float32()},
                   {"d", arrow::float64()},
                   {"n", arrow::decimal128(38, 2)},
                   {"s", arrow::utf8()},
                   {"bytes", arrow::binary()},
                   {"day", arrow::date32()},
                   {"time", arrow::time32(arrow::TimeUnit::MILLI)},
                   {"at", arrow::timestamp(arrow::TimeUnit::MICRO)},
                   {"utc", arrow::timestamp(arrow::TimeUnit::NANO, "UTC")}});

std::string const flat_rows = R"([
  [true, -128, 7, -9223372036854775808, 0.1, 1e300, "-999999999999999999999999999999999999.99", "a,\"b\\", "x", -1,
   86399999, -86400001000, 1700000000123456789],
  [false, 127, 0, 0, -Inf, NaN, "-0.05", "", "", 19723, 0, 0, 0],
  [null, null, null, null, null, null, null, null, null, null, null, null, null]])";

columnar::schema_ptr const three_columns =
    arrow::schema({{"i", arrow::int32()}, {"s", arrow::utf8()}, {"n", arrow::decimal128(5, 2)}});

/// The rows of one file, in their order.
std::string read_file(std::string const& name, std::string_view bytes, options settings = {},
                      columnar::schema_ptr const& columns = three_columns) {
  temp_folder const folder;
  put(folder / name, bytes);
  settings.emplace("file.format", name.substr(0, name.find('.')));
  return text_of(scan(paimon::open_folder(folder.path(), {columns, {}, settings})).rows(), false);
}

TEST_CASE("every format and codec gives back what was written") {
  for (std::string const format : {"parquet", "orc", "csv", "json"}) {
    for (std::string const codec : {"none", "gzip", "snappy", "lz4", "zstd", "bzip2", "deflate"}) {
      CAPTURE(format);
      CAPTURE(codec);
      temp_folder const folder;
      auto const table = paimon::open_folder(
          folder.path(), {flat_columns, {}, {{"file.format", format}, {"file.compression", codec}}});
      auto const rows = rows_of(flat_columns, flat_rows);
      if ((format == "parquet" || format == "orc") && (codec == "bzip2" || codec == "deflate")) {
        CHECK_FAILS(paimon::append(table, rows), usage_error, "file.compression");
        continue;
      }
      CHECK(paimon::append(table, rows).rows == 3);
      CHECK(read(table) == text_of(rows));
      CHECK(text_of(scan(table).columns({"day", "i8"}).rows()) == "1969-12-31|-128 2024-01-01|127 null|null");
      CHECK(scan(table).columns({}).rows().to_table()->num_rows() == 3);
    }
  }
}

TEST_CASE("nested columns, in the formats that have them") {
  auto const inner = arrow::struct_(
      {{"t", arrow::time32(arrow::TimeUnit::MILLI)}, {"at", arrow::timestamp(arrow::TimeUnit::MILLI)}});
  auto const columns = arrow::schema({{"m", arrow::map(arrow::int32(), inner)},
                                      {"l", arrow::list(arrow::field("element", arrow::utf8()))},
                                      {"r", inner},
                                      {"id", arrow::int32()}});
  auto const rows = rows_of(columns, R"([[[[1, [5, 6]], [2, null]], ["a\n", null], [null, 7], 1],
                                         [[], [], null, 2], [null, null, [1, 2], 3]])");
  for (auto const* format : {"parquet", "orc", "json"}) {
    CAPTURE(format);
    temp_folder const folder;
    auto const table = paimon::open_folder(folder.path(), {columns, {}, {{"file.format", format}}});
    paimon::append(table, rows);
    CHECK(scan(table).rows().next().value()->Equals(*rows[0]));
    CHECK(text_of(scan(table).columns({"id"}).rows()) == "1 2 3");
  }
  CHECK_FAILS(paimon::open_folder(".", {columns, {}, {{"file.format", "csv"}}}), unsupported_error,
              "nested column");
  CHECK_FAILS(paimon::open_folder(".", {columns, {}, {{"file.format", "mosaic"}}}), unsupported_error,
              "mosaic");
}

TEST_CASE("random nested rows survive being sorted into partitions") {
  std::mt19937 random(5);
  auto const leaf = arrow::struct_({{"s", arrow::utf8()}, {"at", arrow::timestamp(arrow::TimeUnit::MILLI)}});
  auto const deep = arrow::struct_({{"l", arrow::list(arrow::field("element", leaf))}, {"r", leaf}});
  auto const columns =
      arrow::schema({{"d", deep}, {"m", arrow::map(arrow::int32(), leaf)}, {"p", arrow::int8()}});
  auto const maybe = [&](nlohmann::json const& value) {
    return random() % 4 == 0 ? nlohmann::json() : value;
  };
  auto const any_leaf = [&] {
    auto const millis = static_cast<int>(random() % 6000) - 3000;
    return maybe(nlohmann::json::array({maybe(std::to_string(random() % 100)), maybe(millis)}));
  };
  nlohmann::json list;
  for (int row = 0; row < 4000; ++row) {
    auto items = nlohmann::json::array();
    auto entries = items;
    for (auto size = random() % 3; size > 0; --size) {
      items.push_back(any_leaf());
      entries.push_back({size, any_leaf()});
    }
    list.push_back({maybe(nlohmann::json::array({maybe(items), any_leaf()})), maybe(entries), random() % 3});
  }
  auto const rows = rows_of(columns, list.dump());
  columnar::init_compute();
  auto const order = unwrap(arrow::compute::SortIndices(*rows[0]->column(2)));
  auto const expected = unwrap(arrow::compute::Take(rows[0], order)).record_batch();
  for (std::string const format : {"parquet", "orc", "json"}) {
    CAPTURE(format);
    temp_folder const folder;
    auto const table = paimon::open_folder(folder.path(), {columns, {"p"}, {{"file.format", format}}});
    paimon::append(table, rows);
    auto const found = unwrap(scan(table).rows().to_table()->CombineChunksToBatch());
    for (int i = 0; i < 3; ++i) CHECK(found->column(i)->Diff(*expected->column(i)).substr(0, 600) == "");
  }
}

TEST_CASE("Parquet and ORC columns are matched by name") {
  auto const old_columns = arrow::schema({{"gone", arrow::utf8()},
                                          {"r", arrow::struct_({{"x", arrow::int8()}, {"y", arrow::int8()}})},
                                          {"ID", arrow::int16()}});
  auto const columns = arrow::schema(
      {{"id", arrow::int64()}, {"added", arrow::utf8()}, {"r", arrow::struct_({{"y", arrow::int32()}})}});
  for (auto const* format : {"parquet", "orc"}) {
    temp_folder const folder;
    options const settings{{"file.format", format}};
    paimon::append(paimon::open_folder(folder.path(), {old_columns, {}, settings}),
                   rows_of(old_columns, R"([["a", [1, 2], 300]])"));
    CHECK(read(paimon::open_folder(folder.path(), {columns, {}, settings})) == "300|null|{y:int32 = 2}");
    auto const narrow =
        paimon::open_folder(folder.path(), {arrow::schema({{"id", arrow::int8()}}), {}, settings});
    CHECK_FAILS(read(narrow), data_error, "does not fit");
    put(folder / "notes.txt", "not a data file at all");
    CHECK_FAILS(read(paimon::open_folder(folder.path(), {columns, {}, settings})), error, "notes.txt");
  }
}

TEST_CASE("CSV as Paimon and others write it") {
  CHECK(read_file("csv",
                  "\xEF\xBB\xBF"
                  "1,a,1.5\r\n\r\n2,b\r3,c,2,surplus") == "1|a|1.50 2|b|null 3|c|2.00");
  CHECK(read_file("csv", R"(1,"a,""b"" \"c\" \\ \d",1.005)") == R"(1|a,"b" "c" \ \d|1.01)");
  CHECK(read_file("csv", "1,C:\\dir 5\" disk,\n +2 , \"x,y\" ,\"3\"\n") ==
        "1|C:\\dir 5\" disk|null 2|x,y|3.00");
  CHECK(read_file("csv", "1,\"two\nlines\",1\n2,\"\",\n3,,\n") == "1|two\nlines|1.00 2||null 3|null|null");
  CHECK(read_file(
            "csv", "i;s;n##1;'a;b';\\N##2;;\\N##",
            {{"seq", ";"}, {"lineSep", "##"}, {"quote", "'"}, {"header", "true"}, {"nullvalue", "\\N"}}) ==
        "1|a;b|null 2||null");
  CHECK(read_file("csv", "1\n\n2\n", {}, arrow::schema({{"i", arrow::int32()}})) == "1 null 2");
  CHECK_FAILS(read_file("csv", "1,a,1\n2,\"b,1\n3,c,1\n"), data_error, "row 2 opens a quote");
  CHECK_FAILS(read_file("csv", "1,\"a,1\n2,b,1\n3,\"c,1\n"), data_error, "row 1 opens a quote");
  CHECK_FAILS(read_file("csv", "1,caf\xE9,1\n"), data_error, "not UTF-8");
  CHECK_FAILS(read_file("csv", "", {{"csv.escape-character", "\""}}), usage_error, "must differ");
}

TEST_CASE("csv.mode decides what a bad value does, whichever columns are read") {
  std::string const text = "x,a,1\n2,b,1000\n3,c,3\n";
  CHECK(read_file("csv", text) == "null|a|1.00 2|b|null 3|c|3.00");
  CHECK_FAILS(read_file("csv", text, {{"csv.mode", "FAILFAST"}}), data_error, "csv: row 1: column 'i': 'x'");
  temp_folder const folder;
  put(folder / "a", text);
  auto const table = paimon::open_folder(
      folder.path(), {three_columns, {}, {{"file.format", "csv"}, {"mode", "dropmalformed"}}});
  CHECK(text_of(scan(table).columns({"s"}).rows()) == "c");
}

TEST_CASE("JSON values may be bare or strings") {
  CHECK(read_file(
            "json",
            "{\"n\": \"1.5\", \"i\": \"1\", \"s\": 2, \"x\": [{}]}\n\n{\"i\": 1, \"i\": 2, \"n\": 3e1}") ==
        "1|2|1.50 2|null|30.00");
  auto const wide = arrow::schema({{"n", arrow::decimal128(38, 1)}});
  CHECK(read_file("json", R"({"n": 123456789012345678901234567890.5})", {}, wide) ==
        "123456789012345678901234567890.5");
  std::string const deep = "{\"x\":" + std::string(100, '[') + std::string(100, ']') + "}";
  options const lenient{{"json.ignore-parse-errors", "true"}};
  for (std::string const& bad :
       std::vector<std::string>{"{\"i\": 1", "[1]", "7", "{\"i\": 1} {}", "{\"x\": nul}", deep}) {
    CAPTURE(bad);
    CHECK_FAILS(read_file("json", "{}\n" + bad), data_error, "row 2");
    CHECK(read_file("json", bad + "\n{\"i\": 5}", lenient) == "5|null|null");
  }
  CHECK_FAILS(read_file("json", R"({"i": {}, "s": "a"})"), data_error, "column 'i': an object");
  CHECK(read_file("json", R"({"i": {}, "s": "a"})", lenient) == "null|a|null");
}

TEST_CASE("the text format has one row for each line") {
  auto const line = arrow::schema({{"line", arrow::utf8()}});
  CHECK(read_file("text", "a,\"b\n\nc\r\n", {}, line) == "a,\"b  c");
  temp_folder const folder;
  auto const table = paimon::open_folder(
      folder.path(), {line, {}, {{"file.format", "text"}, {"text.line-delimiter", "||"}}});
  auto const rows = rows_of(line, R"([["\ufeffa\nb"], [""], ["|c"]])");
  paimon::append(table, rows);
  CHECK(read(table) == text_of(rows));
  CHECK_FAILS(paimon::append(table, rows_of(line, R"([["a|"]])")), data_error, "line delimiter");
  CHECK_FAILS(paimon::append(table, rows_of(line, "[[null]]")), data_error, "NULL");
  CHECK_FAILS(paimon::open_folder(".", {three_columns, {}, {{"file.format", "text"}}}), unsupported_error,
              "one string");
}

TEST_CASE("a value that a format could not give back is refused, and nothing is left") {
  auto const refused = [](options const& settings, columnar::schema_ptr const& columns, char const* rows,
                          char const* reason) {
    temp_folder const folder;
    CHECK_FAILS(
        paimon::append(paimon::open_folder(folder.path(), {columns, {}, settings}), rows_of(columns, rows)),
        data_error, reason);
    CHECK(files_under(folder.path()).empty());
  };
  auto const moment = arrow::schema({{"at", arrow::timestamp(arrow::TimeUnit::SECOND)}});
  refused({{"file.format", "csv"}}, three_columns, R"([[1, "a\nb", null]])", "line delimiter");
  refused({{"file.format", "csv"}, {"quote", ""}}, three_columns, R"([[1, "a,b", null]])",
          "csv.quote-character");
  refused({{"file.format", "csv"}, {"nullvalue", "0"}}, three_columns, R"([[0, "a", null]])",
          "csv.null-literal");
  refused({{"file.format", "json"}}, moment, "[[300000000000]]", "years 0 to 9999");
  refused({{"file.format", "orc"}}, moment, "[[253402214400]]", "1678 to 2261");
  auto const micros = arrow::schema({{"l", arrow::list(arrow::timestamp(arrow::TimeUnit::MICRO))}});
  refused({{"file.format", "orc"}}, micros, "[[[-1000, -1001]]]", "finer than a millisecond");
}

TEST_CASE("random strings survive each text format, however the file is cut") {
  std::mt19937 random(3);
  auto const columns = arrow::schema({{"a", arrow::utf8()}, {"b", arrow::utf8()}});
  std::array<std::string, 10> const pieces{"a", " ", ",", "\"", "\\", "é", "\t", "N", "\uFEFF", "'"};
  nlohmann::json list;
  for (int row = 0; row < 800; ++row) {
    list.push_back({nullptr, nullptr});
    for (auto& cell : list.back()) {
      if (random() % 6 == 0) continue;
      std::string text;
      for (auto size = random() % 5; size > 0; --size) text += pieces[random() % pieces.size()];
      cell = text;
    }
  }
  auto const rows = rows_of(columns, list.dump());
  for (options settings :
       std::vector<options>{{{"csv.include-header", "true"}},
                            {{"csv.field-delimiter", "\t"}, {"csv.line-delimiter", "\r\n"}},
                            {{"csv.field-delimiter", " "}, {"csv.null-literal", "\\N"}},
                            {{"csv.field-delimiter", "é,"}, {"csv.escape-character", ""}},
                            {{"file.format", "json"}}}) {
    temp_folder const folder;
    settings.insert({{"file.format", "csv"}, {"source.split.target-size", "300 b"}});
    CAPTURE(fmt::format("{}", settings));
    auto const table = paimon::open_folder(folder.path(), {columns, {}, settings});
    paimon::append(table, rows);
    auto const file = table.heads().at(0);
    CHECK(table.state(file.shard, file.at).parts()[0].slices().size() > 10);
    CHECK(unwrap(scan(table).rows().to_table()->CombineChunksToBatch())->Equals(*rows[0]));
  }
}

TEST_CASE("plain records are split as the full parsers read them") {
  std::mt19937 random(7);
  auto const one_of = [&](std::initializer_list<char const*> texts) {
    return texts.begin()[random() % texts.size()];
  };
  auto const columns = arrow::schema({{"i", arrow::int32()}, {"s", arrow::utf8()}, {"d", arrow::float64()}});
  for (std::string const format : {"csv", "json"}) {
    // Another line delimiter leaves every record to the full parser.
    std::string plain;
    std::string other;
    for (int row = 0; row < 3000; ++row) {
      auto const* const s =
          one_of({"\"\"", "\"a,b\"", "\"é\"", "null", "-1", "\"-1\"", "\"a name of over sixteen bytes\""});
      auto const* const d = one_of({"-1", "2.5", "\"2\"", "1e3", "null", "true"});
      auto line = format == "csv"     ? fmt::format("{},{},{}", row, s, d)
                  : random() % 2 == 0 ? fmt::format(R"({{"i":{},"s":{},"d":{}}})", row, s, d)
                                      : fmt::format(R"({{"d": {}, "i": {}}})", d, row);
      auto const at = random() % line.size();
      if (random() % 3 == 0 && line[at] > 0 && line[at] != '"')
        line.replace(at, 1, one_of({"", ",", "\\N", " ", "}", "1", ":"}));
      plain += line + one_of({"\n", "\n", "\r\n", "\r"});
      other += line + "##";
    }
    for (auto const* const null : {"", "-1"}) {
      options settings{{"json.ignore-parse-errors", "true"}, {"csv.null-literal", null}};
      auto const rows = read_file(format, plain, settings, columns);
      settings["lineSep"] = "##";
      CHECK(rows.size() > 20'000);
      CHECK(rows == read_file(format, other, settings, columns));
    }
  }
  CHECK_FAILS(read_file("csv", "1,a,1\n2,b,2\n3,c,x\n", {{"mode", "failfast"}}), data_error,
              "row 3: column 'n'");
  CHECK_FAILS(read_file("csv", "1,a,1\n2,b,2\n3,\xE9,3\n"), data_error, "row 3: column 's' is not UTF-8");
  CHECK_FAILS(read_file("json", "{}\n{\"i\":1}\n{\"i\":1.5}\n"), data_error, "row 3: column 'i': '1.5'");
}

TEST_CASE("records span the reader's buffers, up to a limit") {
  std::string text;
  for (int row = 0; row < 9; ++row)
    text += fmt::format("{},\"{}\r\n\",1\r\n", row, std::string(1'000'000, 'x'));
  auto const number = arrow::schema({{"i", arrow::int32()}});
  for (auto const& codec : paimon::detail::text_codecs) {
    if (codec.name == "bzip2") continue;
    CAPTURE(codec.name);
    auto const name = "csv" + std::string(codec.suffix);
    auto const stored = paimon::detail::compress(text, codec, 1);
    CHECK(read_file(name, stored, {}, number) == "0 1 2 3 4 5 6 7 8");
    CHECK_THROWS_AS(read_file(name, stored.substr(0, stored.size() - 9), {}, number), error);
  }
}

TEST_CASE("text past a limit is refused") {
  using namespace std::string_literals;
  auto const zstd = [](std::string_view text) {
    return paimon::detail::compress(text, paimon::detail::codec_of_file(".zst"), 1);
  };
  auto const piece = zstd(std::string(1 << 20, 'x'));
  std::string longest;
  for (int i = 0; i < 64; ++i) longest += piece;
  CHECK(read_file("csv.zst", longest + zstd("\n1\n"), {}, arrow::schema({{"i", arrow::int32()}})) ==
        "null 1");
  for (auto const* const name : {"csv.zst", "json.zst"})
    CHECK_FAILS(read_file(name, longest + zstd("x\n")), data_error, "row 1 is longer than 64 MiB");
  CHECK_FAILS(read_file("csv.zst", zstd("\"\n") + longest + piece), data_error, "longer than 64 MiB");
  CHECK_FAILS(read_file("csv.zst", "\x28\xB5\x2F\xFD\0\x90\x09\0\0x"s), error, "too much memory");
  for (auto const* const name : {"csv.snappy", "csv.lz4"})
    CHECK_FAILS(read_file(name, "\x04\0\0\x01"s + std::string(1 << 20, 'x')), data_error, "at most 64 MiB");
}

}  // namespace paimon_test::formats_cases
