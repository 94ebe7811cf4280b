find_package(CLI11 REQUIRED)

tidegate_sources(. sources tests)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(tidegate_cli STATIC ${sources})
tidegate_configure(tidegate_cli)
target_link_libraries(tidegate_cli
  PUBLIC tidegate_transfer tidegate_gateway
  PRIVATE tidegate_scenario tidegate_sim_server CLI11::CLI11 nlohmann_json::nlohmann_json)
tidegate_test(cli_test SOURCES ${tests} LINK tidegate_cli)

add_executable(tidegate_command main.cc)
tidegate_configure(tidegate_command)
target_link_libraries(tidegate_command PRIVATE tidegate_cli)
set_target_properties(tidegate_command PROPERTIES
  OUTPUT_NAME tidegate RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
# A sanitizer brings its own allocator.
find_library(TIDEGATE_MIMALLOC mimalloc)
if(TIDEGATE_MIMALLOC AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_libraries(tidegate_command PRIVATE "${TIDEGATE_MIMALLOC}")
  set_property(SOURCE main.cc APPEND PROPERTY COMPILE_DEFINITIONS TIDEGATE_MIMALLOC)
endif()

include(GNUInstallDirs)
install(TARGETS tidegate_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(FILES completions/tidegate.bash RENAME tidegate
  DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions")
install(FILES completions/tidegate.fish
  DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/fish/vendor_completions.d")
# Debian's zsh looks in vendor-completions under /usr, and every zsh in site-functions elsewhere.
foreach(folder site-functions vendor-completions)
  install(FILES completions/tidegate.zsh RENAME _tidegate
    DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/zsh/${folder}")
endforeach()
