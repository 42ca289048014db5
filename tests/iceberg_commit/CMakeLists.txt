tailrace_test(test_iceberg_commit SOURCES catalogs.cpp commits.cpp expiry.cpp LINK tailrace::iceberg)
tailrace_test(test_iceberg_faults SOURCES faults.cpp LINK tailrace::iceberg)
