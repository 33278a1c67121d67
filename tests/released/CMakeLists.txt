trimus_test(released-tests SOURCES released_test.cpp PRIVATE trimus_test_instance)
add_dependencies(released-tests throw-away-postgres trimus trimus-coordinator trimus-worker)
