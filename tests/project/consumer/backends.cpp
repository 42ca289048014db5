#include <fmt/format.h>

#include <tailrace/iceberg/catalog.hpp>

// Opening a table that is not there passes through SQLite and Arrow, so both must link and load.
int main() {
  try {
    tailrace::iceberg::catalog("sqlite:///catalog.db").load("shop.orders");
  } catch (tailrace::not_found_error const&) {
    fmt::print("not found\n");
  }
}
