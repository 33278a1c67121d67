trimus_test(device-tests SOURCES gpus_test.cpp volumes_test.cpp PRIVATE worker_daemon)

trimus_test(engine-tests SOURCES engines_test.cpp PRIVATE worker_isolation_container trimus_test_instance)
add_dependencies(engine-tests trimus trimus-coordinator trimus-worker)
