#include <fmt/format.h>

#include <tailrace/tailrace.hpp>

struct order {
  int id;
  int quantity;

  friend bool operator==(order const&, order const&) = default;
};

int main() {
  tailrace::memory::table<order> orders;
  orders.append({{1, 10}, {2, 20}});
  orders.append({{1, 11}});
  for (order const& next : tailrace::scan(orders).since("-1h").key(&order::id).rows()) {
    fmt::print("{}={}\n", next.id, next.quantity);
  }
}
