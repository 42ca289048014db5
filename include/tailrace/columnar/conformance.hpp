#pragma once

// The conformance kit for a backend of Arrow batches.

#include <arrow/array.h>

#include <string>
#include <vector>

#include "tailrace/columnar/keys/encoded_keys.hpp"
#include "tailrace/columnar/result.hpp"
#include "tailrace/testing/conformance.hpp"

namespace tailrace::columnar {

struct batch_observer {
  std::vector<std::string> key;

  testing::observations operator()(result const& batches) const {
    testing::observations seen;
    for (batch const& rows : batches) {
      auto const kinds = std::static_pointer_cast<arrow::StringArray>(rows->GetColumnByName("_change_type"));
      auto const times =
          std::static_pointer_cast<arrow::TimestampArray>(rows->GetColumnByName("_commit_time"));
      arrow::ArrayVector const values(rows->columns().begin(), rows->columns().end() - (kinds ? 2 : 0));
      arrow::ArrayVector keys;
      for (auto const& name : key) keys.push_back(rows->GetColumnByName(name));
      encoded_keys const whole(values, rows->num_rows());
      encoded_keys const keyed(keys.empty() ? values : keys, rows->num_rows());
      for (std::int64_t i = 0; i < rows->num_rows(); ++i) {
        auto const row = static_cast<std::size_t>(i);
        seen.push_back({.key = keyed.hash(row), .row = whole.hash(row)});
        if (!kinds) continue;
        seen.back().time = from_epoch_millis(times->Value(i));
        for (auto const kind : {change_kind::update_before, change_kind::update_after, change_kind::remove}) {
          if (kinds->GetView(i) == format_as(kind)) seen.back().kind = kind;
        }
      }
    }
    return seen;
  }
};

/// One line for each breach of the laws; see testing::check_laws.
template <batch_source Source>
std::vector<std::string> check_laws(Source const& table, testing::probes extra = {}) {
  return testing::check_laws(table, std::move(extra), batch_observer{table.key()});
}

}  // namespace tailrace::columnar
