tailrace_test(test_paimon SOURCES formats.cpp folders.cpp managed.cpp faults.cpp catalog.cpp manual.cpp LINK tailrace::paimon)
# The files include the same heavy headers, so they are compiled as one.
set_target_properties(test_paimon PROPERTIES UNITY_BUILD ON)
