include(targets/targets.cmake)
trimus_test(fuzz-tests SOURCES replay_test.cpp PRIVATE fuzz_targets shared)

# Only the fuzzers link it. It is compiled here too, so that it is linted.
add_library(fuzz-entry OBJECT libfuzzer/entry.cpp)
target_link_libraries(fuzz-entry PRIVATE trimus_settings)
target_compile_definitions(fuzz-entry PRIVATE TRIMUS_FUZZ_TARGET=dns)

trimus_test(property-tests
  SOURCES properties/matching_test.cpp properties/redaction_test.cpp properties/state_machine_test.cpp
    ../coordinator/scheduler/fleet_fixture.cpp
  PRIVATE coordinator_tasks trimus_test_store)
