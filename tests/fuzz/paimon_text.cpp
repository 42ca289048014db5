#include <arrow/api.h>

#include <cstdlib>

#include "tailrace/paimon/files/readers.hpp"

// The first byte picks the options, the second the codec, and the rest is the file.
extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace;
  using namespace paimon::detail;
  if (size < 2) return 0;
  static arrow::FieldVector const flat{arrow::field("i", arrow::int16()),
                                       arrow::field("s", arrow::utf8()),
                                       arrow::field("n", arrow::decimal128(38, 2)),
                                       arrow::field("at", arrow::timestamp(arrow::TimeUnit::NANO, "UTC")),
                                       arrow::field("day", arrow::date32()),
                                       arrow::field("t", arrow::time32(arrow::TimeUnit::MILLI)),
                                       arrow::field("x", arrow::binary()),
                                       arrow::field("d", arrow::float64())};
  static std::array<options, 4> const choices{
      options{}, options{{"mode", "dropmalformed"}, {"json.ignore-parse-errors", "true"}},
      options{{"mode", "failfast"}, {"header", "true"}, {"escape", ""}},
      options{{"seq", "; "}, {"lineSep", "##"}}};
  bool const is_json = data[0] % 2 != 0;
  auto fields = flat;
  if (is_json)
    fields.push_back(arrow::field("m", arrow::map(arrow::int8(), arrow::list(arrow::struct_(flat)))));
  auto const bytes = arrow::Buffer::FromString(std::string(data + 2, data + size));
  text_slice const whole{[&] { return std::make_shared<arrow::io::BufferReader>(bytes); },
                         arrow::schema(fields),
                         dialect_of(is_json ? paimon::file_format::json : paimon::file_format::csv,
                                    choices.at(data[0] / 2 % choices.size())),
                         text_codecs.at(data[1] % text_codecs.size()),
                         {},
                         bytes->size()};
  auto const count = [&](std::vector<text_slice> const& pieces) {
    std::int64_t rows = 0;
    for (auto const& piece : pieces) {
      auto reader = piece.read(fields);
      while (auto const next = reader.next()) {
        if (!(*next)->ValidateFull().ok()) std::abort();
        rows += (*next)->num_rows();
      }
    }
    return rows;
  };
  try {
    if (count({whole}) != count(whole.cut(16))) std::abort();
  } catch (error const&) {
  }
  return 0;
}
