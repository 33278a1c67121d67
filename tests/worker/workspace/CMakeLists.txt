trimus_test(workspace-tests
  SOURCES conversations_test.cpp leftovers_test.cpp secrets_test.cpp tools_test.cpp
  PRIVATE worker_daemon trimus_test_instance)
