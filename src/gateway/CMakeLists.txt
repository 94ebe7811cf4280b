# The S3 endpoint of `tidegate run` and `tidegate serve`, on the public API. Not part of the
# installed library.
find_package(Boost 1.81 REQUIRED)

tidegate_sources(. sources tests)
add_library(tidegate_gateway STATIC ${sources})
tidegate_configure(tidegate_gateway)
target_link_libraries(tidegate_gateway PUBLIC tidegate
  PRIVATE Boost::headers Libuv::Libuv OpenSSL::SSL OpenSSL::Crypto Threads::Threads)
tidegate_test(gateway_test SOURCES ${tests} LINK tidegate_gateway)
