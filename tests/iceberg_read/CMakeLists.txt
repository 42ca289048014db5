tailrace_test(test_iceberg_read SOURCES parquet.cpp parsers.cpp tables.cpp LINK tailrace::iceberg)
