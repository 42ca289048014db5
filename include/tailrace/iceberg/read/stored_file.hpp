#pragma once

// The physical rows of a data or delete file, in the table's columns.

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "tailrace/columnar/parquet/remote_file.hpp"
#include "tailrace/iceberg/plan/age.hpp"
#include "tailrace/iceberg/read/projection.hpp"
#include "tailrace/iceberg/table_files.hpp"

namespace tailrace::iceberg {

/// A cheap handle that threads may share. Making one reads the file's footer.
class stored_file {
 public:
  /// The batches of one row group.
  class batches {
   public:
    /// The columns that were asked for; and, in `rows`, how many rows they have.
    std::optional<arrow::ArrayVector> next(std::int64_t& rows) {
      auto const stored = source_.next();
      if (!stored) return std::nullopt;
      rows = (*stored)->num_rows();
      arrow::ArrayVector columns;
      columns.reserve(recipes_.size());
      for (auto const& [recipe, id] : recipes_) {
        auto data =
            recipe.apply(recipe.source ? (*stored)->column_data(*recipe.source) : nullptr, rows, name_);
        columns.push_back(inherit_lineage(arrow::MakeArray(data), id));
      }
      position_ += rows;
      return columns;
    }

   private:
    friend stored_file;

    std::shared_ptr<arrow::Array> inherit_lineage(std::shared_ptr<arrow::Array> stored,
                                                  std::int32_t id) const {
      bool const row_id = id == reserved_id::row_id;
      auto const first_row_id = tracked_->file().first_row_id;
      bool const inherits =
          row_id ? first_row_id.has_value() : id == reserved_id::last_updated_sequence_number;
      if (!inherits || stored->null_count() == 0) return stored;
      auto const& numbers = static_cast<arrow::Int64Array const&>(*stored);
      std::vector<std::int64_t> filled(static_cast<std::size_t>(numbers.length()));
      for (std::int64_t i = 0; i < numbers.length(); ++i) {
        filled[static_cast<std::size_t>(i)] = numbers.IsValid(i) ? numbers.Value(i)
                                              : row_id           ? *first_row_id + position_ + i
                                                                 : tracked_->sequence_number();
      }
      return std::make_shared<arrow::Int64Array>(numbers.length(),
                                                 arrow::Buffer::FromVector(std::move(filled)));
    }

    columnar::parquet_file::batches source_;
    std::vector<std::pair<detail::column_recipe, std::int32_t>> recipes_;
    file_ptr tracked_;
    std::string name_;
    std::int64_t position_ = 0;
  };

  stored_file(table_files files, file_ptr tracked)
      : files_(std::move(files)),
        tracked_(std::move(tracked)),
        parquet_(open(files_, tracked_->file())),
        fields_(std::make_shared<std::vector<detail::stored_field> const>(
            detail::identify(parquet_.fields(), files_.metadata()))) {}

  table_files const& files() const { return files_; }
  /// For its name, row groups and row counts.
  columnar::parquet_file const& parquet() const { return parquet_; }

  /// What is known of a top-level column in a row group.
  columnar::column_facts facts(int group, arrow::Field const& column) const {
    if (arrow::is_nested(column.type()->id())) return {};
    auto const recipe = match(column);
    return recipe.source ? parquet_.facts(group, *recipe.source, column.type())
                         : columnar::facts_of(recipe.constant);
  }

  /// `columns` are made by `to_arrow` from top-level fields of any of the table's schemas, and may repeat.
  batches read(int group, arrow::FieldVector const& columns) const {
    batches made;
    std::vector<int> sources;
    for (auto const& column : columns) {
      auto recipe = match(*column);
      if (recipe.source) {
        auto const place = std::ranges::find(sources, *recipe.source) - sources.begin();
        if (place == std::ssize(sources)) sources.push_back(*recipe.source);
        recipe.source = static_cast<int>(place);
      }
      made.recipes_.emplace_back(std::move(recipe), field_id(*column).value_or(0));
    }
    made.source_ = parquet_.read(group, sources);
    made.tracked_ = tracked_;
    made.name_ = parquet_.name();
    made.position_ = parquet_.first_row(group);
    return made;
  }

  /// Calls `use(columns)` for every batch of the file.
  template <class Use>
  void for_each_batch(arrow::FieldVector const& columns, Use use) const {
    for (int group = 0; group < parquet_.row_group_count(); ++group) {
      std::int64_t rows = 0;
      for (auto source = read(group, columns); auto found = source.next(rows);) use(std::move(*found));
    }
  }

 private:
  static columnar::parquet_file open(table_files const& files, data_file const& file) {
    std::string name = files.resolve(file.path);
    if (file.format != "PARQUET")
      fail<unsupported_error>("{} is {}; only Parquet data and delete files can be read", name, file.format);
    if (file.key_metadata && !file.key_metadata->empty())
      fail<unsupported_error>("{} is encrypted, and cannot be read", name);
    if (io::is_local(name))
      return {[storage = files.storage(), path = file.path] { return storage.open(path); }, std::move(name)};
    return columnar::open_remote_parquet(files.storage(), file.path, file.file_size);
  }

  detail::column_recipe match(arrow::Field const& column) const {
    detail::projector const projector{&files_.metadata(), &tracked_->file(), parquet_.name()};
    if (field_id(column)) return projector.match(column, *fields_);
    field const* const named = find_field(files_.metadata().current_schema().fields, column.name());
    if (!named) fail<usage_error>("the table has no column '{}'", column.name());
    return projector.match(*to_arrow(*named), *fields_);
  }

  table_files files_;
  file_ptr tracked_;
  columnar::parquet_file parquet_;
  std::shared_ptr<std::vector<detail::stored_field> const> fields_;
};

}  // namespace tailrace::iceberg
