trimus_test(scheduler-tests
  SOURCES explanation_test.cpp fairness_test.cpp fleet_fixture.cpp gpu_counting_test.cpp memory_counting_test.cpp
    queue_timeout_test.cpp task_queues_test.cpp
  PRIVATE coordinator_tasks trimus_test_store)
