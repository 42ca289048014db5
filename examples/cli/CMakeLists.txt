find_package(CLI11 CONFIG REQUIRED)
tailrace_program(tailrace_command SOURCES main.cpp arguments.cpp grammar.cpp console.cpp reads.cpp writes.cpp
                 LINK tailrace_any_table CLI11::CLI11)
set_target_properties(tailrace_command PROPERTIES OUTPUT_NAME tailrace)
set_source_files_properties(grammar.cpp PROPERTIES COMPILE_DEFINITIONS TAILRACE_VERSION="${PROJECT_VERSION}")
