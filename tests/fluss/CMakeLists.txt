tailrace_test(test_fluss SOURCES formats.cpp windows.cpp faults.cpp LINK tailrace::fluss)
tailrace_test(test_fluss_live INTEROP SOURCES ../interop/fluss/live.cpp LINK tailrace::fluss)
