# Finds libnghttp2, whose Debian package has no CMake configuration. Defines Libnghttp2::Libnghttp2.
find_path(Libnghttp2_INCLUDE_DIR nghttp2/nghttp2.h)
find_library(Libnghttp2_LIBRARY nghttp2)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libnghttp2
  REQUIRED_VARS Libnghttp2_LIBRARY Libnghttp2_INCLUDE_DIR)
if(Libnghttp2_FOUND AND NOT TARGET Libnghttp2::Libnghttp2)
  add_library(Libnghttp2::Libnghttp2 UNKNOWN IMPORTED)
  set_target_properties(Libnghttp2::Libnghttp2 PROPERTIES
    IMPORTED_LOCATION "${Libnghttp2_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${Libnghttp2_INCLUDE_DIR}")
endif()
