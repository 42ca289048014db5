cmake_minimum_required(VERSION 3.25)
project(tailrace VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Reads what changed in a lakehouse or streaming table, and writes the result back")

set(all_components core columnar http iceberg fluss paimon)
if(PROJECT_IS_TOP_LEVEL)
  set(default_components ${all_components})
else()
  set(default_components core)
endif()
set(TAILRACE_COMPONENTS "${default_components}" CACHE STRING "Components to provide, of: ${all_components}")
include(CMakeDependentOption)
cmake_dependent_option(TAILRACE_DEVELOP "Build the command, the Python module, the tests and the benchmarks" ON
                       "PROJECT_IS_TOP_LEVEL;NOT SKBUILD" OFF)
option(TAILRACE_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/components.cmake)
tailrace_define_components("${PROJECT_SOURCE_DIR}/include" ${TAILRACE_COMPONENTS})

if(TAILRACE_INSTALL)
  include(cmake/install.cmake)
endif()

if(SKBUILD)
  include(cmake/develop.cmake)
  add_subdirectory(examples/any_table)
  add_subdirectory(python)
elseif(TAILRACE_DEVELOP)
  include(cmake/develop.cmake)
  tailrace_add_subfolders(examples python tests bench)
  include(cmake/lint.cmake)
endif()
