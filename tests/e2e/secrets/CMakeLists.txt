trimus_test(secrets-e2e-tests SOURCES leaks_test.cpp PRIVATE trimus_test_instance)
add_dependencies(secrets-e2e-tests trimus trimus-coordinator trimus-worker)
