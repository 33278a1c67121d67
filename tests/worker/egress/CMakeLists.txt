trimus_test(egress-tests
  SOURCES
    addresses_test.cpp bridge_test.cpp dialling_test.cpp gateway_test.cpp inspector_test.cpp resolver_test.cpp
    mock_dns.cpp policies_test.cpp test_network.cpp
  PRIVATE worker_egress worker_isolation_catalog worker_daemon)
