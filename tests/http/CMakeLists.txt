tailrace_test(test_http CORE SOURCES client.cpp LINK tailrace::http)
