tailrace_test(test_write CORE SOURCES rules.cpp)
