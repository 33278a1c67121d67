trimus_test(monitoring-tests
  SOURCES hostile_text_test.cpp json_log_test.cpp metrics_test.cpp readiness_test.cpp
  PRIVATE trimus_test_coordinator)
add_dependencies(monitoring-tests trimus trimus-coordinator trimus-worker)
