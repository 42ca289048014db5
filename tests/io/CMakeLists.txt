tailrace_test(test_io SOURCES storage.cpp)
tailrace_test(test_io_s3 INTEROP SOURCES s3.cpp)
