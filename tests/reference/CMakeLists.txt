trimus_test(reference-tests SOURCES stale_test.cpp PRIVATE trimus_test_instance)
add_dependencies(reference-tests trimus trimus-coordinator trimus-worker)
