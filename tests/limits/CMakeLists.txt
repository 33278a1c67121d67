trimus_test(limits-tests
  SOURCES capped_instance.cpp raw_connection.cpp requests_test.cpp runs_and_files_test.cpp
    saved_files_test.cpp strangers_test.cpp
  PRIVATE worker_isolation_catalog trimus_test_instance OpenSSL::SSL)
add_dependencies(limits-tests trimus trimus-coordinator trimus-worker)

trimus_test(run-limits-tests SOURCES sized_config_test.cpp PRIVATE worker_settings trimus_test_instance)
add_dependencies(run-limits-tests trimus trimus-coordinator trimus-worker)
