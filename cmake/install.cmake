# Installs the headers and a CMake package, with one export file for each component.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/tailrace)

install(DIRECTORY include/tailrace TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
get_property(defined GLOBAL PROPERTY TAILRACE_DEFINED)
foreach(component IN LISTS defined)
  install(TARGETS tailrace_${component} EXPORT tailrace-${component})
  install(EXPORT tailrace-${component} NAMESPACE tailrace:: DESTINATION ${package_dir})
endforeach()
write_basic_package_version_file(tailrace-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/tailrace-config.cmake cmake/components.cmake ${PROJECT_BINARY_DIR}/tailrace-config-version.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME tailrace-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
