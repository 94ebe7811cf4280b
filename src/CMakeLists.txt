add_library(tidegate)
add_library(tidegate::tidegate ALIAS tidegate)
set_target_properties(tidegate PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(tidegate PUBLIC cxx_std_20)
target_include_directories(tidegate PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tidegate PRIVATE
  CURL::libcurl Libnghttp2::Libnghttp2 Libuv::Libuv OpenSSL::SSL OpenSSL::Crypto fmt::fmt
  pugixml::pugixml Threads::Threads)

# A folder includes only the folders before it in this list.
tidegate_module(base LINK OpenSSL::Crypto pugixml::pugixml nlohmann_json::nlohmann_json)
tidegate_module(config LINK OpenSSL::Crypto)
tidegate_module(async)
tidegate_module(http LINK Libnghttp2::Libnghttp2 TEST_LINK Libnghttp2::Libnghttp2)
tidegate_module(pace)
tidegate_module(retry)
tidegate_module(auth TEST_LABELS threaded)
tidegate_module(providers LINK OpenSSL::Crypto Protozero::Protozero TEST_LABELS threaded)
tidegate_module(store)
tidegate_module(commit TEST_LABELS threaded)
tidegate_module(host LINK CURL::libcurl Libuv::Libuv OpenSSL::SSL TEST_LABELS threaded)
tidegate_module(api TEST_LINK tidegate_sim_server TEST_LABELS threaded)
