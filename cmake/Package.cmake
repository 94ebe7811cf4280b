# Installs the library with its CMake package, and describes the .deb.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tidegate")
get_target_property(TIDEGATE_LIBRARY_TYPE tidegate TYPE)

install(TARGETS tidegate EXPORT tidegate INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/tidegate" TYPE INCLUDE)
install(EXPORT tidegate NAMESPACE tidegate:: FILE tidegateTargets.cmake DESTINATION "${package_dir}")
configure_package_config_file(cmake/tidegateConfig.cmake.in tidegateConfig.cmake
  INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(tidegateConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/tidegateConfig.cmake" "${PROJECT_BINARY_DIR}/tidegateConfigVersion.cmake"
  cmake/FindLibnghttp2.cmake cmake/FindLibuv.cmake
  DESTINATION "${package_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/tidegate" RENAME copyright)

if(TARGET tidegate_command AND TIDEGATE_LIBRARY_TYPE STREQUAL "SHARED_LIBRARY")
  file(RELATIVE_PATH to_library "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(tidegate_command PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT
    "Tidegate maintainers <maintainers@users.noreply.tidegate.example>")
  set(CPACK_PACKAGE_DESCRIPTION
    "The tidegate command, and the C++ library with its headers and CMake package.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION utils)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # dpkg-shlibdeps sees functions, and not the options that this version of libcurl added.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libcurl4 (>= 7.87)")
  # Only a program that links the library needs these.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libcurl4-openssl-dev, libfmt-dev, libnghttp2-dev, libpugixml-dev, libssl-dev, libuv1-dev")
  include(CPack)
endif()
