trimus_library(trimus_test_store SOURCES test_store.cpp PUBLIC coordinator_store_postgres trimus_test_instance SQLiteCpp)
trimus_library(trimus_test_coordinator SOURCES harness.cpp PUBLIC coordinator_instance trimus_test_store)

trimus_test(coordinator-tests
  SOURCES access_test.cpp files_test.cpp input_test.cpp instance_test.cpp promises_test.cpp tasks_test.cpp
    agent_output_test.cpp conversations_test.cpp endpoint_views_test.cpp identity_test.cpp secrets_test.cpp steering_test.cpp
    sync_test.cpp task_arrays_test.cpp
  PRIVATE trimus_test_coordinator)
add_dependencies(coordinator-tests trimus trimus-coordinator)

add_subdirectory(client)
add_subdirectory(cluster)
add_subdirectory(delegation)
add_subdirectory(layers)
add_subdirectory(offhost)
add_subdirectory(scheduler)
add_subdirectory(serving)

trimus_test(operations-tests
  SOURCES audit_test.cpp backup_test.cpp blobs_test.cpp retention_test.cpp
  PRIVATE coordinator_backup trimus_test_coordinator)
add_dependencies(operations-tests trimus-coordinator)
add_subdirectory(console)
add_subdirectory(monitoring)
add_subdirectory(api)
