trimus_test(device-tests SOURCES gpus_test.cpp volumes_test.cpp PRIVATE worker_daemon)
