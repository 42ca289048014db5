#pragma once

// Position delete files for format 2, and deletion vectors in a Puffin file for format 3.

#include <arrow/array/builder_binary.h>
#include <libdeflate.h>
#include <nlohmann/json.hpp>
#include <roaring/roaring64map.hh>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tailrace/columnar/parallel.hpp"
#include "tailrace/iceberg/plan/age.hpp"
#include "tailrace/iceberg/plan/file_task.hpp"
#include "tailrace/iceberg/writing/file_factory.hpp"
#include "tailrace/iceberg/writing/parquet_writer.hpp"

namespace tailrace::iceberg::detail::writing {

struct file_deletes {
  data_file const* file = nullptr;
  /// Not empty.
  position_set positions;
};

inline std::string big_endian(std::uint32_t number) { return little_endian(__builtin_bswap32(number)); }

/// A length, then the magic number and the bitmap, then their checksum.
inline std::string deletion_vector_blob(position_set const& deleted) {
  roaring::Roaring64Map positions(deleted);
  positions.runOptimize();
  std::string body = "\xD1\xD3\x39\x64";
  auto const magic_size = body.size();
  body.resize(magic_size + positions.getSizeInBytes());
  positions.write(body.data() + magic_size);
  return big_endian(static_cast<std::uint32_t>(body.size())) + body +
         big_endian(libdeflate_crc32(0, body.data(), body.size()));
}

/// One file holds them all. Each vector must have every deleted position of its data file, old ones too.
inline std::vector<data_file> write_deletion_vectors(file_factory& files, std::span<file_deletes> deletes) {
  constexpr std::string_view magic = "PFA1";
  data_file puffin{.spec_id = deletes.front().file->spec_id};
  auto const sink = files.create(puffin, 0, "-deletes.puffin");
  sink->write(magic);
  std::vector<data_file> vectors;
  auto blobs = nlohmann::json::array();
  for (auto& [of, positions] : deletes) {
    auto const blob = deletion_vector_blob(positions);
    auto const& vector =
        vectors.emplace_back(data_file{.content = file_content::position_deletes,
                                       .path = puffin.path,
                                       .format = "PUFFIN",
                                       .spec_id = of->spec_id,
                                       .partition = of->partition,
                                       .record_count = static_cast<std::int64_t>(positions.cardinality()),
                                       .referenced_data_file = of->path,
                                       .content_offset = sink->size(),
                                       .content_size = std::ssize(blob)});
    blobs.push_back(
        {{"type", "deletion-vector-v1"},
         {"fields", {reserved_id::position}},
         {"snapshot-id", -1},
         {"sequence-number", -1},
         {"offset", sink->size()},
         {"length", blob.size()},
         {"properties",
          {{"referenced-data-file", of->path}, {"cardinality", std::to_string(vector.record_count)}}}});
    sink->write(blob);
  }
  auto const footer =
      nlohmann::json{{"blobs", std::move(blobs)}, {"properties", {{"created-by", "tailrace"}}}}.dump();
  constexpr std::uint32_t no_flags = 0;
  sink->write(fmt::format("{0}{1}{2}{3}{0}", magic, footer,
                          little_endian(static_cast<std::uint32_t>(footer.size())), little_endian(no_flags)));
  sink->close();
  for (auto& vector : vectors) vector.file_size = sink->size();
  return vectors;
}

/// `deletes` are of one partition, sorted by path.
inline data_file write_position_file(file_factory& files, parquet_layout const& layout,
                                     std::span<file_deletes const* const> deletes) {
  data_file const& first = *deletes.front()->file;
  data_file description{
      .content = file_content::position_deletes, .spec_id = first.spec_id, .partition = first.partition};
  if (deletes.size() == 1) description.referenced_data_file = first.path;
  auto sink = files.create(description, 0, "-deletes.parquet");
  parquet_writer writer(layout, std::move(sink), std::move(description));

  std::vector<std::int32_t> path_numbers;
  std::vector<std::int64_t> positions;
  arrow::StringBuilder paths;
  auto const flush = [&] {
    auto const rows = std::ssize(positions);
    auto const path = std::make_shared<arrow::DictionaryArray>(
        arrow::dictionary(arrow::int32(), arrow::utf8()),
        std::make_shared<arrow::Int32Array>(rows, arrow::Buffer::FromVector(std::exchange(path_numbers, {}))),
        columnar::unwrap(paths.Finish()));
    auto const position =
        std::make_shared<arrow::Int64Array>(rows, arrow::Buffer::FromVector(std::exchange(positions, {})));
    auto const group = arrow::RecordBatch::Make(
        arrow::schema({layout.schema()->field(0)->WithType(path->type()), layout.schema()->field(1)}), rows,
        {path, position});
    writer.write_row_group({&group, 1}, false);
  };
  for (auto const* each : deletes) {
    bool named = false;
    for (auto const position : each->positions) {
      if (!std::exchange(named, true)) columnar::check(paths.Append(each->file->path));
      path_numbers.push_back(static_cast<std::int32_t>(paths.length() - 1));
      positions.push_back(static_cast<std::int64_t>(position));
      if (std::ssize(positions) < 4 * batch_rows) continue;
      flush();
      named = false;
    }
  }
  if (!positions.empty()) flush();
  return std::move(writer).finish();
}

/// Whether `write.delete.granularity` asks for a delete file for each data file, rather than each partition.
inline bool deletes_by_file(options const& properties) {
  auto const text =
      tailrace::detail::trim(text_option(properties, "write.delete.granularity").value_or("partition"));
  if (tailrace::detail::equal_ignoring_case(text, "file")) return true;
  if (tailrace::detail::equal_ignoring_case(text, "partition")) return false;
  fail<usage_error>("write.delete.granularity is '{}'; give file or partition", text);
}

inline std::vector<data_file> write_position_files(file_factory& files, std::span<file_deletes> deletes) {
  auto const& properties = files.metadata().properties;
  parquet_layout const layout({{reserved_id::delete_file_path, "file_path", {type_id::string}, true},
                               {reserved_id::delete_position, "pos", {type_id::int64}, true}},
                              properties);
  bool const by_file = deletes_by_file(properties);
  std::ranges::sort(deletes, {}, [](auto const& each) { return std::string_view(each.file->path); });
  std::map<std::vector<value>, std::size_t, values_less> numbers;
  std::vector<std::vector<file_deletes const*>> groups;
  for (auto const& each : deletes) {
    auto const number =
        by_file ? groups.size() : numbers.emplace(partition_key(*each.file), groups.size()).first->second;
    if (number == groups.size()) groups.emplace_back();
    groups[number].push_back(&each);
  }
  std::vector<data_file> written(groups.size());
  columnar::parallel_for(groups.size(),
                         [&](std::size_t i) { written[i] = write_position_file(files, layout, groups[i]); });
  return written;
}

}  // namespace tailrace::iceberg::detail::writing
