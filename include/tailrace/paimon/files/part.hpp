#pragma once

// A data file as a shard, a commit and a part.

#include <arrow/array/util.h>
#include <arrow/io/memory.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/paimon/files/fit.hpp"
#include "tailrace/paimon/files/readers.hpp"

namespace tailrace::paimon::detail {

/// The start of the names of a partition's shards, which go on with a file's path or, outside the table, its
/// whole location. A colon is escaped in partition names. A shard's head is the size of its file.
inline std::string shard_prefix(description const& table, partition_values const& values, file_format format,
                                bool outside) {
  return fmt::format("{}:{}:{}:", format, table.layout.name_of(values), outside ? "at" : "in");
}

/// Throws data_error, which names the partition, unless each value fits its key.
inline void check_values(description const& table, partition_values const& values) {
  for (std::size_t level = 0; level < values.size(); ++level) {
    auto const& key = table.keys[level];
    if (values[level] == key.null_name() ? key.field()->nullable() : key.parse(values[level]).has_value())
      continue;
    fail<data_error>("{}: the partition {} has no valid {} for the key {}; drop or rename it", table.name,
                     table.layout.name_of(values), key.declared(), key.field()->name());
  }
}

struct file_facts {
  std::shared_ptr<description const> table;
  std::shared_ptr<std::vector<columnar::comparison> const> filter;
  std::string location;
  file_format format = file_format::parquet;
  std::int64_t size = 0;
  partition_values values;

  /// Runs `work`, and makes its errors name the file.
  template <class Work>
  auto blaming(Work work) const {
    auto const message = [&](error const& failure) {
      std::string_view const text = failure.what();
      return text.find(location) == nowhere ? fmt::format("{}: {}", location, text) : std::string(text);
    };
    try {
      return work();
    } catch (io_error const& failure) {
      throw io_error(message(failure));
    } catch (data_error const& failure) {
      throw data_error(message(failure));
    } catch (usage_error const& failure) {
      throw data_error(message(failure));
    }
  }
};

class file_reader {
 public:
  using any_reader = std::variant<columnar::parquet_file::batches, orc_reader, text_reader>;

  file_reader(std::shared_ptr<file_facts const> file, columnar::schema_ptr columns, any_reader reader)
      : file_(std::move(file)), columns_(std::move(columns)), reader_(std::move(reader)) {}

  std::optional<columnar::change_batch> next() {
    return file_->blaming([&]() -> std::optional<columnar::change_batch> {
      auto const rows = std::visit([](auto& chosen) { return chosen.next(); }, reader_);
      if (!rows) return std::nullopt;
      arrow::ArrayVector arrays;
      for (auto const& field : columns_->fields()) arrays.push_back(column(**rows, *field));
      return columnar::change_batch{
          arrow::RecordBatch::Make(columns_, (*rows)->num_rows(), std::move(arrays))};
    });
  }

 private:
  std::shared_ptr<arrow::Array> column(arrow::RecordBatch const& rows, arrow::Field const& field) const {
    auto const& keys = file_->table->layout.keys;
    if (auto const key = std::ranges::find(keys, field.name()); key != keys.end()) {
      auto const level = static_cast<std::size_t>(key - keys.begin());
      auto const value = file_->table->keys[level].scalar(file_->values[level]);
      return columnar::unwrap(arrow::MakeArrayFromScalar(*value, rows.num_rows()));
    }
    auto const& present = rows.schema()->fields();
    auto index = columnar::find_column(present, field.name());
    // Letter case is forgiven, unless it tells two of the table's columns apart.
    if (index && present[*index]->name() != field.name() &&
        file_->table->schema->GetFieldIndex(present[*index]->name()) >= 0) {
      index.reset();
    }
    return fit(
        index ? rows.column(*index) : columnar::unwrap(arrow::MakeArrayOfNull(field.type(), rows.num_rows())),
        field);
  }

  std::shared_ptr<file_facts const> file_;
  columnar::schema_ptr columns_;
  any_reader reader_;
};

struct file_slice {
  std::shared_ptr<file_facts const> file;
  std::variant<parquet_slice, orc_slice, text_slice> piece;

