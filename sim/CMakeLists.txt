find_package(Boost 1.81 REQUIRED)

tidegate_sources(. sources tests)
tidegate_sources(server server_sources server_tests)
list(FILTER sources EXCLUDE REGEX "/(server|scenario)/[^/]*$")
list(FILTER tests EXCLUDE REGEX "/(server|scenario)/[^/]*$")

add_library(tidegate_sim STATIC ${sources})
tidegate_configure(tidegate_sim)
target_link_libraries(tidegate_sim PUBLIC tidegate
  PRIVATE Libnghttp2::Libnghttp2 OpenSSL::Crypto Protozero::Protozero pugixml::pugixml
    nlohmann_json::nlohmann_json)
tidegate_test(sim_test SOURCES ${tests} LINK Libnghttp2::Libnghttp2 pugixml::pugixml)

# Apart, so that only those who need a socket wait for Beast to compile.
add_library(tidegate_sim_server STATIC ${server_sources})
tidegate_configure(tidegate_sim_server)
target_link_libraries(tidegate_sim_server PUBLIC tidegate_sim PRIVATE Boost::headers Threads::Threads)
# TSan does not model the fences in Asio, and g++ warns of that.
target_compile_options(tidegate_sim_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
tidegate_test(sim_server_test SOURCES ${server_tests} LINK tidegate_sim_server LABELS threaded)

# The files of scenarios/ are built in, as {name, text} pairs.
file(GLOB scenario_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/scenarios/*.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenario_files})
set(shipped "")
foreach(file IN LISTS scenario_files)
  cmake_path(GET file STEM name)
  file(READ "${file}" text)
  string(APPEND shipped "{\"${name}\", R\"scenario(${text})scenario\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped_scenarios.inc CONTENT "@shipped@" @ONLY)

tidegate_sources(scenario scenario_sources scenario_tests)
add_library(tidegate_scenario STATIC ${scenario_sources})
tidegate_configure(tidegate_scenario)
target_include_directories(tidegate_scenario PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(tidegate_scenario PUBLIC tidegate_sim)
tidegate_test(scenario_test SOURCES ${scenario_tests} LINK tidegate_scenario)
