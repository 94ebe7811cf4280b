# The extension module. In a build folder, python/ holds an importable package, made of the module
# and of links to the sources. pip installs the component `python`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

tidegate_sources(binding sources tests)
nanobind_add_module(tidegate_python NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
tidegate_configure(tidegate_python)
target_link_libraries(tidegate_python PRIVATE tidegate_transfer)
# Its sources are not ours to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# The library's symbols stay private to the module.
target_link_options(tidegate_python PRIVATE LINKER:--exclude-libs,ALL)
set(package "${CMAKE_CURRENT_BINARY_DIR}/tidegate")
set_target_properties(tidegate_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}" DISABLE_PRECOMPILE_HEADERS ON)
install(TARGETS tidegate_python LIBRARY DESTINATION tidegate COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/tidegate" tidegate/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tidegate/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

# The package runs a copy of the command that is its own, whatever the PATH has.
if(TARGET tidegate_command)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/tidegate" "${package}/tidegate" SYMBOLIC)
  foreach(folder IN LISTS SKBUILD_SCRIPTS_DIR ITEMS tidegate)
    install(TARGETS tidegate_command RUNTIME DESTINATION "${folder}"
      COMPONENT python EXCLUDE_FROM_ALL)
  endforeach()
endif()

if(TIDEGATE_BUILD_TESTS)
  # Each pytest file is one ctest entry.
  file(GLOB files CONFIGURE_DEPENDS tests/test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    string(REGEX REPLACE "^test_" "python_" name ${name})
    add_test(NAME ${name}
      COMMAND "${Python_EXECUTABLE}" -m pytest "${file}" "--build-dir=${PROJECT_BINARY_DIR}")
    set_tests_properties(${name} PROPERTIES
      LABELS python TIMEOUT 900 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
      ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/.cache/bin")
  endforeach()
endif()
