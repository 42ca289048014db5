#pragma once

// The guards that the backends put around nlohmann's JSON, which they link.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "tailrace/error.hpp"

namespace tailrace::io::detail {

/// To be asked before parsing: a deep value costs memory, and overflows the stack when it is copied. The
/// parser's own callback could tell, but with it a list of objects takes quadratic time.
constexpr bool nests_deeper(std::string_view json, int levels) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    char const c = json[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (depth > levels) return true;
  }
  return false;
}

/// A discarded value if the text is no JSON, or nests deeper.
inline nlohmann::json parse_shallow(std::string_view json, int levels) {
  return nlohmann::json::parse(nests_deeper(json, levels) ? "" : json, nullptr, false);
}

/// Throws data_error where nlohmann's own conversion would round or wrap.
template <std::integral Integer = std::int32_t>
Integer integer_of(nlohmann::json const& number) {
  bool const fits = number.is_number_unsigned()
                        ? std::in_range<Integer>(number.get<std::uint64_t>())
                        : number.is_number_integer() && std::in_range<Integer>(number.get<std::int64_t>());
  if (!fits) {
    fail<data_error>("{} stands where a whole number of {} bits belongs",
                     number.is_number() ? number.dump() : fmt::format("a JSON {}", number.type_name()),
                     8 * sizeof(Integer));
  }
  return number.get<Integer>();
}

inline std::int32_t integer_or(nlohmann::json const& object, char const* name, std::int32_t otherwise) {
  auto const member = object.find(name);
  return member == object.end() ? otherwise : integer_of(*member);
}

}  // namespace tailrace::io::detail
