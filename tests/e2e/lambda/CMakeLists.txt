trimus_test(outbound-tests
  SOURCES consent_test.cpp mock_endpoint.cpp outbound_client_test.cpp
  PRIVATE coordinator_instance trimus_test_instance)

trimus_test(lambda-tests SOURCES lambda_test.cpp mock_endpoint.cpp PRIVATE trimus_test_instance)
add_dependencies(lambda-tests trimus trimus-coordinator)
