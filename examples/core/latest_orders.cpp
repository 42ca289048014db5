#include <fmt/format.h>

#include <string>
#include <vector>

#include "tailrace/views/latest_by.hpp"
#include "tailrace/views/within.hpp"

struct order {
  int id;
  std::string status;
};

int main() {
  using enum tailrace::change_kind;
  auto const at = [](char const* time) { return tailrace::time_bound(time).resolve(); };
  std::vector<tailrace::change<order>> const log{
      {insert, {1, "placed"}, at("2027-01-01T08:59Z")}, {insert, {2, "placed"}, at("2027-01-01T09:05Z")},
      {insert, {3, "placed"}, at("2027-01-01T09:10Z")}, {update_after, {2, "paid"}, at("2027-01-01T09:20Z")},
      {remove, {3, "placed"}, at("2027-01-01T09:30Z")}, {update_after, {2, "sent"}, at("2027-01-01T10:00Z")},
  };

  constexpr tailrace::window hour("2027-01-01T09:00Z", "2027-01-01T10:00Z");
  for (order const& o : log | tailrace::views::within(hour) | tailrace::views::latest_by(&order::id)) {
    fmt::print("{} {}\n", o.id, o.status);  // 2 paid
  }
}
