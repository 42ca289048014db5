tailrace_program(bench_fluss EXCLUDE_FROM_ALL SOURCES read.cpp LINK tailrace::fluss)
