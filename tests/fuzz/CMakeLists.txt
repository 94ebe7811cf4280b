add_library(tidegate_fuzz_targets STATIC
  gateway_targets.cc grpc_targets.cc reply_targets.cc targets.cc text_targets.cc)
tidegate_configure(tidegate_fuzz_targets)
target_link_libraries(tidegate_fuzz_targets PUBLIC tidegate_test_profiles tidegate_scenario tidegate_gateway)
target_link_libraries(tidegate_fuzz_targets PRIVATE Libuv::Libuv OpenSSL::SSL)

tidegate_test(fuzz_test SOURCES fuzz_test.cc LINK tidegate_fuzz_targets)

if(TIDEGATE_LIBFUZZER)
  add_executable(fuzzer libfuzzer_driver.cc)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # This puts the driver into the compile commands, for clang-tidy.
  add_library(fuzzer OBJECT EXCLUDE_FROM_ALL libfuzzer_driver.cc)
endif()
tidegate_configure(fuzzer)
target_link_libraries(fuzzer PRIVATE tidegate_fuzz_targets)
