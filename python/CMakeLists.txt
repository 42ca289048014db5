find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tailrace)
nanobind_add_module(tailrace_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE native/module.cpp)
target_compile_options(nanobind-static PRIVATE -O2 -w)
set_target_properties(tailrace_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                      # From site-packages/tailrace to the environment's lib.
                      INSTALL_RPATH "$ORIGIN/../../..")
target_compile_definitions(tailrace_python PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tailrace_python PRIVATE tailrace_any_table tailrace_flags_optimized)

if(SKBUILD)
  install(TARGETS tailrace_python DESTINATION tailrace COMPONENT python)
else()
  # Links, so that an edit of the package needs no build.
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tailrace tailrace/*.py tailrace/spark)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tailrace/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
endif()
