# Each NAME.cpp is a libFuzzer target. Normally it is built as a test that replays inputs/NAME/; with
# TAILRACE_SANITIZE=fuzzer-no-link,address,undefined, as the fuzzer itself.

add_library(fuzz_replay OBJECT EXCLUDE_FROM_ALL ../support/fuzz_replay.cpp)
tailrace_use_flavour(fuzz_replay core)
set(backends tailrace::iceberg tailrace::fluss tailrace::paimon)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(TAILRACE_SANITIZE MATCHES fuzzer)
    tailrace_program(fuzz_${name} SOURCES ${source} LINK ${backends})
    target_include_directories(fuzz_${name} PRIVATE ..)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    tailrace_test(fuzz_${name} SOURCES ${source} LINK fuzz_replay ${backends})
    set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT TAILRACE_FUZZ_INPUTS=${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
  endif()
endforeach()
