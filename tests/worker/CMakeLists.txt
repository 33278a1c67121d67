add_subdirectory(broker)
add_subdirectory(devices)
add_subdirectory(doctor)
add_subdirectory(egress)
add_subdirectory(isolation)
add_subdirectory(workspace)

trimus_test(worker-tests
  SOURCES agent_test.cpp config_test.cpp journal_test.cpp redactor_test.cpp scripted_coordinator.cpp
    disks_test.cpp join_line_test.cpp drain_test.cpp connection_pool_test.cpp
  PRIVATE worker_daemon trimus_test_instance)
add_dependencies(worker-tests trimus-worker)

trimus_test(programs-tests SOURCES processors_test.cpp programs_test.cpp question_test.cpp PRIVATE worker_daemon)
