#include <arrow/io/memory.h>

#include "tailrace/columnar/input/file.hpp"

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace tailrace::columnar;
  auto const bytes = std::make_shared<arrow::Buffer>(data, static_cast<std::int64_t>(size));
  for (auto const* const name : {"in.csv", "in.jsonl"}) {
    try {
      input_file const file(std::make_shared<arrow::io::BufferReader>(bytes), name);
      file.read(file.infer_schema()).to_table()->ValidateFull().ok() ? void() : std::abort();
    } catch (tailrace::error const&) {
    }
  }
  return 0;
}
