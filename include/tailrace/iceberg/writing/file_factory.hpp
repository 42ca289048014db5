#pragma once

#include <arrow/scalar.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/http/url.hpp"
#include "tailrace/iceberg/catalog/locations.hpp"
#include "tailrace/iceberg/commit/new_files.hpp"
#include "tailrace/iceberg/manifest.hpp"
#include "tailrace/iceberg/metadata.hpp"
#include "tailrace/iceberg/transform.hpp"
#include "tailrace/io/storage.hpp"

namespace tailrace::iceberg::detail::writing {

/// A partition value for people to read; no reader parses it.
inline std::string partition_text(value const& of, transform const& made_by, type const& source) {
  if (is_null(of)) return "null";
  auto const date = [](std::int64_t days) {
    return arrow::Date32Scalar(static_cast<std::int32_t>(days)).ToString();
  };
  auto const* const number = std::get_if<std::int64_t>(&of);
  switch (number != nullptr ? made_by.kind() : transform_kind::identity) {
    case transform_kind::bucket:
      return std::to_string(*number);
    case transform_kind::year:
      return std::to_string(1970 + *number);
    case transform_kind::month:
      return fmt::format("{:04}-{:02}", 1970 + floor_divide(*number, 12),
                         1 + *number - round_down(*number, 12));
    case transform_kind::day:
      return date(*number);
    case transform_kind::hour:
      return fmt::format("{}-{:02}", date(floor_divide(*number, 24)), *number - round_down(*number, 24));
    default:
      if (auto const* bytes = std::get_if<std::string>(&of)) return *bytes;
      return to_scalar(of, source)->ToString();
  }
}

/// Names and creates the files of one write, from any thread, and removes them unless they are kept.
class file_factory {
 public:
  explicit file_factory(table_version const& version)
      : storage_(version.storage),
        folder_(data_folder(version)),
        metadata_(version.metadata),
        created_(storage_) {}

  table_metadata const& metadata() const { return *metadata_; }
  bool local() const { return io::is_local(folder_); }

  /// Sets the path of `file`, in the folder of its partition. Names sort by lane and then by age.
  std::shared_ptr<io::output_file> create(data_file& file, std::size_t lane, std::string_view suffix) {
    auto const folder = folder_of(file);
    {
      std::scoped_lock const lock(mutex_);
      file.path =
          io::join(folder, fmt::format("{:05}-{}-{:06}{}", lane, uuid_, created_.locations().size(), suffix));
      created_.add(file.path);
    }
    return storage_.create(file.path);
  }

  /// Hands the files over to a commit, which alone can tell whether they may be removed.
  void keep() { created_.keep(); }

 private:
  std::string folder_of(data_file const& file) const {
    // Keeps a name within 255 bytes even if every byte is escaped, and a whole S3 key within 1024.
    constexpr std::size_t longest_part = 40;
    constexpr std::size_t longest_path = 400;
    auto const escaped = [](std::string_view text) { return http::encode(text.substr(0, longest_part)); };
    std::string folder = folder_;
    auto const& fields = metadata_->spec_by_id(file.spec_id).fields;
    for (std::size_t i = 0; i < file.partition.size() && folder.size() < folder_.size() + longest_path; ++i) {
      field const* const source = metadata_->field_by_id(fields[i].source_id);
      if (source == nullptr) continue;
      auto const text = partition_text(file.partition[i], transform(fields[i].transform), source->type);
      folder = io::join(folder, escaped(fields[i].name) + '=' + escaped(text));
    }
    return folder;
  }

  io::storage storage_;
  std::string folder_;
  metadata_ptr metadata_;
  std::string uuid_ = io::random_uuid();
  std::mutex mutex_;
  new_files created_;
};

}  // namespace tailrace::iceberg::detail::writing
