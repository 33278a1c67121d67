trimus_test(isolation-tests
  SOURCES broker_route_test.cpp test_worker.cpp run_contract_test.cpp confinement_test.cpp policy_test.cpp container_test.cpp
    host_files_test.cpp host_memory_test.cpp layers_test.cpp
  PRIVATE worker_broker worker_images worker_isolation_catalog worker_egress trimus_test_instance)
