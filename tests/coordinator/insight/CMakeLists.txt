trimus_test(insight-tests
  SOURCES activity_test.cpp browsing_test.cpp remedy_test.cpp ../harness.cpp
  PRIVATE trimus_instance trimus_archive trimus_test_instance SQLiteCpp)
