tailrace_test(test_fold SOURCES readings.cpp batches.cpp keys.cpp threads.cpp)
