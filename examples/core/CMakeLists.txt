add_executable(latest_orders latest_orders.cpp)
target_link_libraries(latest_orders PRIVATE tailrace::core)
add_test(NAME latest_orders COMMAND latest_orders)
set_tests_properties(latest_orders PROPERTIES PASS_REGULAR_EXPRESSION "^2 paid\n$")
