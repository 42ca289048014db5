#include "samples.hpp"
#include "tailrace/columnar/result.hpp"
#include "tailrace/columnar/structs.hpp"

namespace {

using namespace tailrace;
using namespace tailrace::columnar;
using arrow::field;
using samples::array;
using type = std::shared_ptr<arrow::DataType>;

type const micros = arrow::timestamp(arrow::TimeUnit::MICRO);
type const instants = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");

void converts(type const& from, std::string_view given, type const& to, std::string_view wanted) {
  CAPTURE(given);
  auto const made = conform(array(from, given), *field("c", to));
  CHECK(made->ValidateFull().ok());
  CHECK_MESSAGE(made->Equals(array(to, wanted)), made->ToString());
}

void refuses(type const& from, std::string_view given, type const& to, char const* why) {
  CAPTURE(given);
  CHECK_FAILS(conform(array(from, given), *field("c", to)), data_error, why);
}

TEST_CASE("values are converted only where nothing is lost") {
  converts(arrow::int64(), "[1, null]", arrow::int32(), "[1, null]");
  converts(arrow::int64(), "[12]", arrow::decimal128(4, 2), R"(["12.00"])");
  converts(arrow::float64(), "[1.234, 1e2]", arrow::decimal128(9, 3), R"(["1.234", "100.000"])");
  converts(arrow::decimal128(5, 2), R"(["7.00"])", arrow::int32(), "[7]");
  converts(arrow::null(), "[null]", arrow::list(arrow::utf8()), "[null]");
  converts(arrow::large_utf8(), R"(["a"])", arrow::utf8(), R"(["a"])");
  converts(arrow::dictionary(arrow::int8(), arrow::utf8()), R"(["a", null, "a"])", arrow::utf8(),
           R"(["a", null, "a"])");
  converts(micros, R"(["2027-01-01 00:00:00"])", arrow::date32(), "[20819]");
  converts(micros, R"(["2027-01-01 09:00:00.000001"])", instants, R"(["2027-01-01 09:00:00.000001"])");

  refuses(arrow::int64(), "[1, 2, 3, 3000000000, 5]", arrow::int32(),
          "row 4, column 'c': '3000000000' does not fit");
  refuses(arrow::float64(), "[1, 1.5]", arrow::int64(), "row 2");
  refuses(arrow::float64(), "[1.005]", arrow::decimal128(9, 2), "row 1");
  refuses(arrow::float64(), "[1e300]", arrow::float32(), "row 1");
  refuses(arrow::int64(), "[9007199254740993]", arrow::float64(), "row 1");
  refuses(arrow::int64(), "[0, 1, 2]", arrow::boolean(), "row 3");
  refuses(arrow::int64(), "[1]", micros, "cannot be stored");
  refuses(instants, "[1]", micros, "cannot be stored");
  refuses(micros, "[1]", arrow::date32(), "time of day");
  refuses(arrow::timestamp(arrow::TimeUnit::NANO), "[1000, 1001]", micros, "row 2");
  refuses(arrow::list(arrow::int64()), "[[1, 2], null, [], [3, 300]]", arrow::list(arrow::int8()),
          "row 4, column 'c.item'");
}

TEST_CASE("text is read as people spell it") {
  auto const& text = arrow::utf8();
  converts(text, R"([" 1 ", "+2", "1,234,567", "3.0", "1e3", "\u22124"])", arrow::int64(),
           "[1, 2, 1234567, 3, 1000, -4]");
  converts(text, R"(["1.234", "1.234,5", "1 000,25"])", arrow::float64(), "[1234, 1234.5, 1000.25]");
  converts(text, R"(["1,234", "0.5", "12,34,567.5"])", arrow::float64(), "[1234, 0.5, 1234567.5]");
  converts(text, R"(["-0.0100", ".5", "99999999999999999999999999999999999.99"])", arrow::decimal128(38, 2),
           R"(["-0.01", "0.50", "99999999999999999999999999999999999.99"])");
  converts(text, R"(["Yes", "FALSE", "0"])", arrow::boolean(), "[true, false, false]");
  converts(
      text,
      R"(["1970-1-2", "1970/01/02", "19700102", "2.1.1970", "2 Jan 1970", "January 2, 1970", "02-JAN-1970"])",
      arrow::date32(), "[1, 1, 1, 1, 1, 1, 1]");
  converts(text, R"(["02/01/1970", "13/01/1970"])", arrow::date32(), "[1, 12]");
  converts(text, R"(["02/01/1970", "01/13/1970"])", arrow::date32(), "[31, 12]");
  converts(text, R"(["12:00 AM", "1:02:03 pm"])", arrow::time32(arrow::TimeUnit::SECOND), "[0, 46923]");
  converts(text, R"(["1970-01-01T01:00:00.5+01:00", "1969-12-31 23:59:59 UTC"])", instants,
           "[500000, -1000000]");

  refuses(text, R"(["1,234"])", arrow::float64(), "decimal-mark");
  refuses(text, R"(["1.5", "1,5"])", arrow::float64(), "row 2");
  refuses(text, R"(["1.2.3"])", arrow::int64(), "does not fit");
  refuses(text, R"(["1.23457E+17"])", arrow::int64(), "spreadsheet");
  refuses(text, R"(["1e999"])", arrow::float64(), "does not fit");
  refuses(text, R"(["128"])", arrow::int8(), "does not fit");
  refuses(text, R"(["01/02/2027"])", arrow::date32(), "date-order");
  refuses(text, R"(["13/01/2027", "01/13/2027"])", arrow::date32(), "row 2");
  refuses(text, R"(["13/01/27"])", arrow::date32(), "four-digit year");
  refuses(text, R"(["2027-01-01T09:00Z"])", micros, "UTC offset");
  refuses(text, R"(["2027-02-30T00:00:00"])", micros, "no real date");
  refuses(text, R"(["2027-01-01T24:00:00"])", micros, "is not a date");
  refuses(text, R"(["2027-01-01T00:00:00.0000001"])", micros, "does not fit");
  converts(text, R"(["1970-01-01T00:00:01", "1970-01-01 00:01:00.25Z", "1970-01-01T00:00:00.000001000"])",
           instants, "[1000000, 60250000, 1]");
  refuses(text, R"(["2300-01-01"])", arrow::timestamp(arrow::TimeUnit::NANO), "does not fit");
}

TEST_CASE("a skipped wall-clock time moves forward, and a repeated one is the earlier") {
  auto const made =
      conform(array(arrow::utf8(),
                    R"(["2027-03-28 01:30", "2027-03-28 02:30", "2027-10-31 02:30", "2027-10-31 03:00"])"),
              *field("c", instants), {.time_zone = std::chrono::locate_zone("Europe/Paris")});
  CHECK(made->Equals(array(
      instants, R"(["2027-03-28 00:30", "2027-03-28 01:30", "2027-10-31 00:30", "2027-10-31 02:00"])")));
}

TEST_CASE("columns are matched by name at every level") {
  auto const place = arrow::struct_({field("x", arrow::int64(), false), field("y", arrow::utf8())});
  auto const table =
      arrow::schema({field("id", arrow::int64(), false), field("note", arrow::utf8()), field("at", place),
                     field("m", arrow::map(arrow::utf8(), arrow::int64()))});
  auto const given =
      samples::rows({field("M", arrow::map(arrow::utf8(), arrow::int8())),
                     field("AT", arrow::struct_({field("X", arrow::int8())})), field("Id", arrow::int32())},
                    R"([[[["z", 0]], [0], 0], [[["a", 1]], [5], 1], [null, null, 2]])");
  auto const made = conform(given->Slice(1), table);
  CHECK(made->ValidateFull().ok());
  CHECK(made->Equals(
      *samples::rows(table->fields(), R"([[1, null, [5, null], [["a", 1]]], [2, null, null, null]])")));
  CHECK(matched_schema(*given->schema(), *table)->field_names() == std::vector<std::string>{"id", "at", "m"});

  auto const id = field("id", arrow::int64());
  CHECK_FAILS(conform(samples::rows({id}, "[[1], [null]]"), table, 100), misfit_error,
              "row 102, column 'id'");
  CHECK_FAILS(conform(samples::rows({id, field("at", arrow::struct_({field("y", arrow::utf8())}))},
                                    R"([[1, ["a"]]])"),
                      table),
              misfit_error, "column 'at.x'");
  CHECK_FAILS(conform(samples::rows({field("note", arrow::utf8())}, "[]"), table), usage_error,
              "lack column 'id'");
  CHECK_FAILS(conform(samples::rows({id, id->WithName("other")}, "[]"), table), usage_error,
              "no column 'other'");
  CHECK_FAILS(conform(samples::rows({id, id->WithName("ID")}, "[]"), table), usage_error, "twice");
  CHECK_FAILS(conform(samples::rows({id}, "[]"), arrow::schema({id->WithName("Id"), id->WithName("ID")})),
              usage_error, "could be");
}

struct order {
  std::int64_t id = 0;
  std::optional<std::string> status;

