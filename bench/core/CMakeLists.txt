tailrace_program(bench_core EXCLUDE_FROM_ALL SOURCES views.cpp)
