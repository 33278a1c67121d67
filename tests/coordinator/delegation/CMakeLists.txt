trimus_test(delegation-tests
  SOURCES peer_http_test.cpp to_trimus_test.cpp workspace_parts_test.cpp
  PRIVATE coordinator_a2a_client certs)
