trimus_test(insight-tests
  SOURCES activity_test.cpp browsing_test.cpp remedy_test.cpp
  PRIVATE trimus_test_coordinator shared_archive)
