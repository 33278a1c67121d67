trimus_test(workspace-tests
  SOURCES conversations_test.cpp secrets_test.cpp tools_test.cpp
  PRIVATE worker_daemon trimus_test_instance)

trimus_test(results-tests
  SOURCES artifacts_test.cpp finished_run.cpp patch_test.cpp trees_test.cpp withholding_test.cpp
  PRIVATE worker_workspace_results trimus_test_instance)

trimus_test(checkout-tests SOURCES checkout_test.cpp PRIVATE worker_workspace_cache trimus_test_instance)

trimus_test(git-tests SOURCES remote_test.cpp PRIVATE worker_workspace_git)