  file_reader read(columnar::schema_ptr const& columns) const {
    arrow::FieldVector stored = columns->fields();
    std::erase_if(stored,
                  [&](auto const& field) { return file->table->stored->GetFieldIndex(field->name()) < 0; });
    return file->blaming([&] {
      return std::visit([&](auto const& chosen) { return file_reader(file, columns, chosen.read(stored)); },
                        piece);
    });
  }
};

class file_part {
 public:
  /// Throws usage_error unless `shard` is one that `heads` of this table can give.
  file_part(std::shared_ptr<description const> table,
            std::shared_ptr<std::vector<columnar::comparison> const> filter, std::string_view shard,
            offset size) {
    auto const refuse = [&] { fail<usage_error>("the split was not planned for the table {}", table->name); };
    auto const take = [&](std::string_view& text, char separator) {
      auto const piece = text.substr(0, text.find(separator));
      text.remove_prefix(std::min(text.size(), piece.size() + 1));
      return piece;
    };
    file_facts file{.filter = std::move(filter), .size = size};
    auto const format = take(shard, ':');
    auto partition = take(shard, ':');
    auto const where = take(shard, ':');
    if (shard.empty() || size < 0 || (where != "at" && where != "in")) refuse();
    for (auto const& key : table->layout.keys) {
      auto value = take(partition, '/');
      if (unescape_path_name(take(value, '=')) != key) refuse();
      file.values.push_back(unescape_path_name(value));
    }
    if (!partition.empty()) refuse();
    check_values(*table, file.values);
    file.format = parse_file_format(format);
    file.location = where == "at" ? std::string(shard) : table->locate(shard);
    file.table = std::move(table);
    file_ = std::make_shared<file_facts const>(std::move(file));
  }

  /// Files are not opened to plan, so this is a guess: one row for each byte.
  std::int64_t row_count() const { return file_->size; }

  std::vector<file_slice> slices() const {
    return file_->blaming([&] {
      std::vector<file_slice> found;
      if (file_->format == file_format::parquet) {
        add_row_groups(found);
      } else if (file_->format == file_format::orc) {
        auto const open = opener();
        auto const count = orc_reader::open_file(open)->NumberOfStripes();
        for (std::int64_t stripe = 0; stripe < count; ++stripe)
          found.push_back({file_, orc_slice{open, stripe}});
      } else {
        add_text_ranges(found);
      }
      return found;
    });
  }

 private:
  /// A small file is read once, whole.
  file_opener opener() const {
    std::int64_t const small = std::int64_t{io::is_local(file_->location) ? 32 : 256} << 10;
    auto open = [file = file_] {
      auto opened = file->table->storage().open(file->location, file->size);
      if (columnar::unwrap(opened->GetSize()) != file->size)
        fail<io_error>("it has changed since it was listed");
      return opened;
    };
    if (file_->size > small) return open;
    auto const bytes = columnar::unwrap(open()->ReadAt(0, file_->size));
    if (bytes->size() != file_->size) fail<io_error>("it is shorter than when it was listed");
    return [bytes] { return std::make_shared<arrow::io::BufferReader>(bytes); };
  }

  void add_row_groups(std::vector<file_slice>& found) const {
    auto const& stored = *file_->table->stored;
    columnar::parquet_settings settings{.remote = !io::is_local(file_->location)};
    std::optional<columnar::parquet_file> coarse;
    if (std::ranges::any_of(stored.fields(), [](auto const& field) { return holds_nanos(*field->type()); })) {
      coarse.emplace(opener(), file_->location, settings);
      settings.int96_unit = arrow::TimeUnit::NANO;
    }
    columnar::parquet_file const file(opener(), file_->location, settings);
    // A partition's value wins over a column of that name in the file.
    auto tests = *file_->filter;
    std::erase_if(tests, [&](auto const& test) { return stored.GetFieldIndex(test.column) < 0; });
    for (int const group : file.row_groups(tests))
      found.push_back({file_, parquet_slice{file, group, coarse}});
  }

  static bool holds_nanos(arrow::DataType const& type) {
    if (type.id() == arrow::Type::TIMESTAMP) {
      return static_cast<arrow::TimestampType const&>(type).unit() == arrow::TimeUnit::NANO;
    }
    return std::ranges::any_of(type.fields(), [](auto const& field) { return holds_nanos(*field->type()); });
  }

  void add_text_ranges(std::vector<file_slice>& found) const {
    auto const& table = *file_->table;
    check_columns(table, file_->format);
    text_slice const whole{opener(),
                           table.stored,
                           dialect_of(file_->format, table.settings),
                           codec_of_file(file_->location),
                           {},
                           file_->size,
                           !io::is_local(file_->location)};
    // Cutting reads the file a second time, which only a local one is worth.
    auto const size = whole.remote
                          ? unlimited
                          : size_option(table.settings, "source.split.target-size", std::int64_t{8} << 20);
    for (auto& piece : whole.cut(size)) found.push_back({file_, std::move(piece)});
  }

  std::shared_ptr<file_facts const> file_;
};

struct file_commit {
  file_part file;
  offset size = 0;

  commit_info info() const { return {.begin = origin, .end = size}; }
  std::array<file_part, 1> parts() const { return {file}; }
};

}  // namespace tailrace::paimon::detail
