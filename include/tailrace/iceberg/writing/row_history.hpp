#pragma once

// The columns, beside the table's, in which rewritten rows take their past along.

#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>

#include <span>
#include <vector>

#include "tailrace/iceberg/arrow_schema.hpp"
#include "tailrace/iceberg/plan/age.hpp"
#include "tailrace/iceberg/writing/row_tools.hpp"

namespace tailrace::iceberg::detail::writing {

inline constexpr std::int64_t no_row_id = -1;

class row_history {
 public:
  /// None, as for new rows.
  row_history() = default;

  /// Format 3 always keeps ids and ages. Format 2 has the ages in the same column, where `needs_ages`;
  /// readers go by field id, and pass over it.
  row_history(table_metadata const& table, bool needs_ages) {
    if (table.format_version >= 3) fields_.push_back(row_id_field());
    if (table.format_version < (needs_ages ? 2 : 3)) return;
    field& age = fields_.emplace_back(last_updated_field());
    while (find_field(table.current_schema().fields, age.name) != nullptr) age.name += '_';
  }

  std::vector<field> const& fields() const { return fields_; }

  /// New rows keep the ids, if any, of the rows that they replace, and inherit the commit's sequence number.
  columnar::batch begin(columnar::batch rows, array_ptr const& row_ids) const {
    for (field const& each : fields_) {
      auto const values = each.id == reserved_id::row_id && row_ids
                              ? row_ids
                              : columnar::unwrap(arrow::MakeArrayOfNull(arrow::int64(), rows->num_rows()));
      rows = columnar::unwrap(rows->AddColumn(rows->num_columns(), to_arrow(each), values));
    }
    return rows;
  }

  columnar::batch begin(columnar::batch const& rows, std::span<std::int64_t const> row_ids) const {
    if (row_ids.empty()) return begin(rows, array_ptr{});
    arrow::Int64Builder ids;
    columnar::check(ids.Reserve(std::ssize(row_ids)));
    for (auto const id : row_ids) id == no_row_id ? ids.UnsafeAppendNull() : ids.UnsafeAppend(id);
    return begin(rows, columnar::unwrap(ids.Finish()));
  }

 private:
  std::vector<field> fields_;
};

}  // namespace tailrace::iceberg::detail::writing
