#pragma once

#include <string>

#include "tailrace/columnar/names.hpp"
#include "tailrace/iceberg/arrow_schema.hpp"

namespace tailrace::iceberg::detail::writing {

/// Only top-level write defaults are filled in. Throws unsupported_error if values of the type `given` lack a
/// member of a struct that has one, since that would be stored as null.
inline void require_defaulted_members(arrow::DataType const& given, arrow::DataType const& stored,
                                      std::string const& path) {
  if (given.num_fields() == 0) return;
  for (int i = 0; i < stored.num_fields(); ++i) {
    auto const& member = *stored.field(i);
    auto const name = path.empty() ? member.name() : path + '.' + member.name();
    auto const found =
        stored.id() == arrow::Type::STRUCT ? columnar::find_column(given.fields(), member.name()) : i;
    if (found && *found < given.num_fields()) {
      require_defaulted_members(*given.field(*found)->type(), *member.type(), name);
    } else if (!path.empty() && !field_metadata(member, "iceberg.write-default").empty()) {
      fail<unsupported_error>(
          "the rows lack '{}', whose default lies inside a struct and is not filled in; give its value",
          name);
    }
  }
}

}  // namespace tailrace::iceberg::detail::writing
