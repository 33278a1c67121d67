trimus_test(sign-in-tests
  SOURCES browser.cpp command_test.cpp listeners_test.cpp sign_in_test.cpp
  PRIVATE trimus_test_coordinator trimus_console_assets httplib)
add_dependencies(sign-in-tests trimus trimus-coordinator trimus-worker)
