#pragma once

// Batches to and from the caller's structs.
//
//   struct order {
//     std::int64_t id;
//     std::optional<std::string> status;
//     static constexpr auto columns() { return std::tuple{column{"id", &order::id}, column{"status",
//     &order::status}}; }
//   };

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tailrace/columnar/conform.hpp"
#include "tailrace/log/pull_view.hpp"

namespace tailrace::columnar {

template <class Row, class Member>
struct column {
  std::string_view name;
  Member Row::* member;
};

template <class Row, class Member>
column(std::string_view, Member Row::*) -> column<Row, Member>;

/// `get()` gives a tuple of `column`s. Specialise this for a struct that cannot have a static `columns()`.
template <class Row>
struct row_columns {
  static constexpr auto get()
    requires requires { Row::columns(); }
  {
    return Row::columns();
  }
};

template <class Row>
concept described_row = std::is_class_v<Row> && requires { row_columns<Row>::get(); };

namespace detail {

/// How one C++ type is stored: its `type()`, how to `append` it to a builder, and how to `read` it from an
/// array.
template <class T>
struct codec {
  static_assert(sizeof(T) == 0, "tailrace: a member of this type cannot be a column; see docs/structs.md");
};

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
std::shared_ptr<arrow::Field> field_of(std::string_view name) {
  return arrow::field(std::string(name), codec<T>::type(), is_optional<T>);
}

/// A type that Arrow stores as one plain value.
template <class ArrowType>
struct leaf_codec {
  using traits = arrow::TypeTraits<ArrowType>;
  static type_ptr type() { return traits::type_singleton(); }
  static void append(arrow::ArrayBuilder& out, auto const& value) {
    check(static_cast<typename traits::BuilderType&>(out).Append(value));
  }
  static auto read(arrow::Array const& in, std::int64_t row) {
    return static_cast<typename traits::ArrayType const&>(in).GetView(row);
  }
};

template <class T>
  requires std::is_arithmetic_v<T>
struct codec<T> : leaf_codec<typename arrow::CTypeTraits<T>::ArrowType> {};

template <>
struct codec<std::string> : leaf_codec<arrow::StringType> {
  static std::string read(arrow::Array const& in, std::int64_t row) {
    return std::string(leaf_codec::read(in, row));
  }
};

template <>
struct codec<std::vector<std::byte>> : leaf_codec<arrow::BinaryType> {
  static void append(arrow::ArrayBuilder& out, std::vector<std::byte> const& value) {
    leaf_codec::append(out, std::string_view(reinterpret_cast<char const*>(value.data()), value.size()));
  }
  static std::vector<std::byte> read(arrow::Array const& in, std::int64_t row) {
    auto const bytes = std::as_bytes(std::span(leaf_codec::read(in, row)));
    return {bytes.begin(), bytes.end()};
  }
};

template <>
struct codec<change_kind> : leaf_codec<arrow::StringType> {
  static void append(arrow::ArrayBuilder& out, change_kind kind) { leaf_codec::append(out, format_as(kind)); }
  static change_kind read(arrow::Array const& in, std::int64_t row) {
    using enum change_kind;
    auto const text = leaf_codec::read(in, row);
    for (auto const kind : {insert, update_before, update_after, remove}) {
      if (text == format_as(kind)) return kind;
    }
    fail<data_error>("{} is no kind of change", excerpt(text));
  }
};

template <>
struct codec<std::chrono::sys_days> : leaf_codec<arrow::Date32Type> {
  static void append(arrow::ArrayBuilder& out, std::chrono::sys_days day) {
    leaf_codec::append(out, static_cast<std::int32_t>(day.time_since_epoch().count()));
  }
  static std::chrono::sys_days read(arrow::Array const& in, std::int64_t row) {
    return std::chrono::sys_days(std::chrono::days(leaf_codec::read(in, row)));
  }
};

template <class Clock, class Rep, std::intmax_t Rate>
  requires(Rate == 1 || Rate == 1'000 || Rate == 1'000'000 || Rate == 1'000'000'000) &&
          (std::same_as<Clock, std::chrono::system_clock> || std::same_as<Clock, std::chrono::local_t>)
struct codec<std::chrono::time_point<Clock, std::chrono::duration<Rep, std::ratio<1, Rate>>>>
    : leaf_codec<arrow::TimestampType> {
  using point = std::chrono::time_point<Clock, std::chrono::duration<Rep, std::ratio<1, Rate>>>;

  static type_ptr type() {
    auto const unit = *std::ranges::find(arrow::TimeUnit::values(), Rate, ticks_per_second);
    return arrow::timestamp(unit, std::same_as<Clock, std::chrono::local_t> ? "" : "UTC");
  }
  static void append(arrow::ArrayBuilder& out, point time) {
    leaf_codec::append(out, time.time_since_epoch().count());
  }
  static point read(arrow::Array const& in, std::int64_t row) {
    return point(typename point::duration(leaf_codec::read(in, row)));
  }
};

template <class T>
struct codec<std::optional<T>> {
  static type_ptr type() { return codec<T>::type(); }
  static void append(arrow::ArrayBuilder& out, std::optional<T> const& value) {
    if (value) return codec<T>::append(out, *value);
    check(out.AppendNull());
  }
  static std::optional<T> read(arrow::Array const& in, std::int64_t row) {
    if (in.IsNull(row)) return std::nullopt;
    return codec<T>::read(in, row);
  }
};

template <class T>
struct codec<std::vector<T>> {
  static type_ptr type() { return arrow::list(field_of<T>("element")); }
  static void append(arrow::ArrayBuilder& out, std::vector<T> const& values) {
    auto& list = static_cast<arrow::ListBuilder&>(out);
    check(list.Append());
    for (auto const& value : values) codec<T>::append(*list.value_builder(), value);
  }
  static std::vector<T> read(arrow::Array const& in, std::int64_t row) {
    auto const& list = static_cast<arrow::ListArray const&>(in);
    std::vector<T> values;
    for (auto i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      values.push_back(codec<T>::read(*list.values(), i));
    }
    return values;
  }
};

/// Calls `use(position, name, member pointer)` for each column.
template <described_row Row, class Use>
void for_each_column(Use use) {
  std::apply(
      [&](auto const&... columns) {
        int position = 0;
        (use(position++, columns.name, columns.member), ...);
      },
      row_columns<Row>::get());
}

template <described_row Row>
struct codec<Row> {
  static type_ptr type() {
    arrow::FieldVector fields;
    for_each_column<Row>([&]<class Member, class Owner>(int, std::string_view name, Member Owner::*) {
      fields.push_back(field_of<Member>(name));
    });
    return arrow::struct_(fields);
  }
  static void append(arrow::ArrayBuilder& out, Row const& row) {
    auto& fields = static_cast<arrow::StructBuilder&>(out);
    check(fields.Append());
    for_each_column<Row>(
        [&]<class Member, class Owner>(int position, std::string_view, Member Owner::* member) {
          codec<Member>::append(*fields.field_builder(position), row.*member);
        });
  }
  static Row read(arrow::Array const& in, std::int64_t index) {
    Row row{};
    for_each_column<Row>([&]<class Member, class Owner>(int position, std::string_view,
                                                        Member Owner::* member) {
      row.*member = codec<Member>::read(*static_cast<arrow::StructArray const&>(in).field(position), index);
    });
    return row;
  }
};

}  // namespace detail

/// Members that are std::optional are nullable, and the others required.
template <described_row Row>
schema_ptr schema_of() {
  return arrow::schema(detail::codec<Row>::type()->fields());
}

template <std::ranges::input_range Rows>
  requires described_row<std::ranges::range_value_t<Rows>>
batch to_batch(Rows&& rows) {
  using codec = detail::codec<std::ranges::range_value_t<Rows>>;
  auto const builder = unwrap(arrow::MakeBuilder(codec::type()));
  for (auto const& row : rows) codec::append(*builder, row);
  return unwrap(arrow::RecordBatch::FromStructArray(unwrap(builder->Finish())));
}

/// Columns are found by name and converted as by `conform`; those that the struct lacks are passed over.
/// A null for a member that is not std::optional throws misfit_error.
template <described_row Row>
std::vector<Row> to_structs(arrow::RecordBatch const& rows) {
  std::vector<Row> structs(static_cast<std::size_t>(rows.num_rows()));
  detail::for_each_column<Row>(
      [&]<class Member, class Owner>(int, std::string_view name, Member Owner::* member) {
        auto const values =
            conform(rows.column(column_index(*rows.schema(), name)), *detail::field_of<Member>(name));
        for (std::int64_t index = 0; auto& row : structs)
          row.*member = detail::codec<Member>::read(*values, index++);
      });
  return structs;
}

namespace detail {

template <class Row, class Batches>
class struct_reader {
 public:
  explicit struct_reader(Batches batches) : batches_(std::move(batches)) {}

  std::optional<Row> next() {
    while (taken_ == rows_.size()) {
      if (!cursor_) {
        cursor_.emplace(std::ranges::begin(batches_));
      } else if (*cursor_ != std::ranges::end(batches_)) {
        ++*cursor_;
      }
      if (*cursor_ == std::ranges::end(batches_)) return std::nullopt;
      rows_ = to_structs<Row>(***cursor_);
      taken_ = 0;
    }
    return std::move(rows_[taken_++]);
  }

 private:
  Batches batches_;
  std::optional<std::ranges::iterator_t<Batches>> cursor_;
  std::vector<Row> rows_;
  std::size_t taken_ = 0;
};

}  // namespace detail

/// A single-pass view of the rows of a range of batches, such as a result. It converts one batch at a time.
template <described_row Row, std::ranges::viewable_range Batches>
auto as_structs(Batches&& batches) {
  using reader_type = detail::struct_reader<Row, std::views::all_t<Batches>>;
  return pull_view<reader_type>(std::in_place, std::views::all(std::forward<Batches>(batches)));
}

}  // namespace tailrace::columnar
