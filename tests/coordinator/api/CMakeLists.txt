trimus_test(api-tests
  SOURCES activity_test.cpp browsing_test.cpp remedy_test.cpp
  PRIVATE trimus_test_coordinator shared_archive)
