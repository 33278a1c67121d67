trimus_test(dispatch-tests
  SOURCES dispatch_fixture.cpp dispatcher_test.cpp off_host_routing_test.cpp
  PRIVATE trimus_dispatch trimus_test_store)
