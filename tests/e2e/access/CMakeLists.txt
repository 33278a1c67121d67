trimus_test(access-e2e-tests SOURCES ./ ../agent_world.cpp PRIVATE trimus_test_instance)
add_dependencies(access-e2e-tests trimus trimus-coordinator trimus-worker)
