trimus_test(install-tests
  SOURCES completion_test.cpp guest.cpp packages.cpp service_test.cpp
  PRIVATE trimus_test_instance worker_isolation_catalog)
add_dependencies(install-tests trimus trimus-coordinator trimus-worker)
set_source_files_properties(packages.cpp PROPERTIES
  COMPILE_DEFINITIONS "TRIMUS_CMAKE=\"${CMAKE_COMMAND}\";TRIMUS_CPACK=\"${CMAKE_CPACK_COMMAND}\"")
