tailrace_program(bench_iceberg_read EXCLUDE_FROM_ALL SOURCES main.cpp LINK tailrace::iceberg)
