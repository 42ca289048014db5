#pragma once

#include "arguments.hpp"

namespace tailrace::cli {

void read(arguments const& given);
void explain(arguments const& given);
void history(arguments const& given);
void stream(arguments const& given);
void sync(arguments const& given);
void create(arguments const& given);
void insert(arguments const& given);
void overwrite(arguments const& given);
void update(arguments const& given);
void remove(arguments const& given);
void merge(arguments const& given);
void compact(arguments const& given);
void expire(arguments const& given);
void list_partitions(arguments const& given);
void add_partitions(arguments const& given);
void drop_partitions(arguments const& given);
void repair_partitions(arguments const& given);

}  // namespace tailrace::cli
