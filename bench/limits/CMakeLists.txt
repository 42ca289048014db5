tailrace_program(bench_limits EXCLUDE_FROM_ALL SOURCES refuse.cpp LINK tailrace::iceberg tailrace::fluss)
target_include_directories(bench_limits PRIVATE ${PROJECT_SOURCE_DIR}/tests)
