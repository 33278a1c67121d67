trimus_test(openapi-tests
  SOURCES drift_test.cpp replies_test.cpp
  PRIVATE coordinator_instance trimus_test_instance)
add_dependencies(openapi-tests trimus trimus-coordinator trimus-worker)
