tailrace_program(bench_iceberg_commit EXCLUDE_FROM_ALL SOURCES append.cpp LINK tailrace::iceberg)
