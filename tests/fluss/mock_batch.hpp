#pragma once

// Record batches, encoded as a server stores them.

#include <arrow/api.h>
#include <arrow/ipc/writer.h>

#include <algorithm>
#include <string>
#include <vector>

#include "tailrace/fluss/format/log_batch.hpp"
#include "tailrace/log/source.hpp"

namespace mock {

using namespace tailrace;
using fluss::detail::append;

/// Every table has the columns id, value and day.
struct record {
  enum : char { append, insert, before, after, remove };
  std::int64_t id = 0;
  std::string value = "v";
  char type = append;
  std::string day = "d";
};

inline std::string arrow_payload(std::vector<record> const& records, std::vector<int> const& columns) {
  arrow::Int64Builder ids;
  arrow::StringBuilder values;
  arrow::StringBuilder days;
  std::string types;
  for (auto const& each : records) {
    columnar::check(ids.Append(each.id) & values.Append(each.value) & days.Append(each.day));
    types.push_back(each.type);
  }
  auto const schema =
      arrow::schema({{"id", arrow::int64()}, {"value", arrow::utf8()}, {"day", arrow::utf8()}});
  auto rows =
      arrow::RecordBatch::Make(schema, ids.length(), {*ids.Finish(), *values.Finish(), *days.Finish()});
  if (!columns.empty()) rows = *rows->SelectColumns(columns);
  return types +
         (*arrow::ipc::SerializeRecordBatch(*rows, arrow::ipc::IpcWriteOptions::Defaults()))->ToString();
}

struct batch {
  offset begin = 0;
  std::int64_t millis = 0;
  std::vector<record> records;
  char magic = 0;
  /// Replaces the encoded bytes, if set.
  std::string raw;

  [[nodiscard]] std::int32_t offsets() const {
    return std::max(1, static_cast<std::int32_t>(records.size()));
  }
  [[nodiscard]] offset end() const { return begin + offsets(); }

  /// As on a real server, projection leaves a checksum that does not hold.
  [[nodiscard]] std::string bytes(std::vector<int> const& columns = {}) const {
    if (!raw.empty()) return raw;
    std::string covered("\1\0\0", 3);
    append(covered, offsets() - 1);
    covered.append(12, '\xFF');
    append(covered, static_cast<std::int32_t>(records.size()));
    if (magic > 0) covered += std::string("\5\0\0\0stats", 9);
    if (!records.empty()) covered += arrow_payload(records, columns);
    std::string rest(1, magic);
    append(rest, millis);
    if (magic == 2) append(rest, std::int32_t{7});
    append(rest, columns.empty() ? crc32c::Crc32c(covered) : 0);
    std::string all;
    append(all, begin);
    append(all, static_cast<std::int32_t>(rest.size() + covered.size()));
    return all + rest + covered;
  }
};

}  // namespace mock
