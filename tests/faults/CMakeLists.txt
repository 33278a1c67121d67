trimus_library(trimus_faults
  SOURCES
    campaign.cpp census.cpp checker.cpp comeback.cpp fleet.cpp gate.cpp history.cpp load.cpp plan.cpp stored_bytes.cpp
    stored_results.cpp summary.cpp sweeper.cpp tap.cpp uploader.cpp workspace_checker.cpp workspaces.cpp
  PUBLIC trimus_test_instance worker_isolation_catalog shared_archive shared_layer)

trimus_program(fault-run SOURCES main.cpp PRIVATE trimus_faults)
trimus_program(fault-sweeper SOURCES sweeper_main.cpp PRIVATE trimus_faults)

# It runs inside sandboxes and containers, so it is static and never has a sanitizer.
add_executable(fault-task task_program.cpp)
target_link_libraries(fault-task PRIVATE trimus_settings)
target_link_options(fault-task PRIVATE -static -s)

set_target_properties(fault-run fault-sweeper fault-task PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/faults")
add_dependencies(fault-run fault-sweeper fault-task trimus trimus-coordinator trimus-worker)

trimus_test(fault-tests
  SOURCES checker_test.cpp harness_test.cpp scenarios_test.cpp stages_test.cpp
  PRIVATE trimus_faults)
add_dependencies(fault-tests fault-run)
