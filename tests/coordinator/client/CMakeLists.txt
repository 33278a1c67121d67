trimus_test(cli-tests
  SOURCES advice_test.cpp commands_test.cpp credentials_test.cpp incomplete_test.cpp inputs_test.cpp output_test.cpp
    run_test.cpp terminal_filter_test.cpp
  PRIVATE coordinator_client trimus_test_instance)