  static constexpr auto columns() {
    return std::tuple{column{"id", &order::id}, column{"status", &order::status}};
  }
  bool operator==(order const&) const = default;
};

struct shipment {
  std::vector<order> orders;
  std::optional<order> first;
  std::vector<std::byte> label;
  std::chrono::sys_days day;
  timestamp at;
  std::chrono::local_time<std::chrono::microseconds> wall;
  change_kind kind = change_kind::insert;
  bool paid = false;

  bool operator==(shipment const&) const = default;
};

}  // namespace

template <>
struct tailrace::columnar::row_columns<shipment> {
  static constexpr auto get() {
    using s = shipment;
    return std::tuple{
        column{"orders", &s::orders},     column{"first", &s::first}, column{"label", &s::label},
        column{"day", &s::day},           column{"at", &s::at},       column{"wall", &s::wall},
        column{"_change_type", &s::kind}, column{"paid", &s::paid}};
  }
};

TEST_CASE("structs go to batches and back") {
  using namespace std::chrono_literals;
  static_assert(described_row<order> && !described_row<int> && !described_row<batch>);
  std::vector<order> const orders{{1, "new"}, {2, std::nullopt}};
  batch const rows = to_batch(orders);
  CHECK(to_structs<order>(*rows) == orders);
  CHECK(rows->Equals(*samples::rows(schema_of<order>()->fields(), R"([[1, "new"], [2, null]])")));

  std::vector<shipment> const shipments{{orders,
                                         orders[0],
                                         {std::byte{0}, std::byte{255}},
                                         2027y / 1 / 2,
                                         from_epoch_millis(5),
                                         {},
                                         change_kind::remove,
                                         true},
                                        {}};
  CHECK(to_structs<shipment>(*to_batch(shipments)) == shipments);

  auto const wider = samples::rows(
      {field("extra", arrow::utf8()), field("Status", arrow::utf8()), field("id", arrow::int32())},
      R"([["x", "new", 1], ["y", null, 2], ["z", null, null]])");
  std::vector<order> seen;
  for (order const& each :
       as_structs<order>(result(wider->schema(), {wider->Slice(0, 1), wider->Slice(1, 1)}))) {
    seen.push_back(each);
  }
  CHECK(seen == orders);
  CHECK_FAILS(to_structs<order>(*wider), misfit_error, "row 3, column 'id'");
}
