trimus_test(money-tests
  SOURCES ../agent_world.cpp denied_edits_test.cpp price_delivery_test.cpp prices_test.cpp spending_test.cpp
  PRIVATE trimus_test_coordinator trimus_test_instance)
add_dependencies(money-tests trimus trimus-coordinator trimus-worker)
