# The verbs of the command and of fsspec, on the public API. Not part of the installed library.
tidegate_sources(. sources tests)
add_library(tidegate_transfer STATIC ${sources})
tidegate_configure(tidegate_transfer)
target_link_libraries(tidegate_transfer PUBLIC tidegate PRIVATE Threads::Threads)
tidegate_test(transfer_test SOURCES ${tests} LINK tidegate_transfer tidegate_sim_server
  LABELS threaded)
