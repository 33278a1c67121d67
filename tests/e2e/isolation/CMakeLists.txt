trimus_test(isolation-e2e-tests
  SOURCES dev_test.cpp file_modes_test.cpp host_account_test.cpp
  PRIVATE worker_isolation_catalog trimus_test_instance)
add_dependencies(isolation-e2e-tests trimus trimus-coordinator trimus-worker)
