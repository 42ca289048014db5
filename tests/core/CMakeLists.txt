tailrace_test(test_core CORE SOURCES manual.cpp ../time/window.cpp ../views/views.cpp ../views/merges.cpp ../scan/scan.cpp
              ../scan/readings.cpp ../stream/stream.cpp ../stream/checkpoint.cpp ../stream/sync.cpp
              ../testing/conformance.cpp)
target_include_directories(test_core PRIVATE ${PROJECT_SOURCE_DIR}/examples)
