#include "tailrace/iceberg/avro/manifests.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::iceberg;
  static table_metadata const table{.schemas = {{0,
                                                 {{1, "a", {type_id::timestamp}},
                                                  {2, "b", {type_id::decimal, 9, 2}},
                                                  {3, "c", {type_id::uuid}}}}},
                                    .specs = {{0, {}},
                                              {1, {{1, 1000, "a", "identity"}}},
                                              {2, {{2, 1000, "b", "identity"}, {3, 1001, "c", "identity"}}}}};
  auto const attempt = [](auto parse) {
    try {
      parse();
    } catch (tailrace::error const&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  attempt([&] {
    avro::schema_cache schemas;
    avro::container const file({reinterpret_cast<char const*>(data), size}, schemas);
    attempt([&] { avro::decode_manifest_list(file); });
    attempt([&] {
      std::array<char, 256> space{};
      file.peek(space, [](avro::decoder& in, avro::node const& row) {
        return avro::decode_manifest_file(in, row).length != 7;
      });
    });
    for (partition_spec const& spec : table.specs) {
      metric_selection const metrics = spec.id == 1 ? metric_selection(std::in_place) : std::nullopt;
      attempt([&] {
        avro::decode_manifest(file, {.spec_id = spec.id, .first_row_id = 1}, table, metrics,
                              [](manifest_entry&&) {});
      });
    }
  });
  return 0;
}
