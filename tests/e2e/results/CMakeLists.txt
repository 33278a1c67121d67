trimus_test(results-e2e-tests SOURCES exact_values_test.cpp incomplete_test.cpp PRIVATE trimus_test_instance)
add_dependencies(results-e2e-tests trimus trimus-coordinator trimus-worker)
