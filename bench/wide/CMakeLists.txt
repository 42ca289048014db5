tailrace_program(bench_wide EXCLUDE_FROM_ALL SOURCES main.cpp LINK tailrace::iceberg)
