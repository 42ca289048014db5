#pragma once

// The one place where text becomes typed values: for CSV and JSON input, filters and assignments.

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>
#include <arrow/util/utf8.h>

#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/status.hpp"
#include "tailrace/columnar/text/numbers.hpp"
#include "tailrace/columnar/text/times.hpp"

namespace tailrace::columnar {

/// The texts of one column. A cell whose `data()` is null is a null.
using cells = std::span<std::string_view const>;

inline constexpr std::string_view null_refusal = "there is no value, but the column is required";

constexpr std::int64_t ticks_per_second(arrow::TimeUnit::type unit) {
  constexpr std::array<std::int64_t, 4> ticks{1, 1'000, 1'000'000, 1'000'000'000};
  return ticks.at(unit);
}

namespace detail {

inline bool is_null_word(std::string_view text) {
  if (text.empty()) return true;
  if (text.size() > 4 || is_digit(text[0])) return false;
  constexpr std::array<std::string_view, 5> words{"null", "na", "n/a", "#n/a", "\\n"};
  return std::ranges::any_of(words,
                             [&](auto word) { return tailrace::detail::equal_ignoring_case(text, word); });
}

/// Decodes pairs of hexadecimal digits. A leading 0x and the hyphens of a UUID are passed over.
inline bool parse_hex(std::string_view text, std::string& bytes) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  while (!text.empty()) {
    if (text.starts_with('-')) text.remove_prefix(1);
    unsigned byte = 0;
    if (text.size() < 2 || std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) {
      return false;
    }
    bytes += static_cast<char>(byte);
    text.remove_prefix(2);
  }
  return true;
}

class cell_parser {
 public:
  cell_parser(cells texts, std::string_view column, text_rules& rules)
      : texts_(texts), column_(column), rules_(rules), size_(static_cast<std::int64_t>(texts.size())) {}

