tailrace_program(bench_stream EXCLUDE_FROM_ALL SOURCES main.cpp LINK tailrace::iceberg)
