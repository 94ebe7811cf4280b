# Each pytest file is one ctest entry. scripts/setup puts pytest and MinIO into .cache/bin.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  string(REGEX REPLACE "^test_" "e2e_" name ${name})
  add_test(NAME ${name} COMMAND env pytest "${file}" "--build-dir=${PROJECT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES
    LABELS e2e TIMEOUT 900 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/.cache/bin")
endforeach()

# test_signatures.py reaches the signer through this.
add_executable(sign_driver sign_driver.cc)
tidegate_configure(sign_driver)
target_link_libraries(sign_driver PRIVATE tidegate)

# test_metrics.py gets Prometheus text from this.
add_executable(metrics_driver metrics_driver.cc)
tidegate_configure(metrics_driver)
target_link_libraries(metrics_driver PRIVATE tidegate)

# For test_rest_catalog.py. test_packaging.py builds this example as a project of its own.
add_executable(rest_catalog "${PROJECT_SOURCE_DIR}/examples/rest_catalog/rest_catalog.cc")
tidegate_configure(rest_catalog)
target_link_libraries(rest_catalog PRIVATE tidegate CURL::libcurl)

# This example is a project of its own. This puts it into the compile commands, for clang-tidy.
add_library(copy_file_example OBJECT EXCLUDE_FROM_ALL
  "${PROJECT_SOURCE_DIR}/examples/copy_file/copy_file.cc")
tidegate_configure(copy_file_example)
