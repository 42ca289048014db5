#pragma once

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <doctest/doctest.h>

#include <string_view>

#include "support/messages.hpp"
#include "tailrace/columnar/part.hpp"
#include "tailrace/columnar/status.hpp"

namespace samples {

inline std::shared_ptr<arrow::Array> array(std::shared_ptr<arrow::DataType> const& type,
                                           std::string_view json) {
  return tailrace::columnar::unwrap(arrow::json::ArrayFromJSONString(type, json));
}

/// `json` is a list of rows.
inline tailrace::columnar::batch rows(arrow::FieldVector const& fields, std::string_view json) {
  return tailrace::columnar::unwrap(arrow::RecordBatch::FromStructArray(array(arrow::struct_(fields), json)));
}

}  // namespace samples
