trimus_test(monitoring-tests
  SOURCES ../harness.cpp hostile_text_test.cpp json_log_test.cpp metrics_test.cpp readiness_test.cpp
  PRIVATE trimus_instance trimus_test_instance SQLiteCpp)
add_dependencies(monitoring-tests trimus trimus-coordinator trimus-worker)
