trimus_test(workspace-tests
  SOURCES conversations_test.cpp leftovers_test.cpp secrets_test.cpp tools_test.cpp
  PRIVATE trimus_worker trimus_test_instance)
