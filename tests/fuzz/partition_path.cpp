#include <cstdint>
#include <cstdlib>

#include "tailrace/partition/layout.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace;
  std::string_view const text(reinterpret_cast<char const*>(data), size);
  auto const require = [](bool holds) { holds ? void() : std::abort(); };
  require(unescape_path_name(escape_path_name(text)) == text);
  try {
    for (bool const value_only : {false, true}) {
      partition_layout const layout{{"k"}, value_only};
      auto const value = layout.value_of(0, text);
      if (!value) continue;
      auto const folder = layout.folder_name(0, *value);
      require(folder.find_first_of(std::string_view("/\0", 2)) == std::string::npos && folder != "..");
      require(layout.value_of(0, folder) == value);
    }
    for (auto const& [key, value] : parse_partition_spec(text)) {
      is_blank(value);
      if (key.empty()) continue;
      require(parse_partition_spec(partition_layout{{key}}.name_of(partition_values{value})) ==
              partition_spec{{key, value}});
    }
  } catch (error const&) {
  }
  return 0;
}
