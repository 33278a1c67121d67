# Shared by the fuzzers and by the test that replays their saved inputs.
trimus_library(fuzz_targets SOURCES "${CMAKE_CURRENT_LIST_DIR}/"
  PRIVATE coordinator_a2a_client coordinator_client coordinator_http_server worker_programs OpenSSL::SSL
    PkgConfig::zstd)
