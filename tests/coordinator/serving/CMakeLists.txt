trimus_test(serving-tests
  SOURCES artifacts_test.cpp callers_test.cpp disclosure_test.cpp fixture.cpp messages_test.cpp turns_test.cpp
  PRIVATE trimus_test_coordinator shared_archive)
add_dependencies(serving-tests trimus trimus-coordinator trimus-worker)
