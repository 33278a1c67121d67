trimus_program(start-latency SOURCES start_latency.cpp PRIVATE trimus_test_instance)
set_target_properties(start-latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bench")

trimus_program(console-latency SOURCES console_latency.cpp PRIVATE trimus_test_console)
set_target_properties(console-latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bench")
