#pragma once

// Which columns the expressions of a clause mean. They are evaluated on rows that have the target's columns
// under their own names, and the source's as `source.<name>`.

#include <algorithm>
#include <string>
#include <vector>

#include "tailrace/columnar/expression.hpp"
#include "tailrace/iceberg/writing/row_tools.hpp"
#include "tailrace/write/merge_rules.hpp"

namespace tailrace::iceberg::detail::writing {

/// The columns of each side that some expressions read.
struct column_needs {
  columnar::schema_ptr target;
  columnar::schema_ptr source;
};

class column_scope {
 public:
  /// An update or a delete has a source of no columns.
  column_scope(columnar::schema_ptr target, columnar::schema_ptr source, std::vector<std::string> key)
      : target_(std::move(target)), source_(std::move(source)), key_(std::move(key)) {
    auto fields = target_->fields();
    for (auto const& each : source_->fields()) fields.push_back(each->WithName(source_name(each->name())));
    joined_ = arrow::schema(std::move(fields));
  }

  static std::string source_name(std::string const& name) { return "source." + name; }

  columnar::schema_ptr const& target() const { return target_; }
  columnar::schema_ptr const& source() const { return source_; }
  columnar::schema_ptr const& joined() const { return joined_; }

  /// The same expression over `joined()`. Throws usage_error for a column that is missing or ambiguous, or
  /// on a side that rows of this case do not have.
  columnar::expression resolve(columnar::expression const& value, merge_case when) const {
    if (auto const* reference = value.field_ref())
      return arrow::compute::field_ref(resolve(*reference, when));
    auto const* call = value.call();
    if (call == nullptr) return value;
    std::vector<columnar::expression> arguments;
    for (auto const& each : call->arguments) arguments.push_back(resolve(each, when));
    return arrow::compute::call(call->function_name, std::move(arguments), call->options);
  }

  column_needs needs(std::vector<columnar::expression> const& resolved) const {
    std::vector<bool> used(joined_->num_fields());
    for (auto const& each : resolved) {
      for (auto const& name : columnar::columns_of(each, *joined_)) used[joined_->GetFieldIndex(name)] = true;
    }
    auto const side = [&](arrow::Schema const& of, int first) {
      arrow::FieldVector fields;
      for (int i = 0; i < of.num_fields(); ++i) {
        if (used[first + i]) fields.push_back(of.field(i));
      }
      return arrow::schema(std::move(fields));
    };
    return {side(*target_, 0), side(*source_, target_->num_fields())};
  }

  /// Rows for the resolved expressions. Either side may be null.
  static columnar::batch join(columnar::batch const& target, columnar::batch const& source) {
    if (!source) return target;
    auto fields = target ? target->schema()->fields() : arrow::FieldVector{};
    auto columns = target ? target->columns() : arrow::ArrayVector{};
    for (int i = 0; i < source->num_columns(); ++i) {
      fields.push_back(source->schema()->field(i)->WithName(source_name(source->column_name(i))));
      columns.push_back(source->column(i));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), source->num_rows(), std::move(columns));
  }

 private:
  static std::vector<std::string> names_in(arrow::FieldRef const& reference) {
    std::vector<std::string> names;
    for (auto const& step : reference.IsNested() ? *reference.nested_refs() : std::vector{reference}) {
      if (!step.IsName())
        fail<usage_error>("name the column {} rather than its position", reference.ToDotPath());
      names.push_back(*step.name());
    }
    return names;
  }

  /// Takes `source` or `target` off the front of a path, unless that is the name of a column with fields.
  std::string take_side(std::vector<std::string>& names) const {
    auto const column = target_->GetFieldByName(names[0]);
    for (std::string const side : {"source", "target"}) {
      if (names[0].starts_with(side + '.') && !column) {
        names[0].erase(0, side.size() + 1);
        return side;
      }
      if (names[0] == side && names.size() > 1 &&
          !(column && column->type()->num_fields() > 0 && key_.empty())) {
        names.erase(names.begin());
        return side;
      }
    }
    return {};
  }

  arrow::FieldRef resolve(arrow::FieldRef const& reference, merge_case when) const {
    auto names = names_in(reference);
    auto const side = take_side(names);
    bool from_source = side.empty() ? when == merge_case::not_matched : side == "source";
    if (side.empty() && when == merge_case::matched && columnar::find_column(source_->fields(), names[0])) {
      auto const also = columnar::find_column(target_->fields(), names[0]);
      if (also && std::ranges::find(key_, target_->field(*also)->name()) == key_.end()) {
        fail<usage_error>("both sides have a column '{0}'; write source.{0} or target.{0}", names[0]);
      }
      from_source = !also;
    }
    if (when == (from_source ? merge_case::not_matched_by_source : merge_case::not_matched)) {
      fail<usage_error>("{0}.{1} cannot be used where there is no {0} row", side, names[0]);
    }
    auto const& schema = from_source ? *source_ : *target_;
    auto const& name = schema.field(columnar::column_index(schema, names[0]))->name();
    names[0] = from_source ? source_name(name) : name;
    return arrow::FieldRef(std::vector<arrow::FieldRef>(names.begin(), names.end()));
  }

  columnar::schema_ptr target_;
  columnar::schema_ptr source_;
  columnar::schema_ptr joined_;
  std::vector<std::string> key_;
};

}  // namespace tailrace::iceberg::detail::writing
