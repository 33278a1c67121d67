trimus_test(guide-tests SOURCES guide_test.cpp links_test.cpp PRIVATE trimus_test_instance)
add_dependencies(guide-tests trimus trimus-coordinator trimus-worker)
