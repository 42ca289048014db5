tailrace_test(test_values SOURCES filters.cpp conform.cpp files.cpp short_cuts.cpp)
