trimus_test(sign-in-tests
  SOURCES browser.cpp command_test.cpp listeners_test.cpp sign_in_test.cpp ../harness.cpp
  PRIVATE trimus_instance trimus_console_assets trimus_test_instance SQLiteCpp httplib)
add_dependencies(sign-in-tests trimus trimus-coordinator trimus-worker)
