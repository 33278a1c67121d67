trimus_library(trimus_test_console
  SOURCES backlog.cpp browser.cpp console_world.cpp demo.cpp ../e2e/agent_world.cpp
  PUBLIC trimus_test_instance
  PRIVATE SQLiteCpp)

trimus_test(console-tests SOURCES access_test.cpp actions_test.cpp pages_test.cpp PRIVATE trimus_test_console)
add_dependencies(console-tests trimus trimus-coordinator trimus-worker)

trimus_program(console-screenshots SOURCES screenshots.cpp PRIVATE trimus_test_console)
set_target_properties(console-screenshots PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/console")
