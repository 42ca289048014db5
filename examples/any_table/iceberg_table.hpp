#pragma once

#include "any_table/generic_log.hpp"
#include "tailrace/iceberg/table.hpp"

namespace tailrace::any::detail {

// Reads are compiled in iceberg.cpp, and writes in iceberg_writes.cpp.
extern template class generic_table<iceberg::table>;
extern template class generic_log<iceberg::table>;

class iceberg_table final : public generic_log<iceberg::table> {
 public:
  using generic_log::generic_log;

  std::string_view backend() const override { return "iceberg"; }
  columnar::batch history() const override;

  write_outcome insert(rows_in rows, insert_mode mode, write_request const& how,
                       std::string_view partition) const override;
  write_outcome update(assignments values, std::vector<std::string> const& texts, condition const& where,
                       write_request const& how) const override;
  write_outcome remove(condition const& where, write_request const& how) const override;
  write_outcome merge(rows_in rows, std::vector<std::string> const& on,
                      std::vector<merge_clause> const& clauses, write_request const& how) const override;
  void add_columns(arrow::FieldVector const& fields) const override;
  upkeep_outcome compact(compact_request const& request, write_request const& how) const override;
  upkeep_outcome expire(expire_request const& request) const override;

 private:
  std::string_view limitation() const override { return "Iceberg keeps track of its partitions by itself"; }
};

iceberg::table load_iceberg(address const& place);
iceberg::table make_iceberg(address const& place, create_request const& request);

}  // namespace tailrace::any::detail
