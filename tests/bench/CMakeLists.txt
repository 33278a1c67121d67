trimus_library(trimus_bench SOURCES measuring.cpp plot.cpp row.cpp table.cpp PUBLIC trimus_test_support)

# trimus_benchmark(NAME SOURCES file... [PRIVATE library...]) builds tests/bench/bench-NAME. List NAME in run.sh.
function(trimus_benchmark name)
  trimus_program(bench-${name} ${ARGN})
  target_link_libraries(bench-${name} PRIVATE trimus_bench)
  set_target_properties(bench-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

trimus_benchmark(report SOURCES report.cpp)
trimus_test(bench-tests SOURCES report_test.cpp PRIVATE trimus_bench)

trimus_benchmark(start SOURCES start_latency.cpp PRIVATE trimus_test_instance)
trimus_benchmark(gateway SOURCES gateway_stream.cpp PRIVATE trimus_test_instance)
trimus_library(trimus_bench_load
  SOURCES simulated_fleet.cpp wire.cpp PUBLIC trimus_test_instance OpenSSL::SSL SQLiteCpp)
trimus_benchmark(cycles SOURCES cycles.cpp PRIVATE trimus_bench_load)
trimus_benchmark(cluster SOURCES cluster.cpp PRIVATE trimus_bench_load)
trimus_benchmark(claim SOURCES claim.cpp PRIVATE trimus_bench_load)
trimus_benchmark(idle SOURCES idle.cpp PRIVATE trimus_bench_load)
trimus_benchmark(crowds SOURCES crowds.cpp PRIVATE trimus_bench_load)
trimus_benchmark(load SOURCES busy_worker.cpp PRIVATE trimus_bench_load)
trimus_benchmark(memory SOURCES worker_memory.cpp PRIVATE trimus_test_instance)
trimus_benchmark(workspace SOURCES workspace_trips.cpp PRIVATE trimus_test_instance)
trimus_benchmark(agent SOURCES agent_task.cpp PRIVATE trimus_test_instance)
trimus_benchmark(console SOURCES console_latency.cpp PRIVATE trimus_test_console)
