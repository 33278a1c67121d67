trimus_test(peering-tests
  SOURCES administration_test.cpp exactness_test.cpp two_instances_test.cpp
  PRIVATE certs trimus_test_instance)
add_dependencies(peering-tests trimus trimus-coordinator trimus-worker)
