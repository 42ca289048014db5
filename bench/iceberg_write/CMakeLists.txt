tailrace_program(bench_iceberg_write EXCLUDE_FROM_ALL SOURCES main.cpp LINK tailrace::iceberg)
