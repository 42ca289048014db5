tailrace_test(test_partition CORE SOURCES partition.cpp)
