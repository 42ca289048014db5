tailrace_program(bench_paimon EXCLUDE_FROM_ALL SOURCES partitions.cpp LINK tailrace::paimon)
