#pragma once

#include <vector>

#include "tailrace/columnar/keys/key_index.hpp"
#include "tailrace/iceberg/metadata.hpp"
#include "tailrace/iceberg/transform.hpp"
#include "tailrace/iceberg/value.hpp"
#include "tailrace/iceberg/writing/row_tools.hpp"

namespace tailrace::iceberg::detail::writing {

struct partition_rows {
  std::vector<value> partition;
  row_list rows;
};

/// Sorts rows into the partitions of a table's default spec.
class partitioner {
 public:
  /// Throws unsupported_error for a transform that cannot be written.
  explicit partitioner(table_metadata const& metadata) {
    for (auto const& each : metadata.default_spec().fields) {
      rule next{transform(each.transform), {}};
      if (next.how.kind() != transform_kind::always_null) {
        auto const path = path_to(metadata.current_schema().fields, each.source_id);
        if (path.empty() || !next.how.accepts(*to_arrow(path.back()->type))) {
          fail<unsupported_error>("the partition field '{}' uses the transform {}, which cannot be written",
                                  each.name, each.transform);
        }
        for (field const* step : path) next.path.push_back(step->name);
      }
      rules_.push_back(std::move(next));
    }
  }

  /// In order of first appearance. The rows of each partition keep their order.
  std::vector<partition_rows> split(arrow::RecordBatch const& rows) const {
    arrow::ArrayVector columns;
    for (rule const& each : rules_) columns.push_back(each.apply(rows));
    auto const groups = columnar::key_index().insert(columnar::encoded_keys(columns, rows.num_rows()));
    std::vector<partition_rows> found;
    for (std::uint32_t row = 0; row < groups.size(); ++row) {
      if (groups[row] == found.size()) {
        auto& partition = found.emplace_back().partition;
        for (auto const& column : columns)
          partition.push_back(from_scalar(*columnar::unwrap(column->GetScalar(row))));
      }
      found[groups[row]].rows.push_back(row);
    }
    return found;
  }

 private:
  struct rule {
    transform how;
    /// The names that lead to the source column; none for `void`, whose column may be gone.
    std::vector<std::string> path;

    array_ptr apply(arrow::RecordBatch const& rows) const {
      if (path.empty()) return columnar::unwrap(arrow::MakeArrayOfNull(arrow::int32(), rows.num_rows()));
      auto values = rows.GetColumnByName(path[0]);
      for (auto const& name : std::span(path).subspan(1)) {
        auto const& parent = static_cast<arrow::StructArray const&>(*values);
        values = columnar::unwrap(parent.GetFlattenedField(parent.struct_type()->GetFieldIndex(name)));
      }
      return how.apply(values);
    }
  };

  std::vector<rule> rules_;
};

}  // namespace tailrace::iceberg::detail::writing