  std::shared_ptr<arrow::Array> parse(std::shared_ptr<arrow::DataType> const& type) {
    type_ = type;
    switch (type->id()) {
        // clang-format off
      case arrow::Type::INT8: case arrow::Type::INT16: case arrow::Type::UINT8: case arrow::Type::UINT16:
      case arrow::Type::UINT32: return narrow_integers();
      case arrow::Type::INT32: return integers<std::int32_t>();
      case arrow::Type::INT64: case arrow::Type::DURATION: return integers<std::int64_t>();
      case arrow::Type::UINT64: return integers<std::uint64_t>();
      case arrow::Type::FLOAT: return floats<float>();
      case arrow::Type::DOUBLE: return floats<double>();
      case arrow::Type::DECIMAL128: return decimals();
      case arrow::Type::BOOL: return booleans();
      case arrow::Type::DATE32: return dates();
      case arrow::Type::TIME32: return times<std::int32_t>();
      case arrow::Type::TIME64: return times<std::int64_t>();
      case arrow::Type::TIMESTAMP: return timestamps();
      case arrow::Type::STRING: return strings();
      case arrow::Type::BINARY: case arrow::Type::FIXED_SIZE_BINARY: return bytes();
      case arrow::Type::LARGE_STRING: return unwrap(arrow::compute::Cast(*parse(arrow::utf8()), type));
      case arrow::Type::LARGE_BINARY: return unwrap(arrow::compute::Cast(*parse(arrow::binary()), type));
      // clang-format on
      case arrow::Type::EXTENSION:
        return arrow::ExtensionType::WrapArray(
            type, parse(static_cast<arrow::ExtensionType const&>(*type).storage_type()));
      default:
        each([&](std::string_view) { refuse(fmt::format("cannot be read as {}", type->ToString())); });
        return unwrap(arrow::MakeArrayOfNull(type, size_));
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view why, bool ambiguous = false) const {
    throw misfit_error(row_, std::string(column_), fmt::format("{} {}", excerpt(texts_[row_]), why),
                       ambiguous);
  }
  [[noreturn]] void does_not_fit() const {
    refuse(fmt::format("does not fit the type {}", type_->ToString()));
  }

  void set_null() {
    if (!validity_) {
      validity_ = unwrap(arrow::AllocateBitmap(size_));
      std::memset(validity_->mutable_data(), 0xFF, static_cast<std::size_t>(validity_->size()));
    }
    arrow::bit_util::ClearBit(validity_->mutable_data(), row_);
    ++nulls_;
  }

  /// Shows `use` each value that is not null, without the blanks around it.
  template <class Use>
  void each(Use use) {
    for (row_ = 0; row_ < size_; ++row_) {
      auto text = texts_[row_];
      if (text.empty() || !is_digit(text.front()) || !is_digit(text.back())) {
        bool const absent = text.data() == nullptr;
        text = tailrace::detail::trim(text);
        if (absent || (rules_.null_words && is_null_word(text))) {
          set_null();
          continue;
        }
      }
      use(text);
    }
  }

  std::shared_ptr<arrow::Array> finish(arrow::BufferVector buffers) {
    buffers.insert(buffers.begin(), validity_);
    return arrow::MakeArray(arrow::ArrayData::Make(type_, size_, std::move(buffers), nulls_));
  }

  template <class Value, class Parse>
  std::shared_ptr<arrow::Array> fixed(Parse parse_one) {
    std::shared_ptr<arrow::Buffer> buffer = unwrap(arrow::AllocateBuffer(size_ * sizeof(Value)));
    auto* const values = buffer->mutable_data_as<Value>();
    std::fill_n(values, size_, Value{});
    each([&](std::string_view text) { values[row_] = parse_one(text); });
    return finish({std::move(buffer)});
  }

  /// Sets `setting` to what the first cell that shows anything shows. Looks only once.
  template <class Setting, class Shown>
  void settle(Setting& setting, Shown shown) {
    if (std::exchange(settled_, true)) return;
    for (auto text = texts_.begin(); setting == Setting{} && text != texts_.end(); ++text) {
      setting = shown(tailrace::detail::trim(*text));
    }
  }

  std::string plain(std::string_view text) {
    settle(rules_.decimal_mark, decimal_mark_shown);
    if (rules_.decimal_mark == 0 && text.find_first_of(".,") != std::string_view::npos) {
      if (!rules_.prefer_point || text.find(',') != std::string_view::npos) {
        if (!std::ranges::all_of(text.substr(1),
                                 [](char c) { return is_digit(c) || c == '.' || c == ','; })) {
          does_not_fit();
        }
        refuse("could hold a decimal mark or a thousands separator; set the option decimal-mark to . or ,",
               true);
      }
      rules_.decimal_mark = '.';
    }
    auto number = plain_number(text, rules_.decimal_mark == 0 ? '.' : rules_.decimal_mark);
    if (!number) does_not_fit();
    return *std::move(number);
  }

  template <class Integer>
  Integer integer(std::string_view text) {
    Integer value = 0;
    return parse_plain(text, value) ? value : any_integer<Integer>(text);
  }

  template <class Integer>
  [[gnu::noinline]] Integer any_integer(std::string_view text) {
    auto const wide = scaled_integer(plain(text), 20, 0);
    if (!wide || *wide < std::numeric_limits<Integer>::min() || *wide > std::numeric_limits<Integer>::max()) {
      does_not_fit();
    }
    // Spreadsheets show numbers of twelve digits or more like this, and save what they show.
    if (text.find("E+") != std::string_view::npos &&
        (*wide >= 100'000'000'000 || *wide <= -100'000'000'000)) {
      refuse("may have lost digits in a spreadsheet; write the whole number out");
    }
    return static_cast<Integer>(*wide);
  }

  template <class Integer>
  std::shared_ptr<arrow::Array> integers() {
    return fixed<Integer>([&](std::string_view text) { return integer<Integer>(text); });
  }

  std::shared_ptr<arrow::Array> narrow_integers() {
    auto const bits = type_->bit_width() - (arrow::is_signed_integer(type_->id()) ? 1 : 0);
    std::int64_t const end = std::int64_t{1} << bits;
    std::int64_t const least = arrow::is_signed_integer(type_->id()) ? -end : 0;
    auto const wide = fixed<std::int64_t>([&](std::string_view text) {
      auto const value = integer<std::int64_t>(text);
      if (value < least || value >= end) does_not_fit();
      return value;
    });
    arrow::Int64Array const values(size_, wide->data()->buffers[1], validity_, nulls_);
    return unwrap(arrow::compute::Cast(values, type_));
  }

  template <class Float>
  std::shared_ptr<arrow::Array> floats() {
    return fixed<Float>([&](std::string_view text) {
      Float value = 0;
      if (rules_.decimal_mark == '.' && parse_plain(text, value)) return value;
      if (!parse_plain(plain(text), value)) does_not_fit();
      return value;
    });
  }

  std::shared_ptr<arrow::Array> decimals() {
    auto const& type = static_cast<arrow::Decimal128Type const&>(*type_);
    return fixed<wide_integer>([&](std::string_view text) {
      std::optional<wide_integer> value;
      if (rules_.decimal_mark == '.') value = scaled_integer(text, type.precision(), type.scale());
      if (!value) value = scaled_integer(plain(text), type.precision(), type.scale());
      if (!value) does_not_fit();
      return *value;
    });
  }

  std::shared_ptr<arrow::Array> booleans() {
    constexpr std::array<std::string_view, 10> words{"true", "false", "1",  "0", "t",
                                                     "f",    "yes",   "no", "y", "n"};
    auto bits = unwrap(arrow::AllocateEmptyBitmap(size_));
    each([&](std::string_view text) {
      auto const word = std::ranges::find_if(
          words, [&](auto candidate) { return tailrace::detail::equal_ignoring_case(text, candidate); });
      if (word == words.end()) refuse("is neither true nor false");
      if ((word - words.begin()) % 2 == 0) arrow::bit_util::SetBit(bits->mutable_data(), row_);
    });
    return finish({std::move(bits)});
  }

  /// Days since the epoch, and the time on that day.
  [[gnu::always_inline]] std::pair<std::int64_t, clock_time> moment(std::string_view text) {
    std::pair<std::int64_t, clock_time> found;
    return iso_.read(text, found.first, found.second) ? found : any_moment(text);
  }

  [[gnu::noinline]] std::pair<std::int64_t, clock_time> any_moment(std::string_view text) {
    time_scanner scanner(text);
    auto date = scanner.date();
    auto const time = date ? scanner.time_after_date() : std::nullopt;
    if (!date || !time)
      refuse("is not a date with a four-digit year, such as 2024-12-31 or 2024-12-31 23:59:00");
    if (date->either_order && date->day != date->month) {
      settle(rules_.dates, order_shown);
      if (rules_.dates == date_order::unknown && date->day <= 12) {
        refuse("could have the day or the month first; set the option date-order to dmy or mdy", true);
      }
      if (rules_.dates == date_order::month_first) std::swap(date->day, date->month);
    }
    auto const days = days_since_epoch(*date);
    if (!days)
      refuse(date->either_order ? "is no date in this column's order of day and month" : "is no real date");
    return {*days, *time};
  }

  std::int64_t ticks(std::int64_t seconds, std::int64_t nanos, arrow::TimeUnit::type unit) const {
    auto const rate = ticks_per_second(unit);
    auto const fraction = nanos * rate / nanos_per_second;
    wide_integer const value = (wide_integer{seconds} * rate) + fraction;
    if (fraction * nanos_per_second != nanos * rate || value != static_cast<std::int64_t>(value))
      does_not_fit();
    return static_cast<std::int64_t>(value);
  }

  std::shared_ptr<arrow::Array> dates() {
    return fixed<std::int32_t>([&](std::string_view text) {
      auto const [days, time] = moment(text);
      if (time.seconds != 0 || time.nanos != 0) refuse("has a time of day, but the column holds dates");
      return static_cast<std::int32_t>(days);
    });
  }

  template <class Ticks>
  std::shared_ptr<arrow::Array> times() {
    auto const unit = static_cast<arrow::TimeType const&>(*type_).unit();
    return fixed<Ticks>([&](std::string_view text) {
      auto const time = time_scanner(text).time();
      if (!time || time->offset) refuse("is not a time of day, such as 23:59:00");
      return static_cast<Ticks>(ticks(time->seconds, time->nanos, unit));
    });
  }

  std::shared_ptr<arrow::Array> timestamps() {
    auto const& type = static_cast<arrow::TimestampType const&>(*type_);
    bool const instants = !type.timezone().empty();
    offset_cache offsets(rules_.time_zone);
    return fixed<std::int64_t>([&](std::string_view text) {
      auto const [days, time] = moment(text);
      if (time.offset && !instants) refuse("has a UTC offset, but the column holds times without a zone");
      std::int64_t ahead = time.offset.value_or(0);
      if (instants && !time.offset) ahead = offsets.at(days, time.seconds);
      return ticks((days * seconds_per_day) + time.seconds - ahead, time.nanos, type.unit());
    });
  }

  std::shared_ptr<arrow::Array> variable(cells values) {
    std::shared_ptr<arrow::Buffer> ends = unwrap(arrow::AllocateBuffer((size_ + 1) * sizeof(std::int32_t)));
    std::size_t total = 0;
    for (auto const value : values) total += value.size();
    if (total > std::numeric_limits<std::int32_t>::max())
      fail<data_error>("column '{}' is over 2 GiB", column_);
    std::shared_ptr<arrow::Buffer> data = unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(total)));
    auto* const offsets = ends->mutable_data_as<std::int32_t>();
    auto* const out = data->mutable_data_as<char>();
    std::int32_t end = offsets[0] = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::ranges::copy(values[i], out + end);
      offsets[i + 1] = end += static_cast<std::int32_t>(values[i].size());
    }
    return finish({std::move(ends), std::move(data)});
  }

  std::shared_ptr<arrow::Array> strings() {
    for (row_ = 0; row_ < size_; ++row_) {
      if (texts_[row_].data() == nullptr) set_null();
    }
    auto array = variable(texts_);
    unsigned char seen = 0;
    for (auto const byte : array->data()->buffers[2]->span_as<std::uint8_t>()) seen |= byte;
    if (seen < 0x80) return array;
    arrow::util::InitializeUTF8();
    for (row_ = 0; row_ < size_; ++row_) {
      if (arrow::util::ValidateUTF8(texts_[row_])) continue;
      throw misfit_error(row_, std::string(column_), "the text is not UTF-8; save the file as UTF-8");
    }
    return array;
  }

  std::shared_ptr<arrow::Array> bytes() {
    auto const width =
        type_->id() == arrow::Type::BINARY ? 0U : static_cast<std::size_t>(type_->byte_width());
    std::vector<std::string> decoded(texts_.size());
    rules_.null_words = false;
    each([&](std::string_view text) {
      if (!parse_hex(text, decoded[row_])) refuse("is not pairs of hexadecimal digits");
      if (width != 0 && decoded[row_].size() != width) refuse(fmt::format("is not {} bytes long", width));
    });
    if (width == 0) return variable(std::vector<std::string_view>(decoded.begin(), decoded.end()));
    std::string all;
    for (auto const& value : decoded) all += value.empty() ? std::string(width, '\0') : value;
    return finish({arrow::Buffer::FromString(std::move(all))});
  }

  cells texts_;
  std::string_view column_;
  text_rules& rules_;
  std::int64_t size_;
  std::shared_ptr<arrow::DataType> type_;
  std::int64_t row_ = 0;
  bool settled_ = false;
  iso_reader iso_;
  std::shared_ptr<arrow::Buffer> validity_;
  std::int64_t nulls_ = 0;
};

}  // namespace detail

/// Reads a column of texts as a type that is not nested; binary values are hexadecimal. `rules` keeps what
/// the texts settled. Throws misfit_error.
inline std::shared_ptr<arrow::Array> parse_cells(cells texts, std::shared_ptr<arrow::DataType> const& type,
                                                 std::string_view column, text_rules& rules) {
  return detail::cell_parser(texts, column, rules).parse(type);
}

}  // namespace tailrace::columnar
