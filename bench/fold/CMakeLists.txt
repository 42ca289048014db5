tailrace_program(bench_fold EXCLUDE_FROM_ALL SOURCES fold.cpp)
