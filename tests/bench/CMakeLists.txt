trimus_library(trimus_bench SOURCES measuring.cpp row.cpp PUBLIC trimus_test_support)

# trimus_benchmark(NAME SOURCES file... [PRIVATE library...]) builds tests/bench/bench-NAME. List NAME in run.sh.
function(trimus_benchmark name)
  trimus_program(bench-${name} ${ARGN})
  target_link_libraries(bench-${name} PRIVATE trimus_bench)
  set_target_properties(bench-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

trimus_program(start-latency SOURCES start_latency.cpp PRIVATE trimus_test_instance)
set_target_properties(start-latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bench")

trimus_program(console-latency SOURCES console_latency.cpp PRIVATE trimus_test_console)
set_target_properties(console-latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bench")
