# The extension module. In a build folder, python/ holds an importable package, made of the module
# and of links to the sources. pip installs the component `python`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

# From Python 3.12 on, the module uses the stable ABI, so that one wheel serves later versions too.
# nanobind asks for this target, which CMake 3.25 lacks. On Linux, both are only the headers.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule ALIAS Python::Module)
endif()

tidegate_sources(binding sources tests)
nanobind_add_module(tidegate_python STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
tidegate_configure(tidegate_python)
target_link_libraries(tidegate_python PRIVATE tidegate_transfer)
# Its sources are not ours to lint.
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
# The library's symbols stay private to the module.
target_link_options(tidegate_python PRIVATE LINKER:--exclude-libs,ALL)
set(package "${CMAKE_CURRENT_BINARY_DIR}/tidegate")
set_target_properties(tidegate_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}" DISABLE_PRECOMPILE_HEADERS ON)
install(TARGETS tidegate_python LIBRARY DESTINATION tidegate COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY "${package}")
# Python would prefer a module for its exact version, if an earlier build has left one.
if(TARGET nanobind-static-abi3)
  file(REMOVE "${package}/_native.${Python_SOABI}.so")
endif()
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/tidegate" tidegate/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tidegate/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

# The package runs a copy of the command that is its own, whatever the PATH has.
if(TARGET tidegate_command)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/tidegate" "${package}/tidegate" SYMBOLIC)
  install(TARGETS tidegate_command RUNTIME DESTINATION tidegate COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES _tidegate_command.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endif()

# Only a wheel goes to other distributions.
add_library(tidegate_older_libstdcxx STATIC EXCLUDE_FROM_ALL older_libstdcxx.cc)
tidegate_configure(tidegate_older_libstdcxx)
if(SKBUILD)
  foreach(target tidegate_python tidegate_command)
    if(TARGET ${target})
      target_link_libraries(${target} PRIVATE
        "$<LINK_LIBRARY:WHOLE_ARCHIVE,tidegate_older_libstdcxx>")
    endif()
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
