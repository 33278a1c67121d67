trimus_test(a2a-wire-tests
  SOURCES bindings_test.cpp objects_test.cpp sdk_test.cpp served_agent.cpp streams_test.cpp requests_test.cpp
  PRIVATE coordinator_a2a_wire trimus_test_instance)
add_dependencies(a2a-wire-tests trimus trimus-coordinator trimus-worker)
