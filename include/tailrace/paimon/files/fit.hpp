#pragma once

// Gives the columns of a Parquet or ORC file the types of the table, as Paimon reads them.

#include <arrow/array.h>
#include <arrow/type.h>

#include <memory>
#include <utility>

#include "tailrace/columnar/conform.hpp"

namespace tailrace::paimon::detail {

/// Changes no value. It drops nested fields that the table lacks, takes the table's word on whether a
/// timestamp has a zone, and sees a time of day in ORC's integers.
inline std::shared_ptr<arrow::ArrayData> reinterpret(std::shared_ptr<arrow::ArrayData> const& values,
                                                     arrow::DataType const& wanted) {
  auto const& type = *values->type;
  auto result = values->Copy();
  if (type.id() == arrow::Type::INT32 && wanted.id() == arrow::Type::TIME32) {
    result->type = arrow::time32(arrow::TimeUnit::MILLI);
  } else if (type.id() != wanted.id()) {
    return values;
  } else if (type.id() == arrow::Type::TIMESTAMP) {
    result->type = arrow::timestamp(static_cast<arrow::TimestampType const&>(type).unit(),
                                    static_cast<arrow::TimestampType const&>(wanted).timezone());
  } else if (type.id() == arrow::Type::LIST) {
    result->child_data = {reinterpret(values->child_data[0], *wanted.field(0)->type())};
    result->type = arrow::list(result->child_data[0]->type);
  } else if (type.id() == arrow::Type::MAP) {
    auto const entries = values->child_data[0]->Copy();
    for (int i = 0; i < 2; ++i) {
      entries->child_data[i] =
          reinterpret(entries->child_data[i], *wanted.field(0)->type()->field(i)->type());
    }
    result->type = arrow::map(entries->child_data[0]->type, entries->child_data[1]->type);
    entries->type = result->type->field(0)->type();
    result->child_data = {entries};
  } else if (type.id() == arrow::Type::STRUCT) {
    arrow::FieldVector fields;
    result->child_data.clear();
    for (auto const& field : wanted.fields()) {
      auto const index = columnar::find_column(type.fields(), field->name());
      if (!index) continue;
      result->child_data.push_back(reinterpret(values->child_data[*index], *field->type()));
      fields.push_back(arrow::field(field->name(), result->child_data.back()->type));
    }
    result->type = arrow::struct_(fields);
  }
  return result;
}

/// Throws data_error where a value would be lost.
inline std::shared_ptr<arrow::Array> fit(std::shared_ptr<arrow::Array> const& values,
                                         arrow::Field const& field) {
  bool const same = values->type()->Equals(*field.type());
  return columnar::conform(same ? values : arrow::MakeArray(reinterpret(values->data(), *field.type())),
                           field);
}

}  // namespace tailrace::paimon::detail
