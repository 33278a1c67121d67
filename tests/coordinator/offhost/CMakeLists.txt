trimus_test(offhost-tests
  SOURCES dispatch_fixture.cpp dispatcher_test.cpp off_host_routing_test.cpp
  PRIVATE coordinator_offhost trimus_test_store)
