find_package(GTest REQUIRED)

# Outside the build, which may lie where the other users that tests become cannot look.
string(MD5 build_id "${PROJECT_BINARY_DIR}")
set(TRIMUS_SANITIZER_LOG "/var/tmp/trimus-sanitizers-${build_id}.log" CACHE INTERNAL "Read by run_cases.py")
add_library(trimus_sanitizer_hooks OBJECT support/sanitizer_hooks.cpp)
target_link_libraries(trimus_sanitizer_hooks PRIVATE trimus_settings)
target_compile_definitions(trimus_sanitizer_hooks PRIVATE TRIMUS_SANITIZER_LOG="${TRIMUS_SANITIZER_LOG}")
if(TRIMUS_SANITIZE)
  target_link_libraries(trimus_sanitizers INTERFACE $<TARGET_OBJECTS:trimus_sanitizer_hooks>)
endif()

trimus_library(trimus_test_support
  SOURCES support/expectations.cpp support/loopback.cpp support/machine.cpp support/notify_socket.cpp
  PUBLIC coordinator_http_server coordinator_http_outbound coordinator_model GTest::gmock)
# Test code spends its time waiting for the product, so optimising it would only slow the build.
target_compile_options(trimus_test_support PUBLIC -O0)
string(COMPARE NOTEQUAL "${TRIMUS_SANITIZE}" "" is_sanitized)
set_source_files_properties(support/machine.cpp PROPERTIES
  COMPILE_DEFINITIONS "TRIMUS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";TRIMUS_SANITIZED=${is_sanitized}")

# For tests that drive the real programs.
trimus_library(trimus_test_instance
  SOURCES
    support/background_process.cpp support/instance.cpp support/mock_internet.cpp support/network_namespace.cpp
    support/mock_model.cpp support/small_disk.cpp support/stepped_clock.cpp
    support/egress_subnet.cpp support/postgres.cpp support/test_image.cpp support/test_registry.cpp
    support/worker_host.cpp
  PUBLIC trimus_test_support certs)

trimus_program(throw-away-postgres SOURCES support/postgres_main.cpp PRIVATE trimus_test_instance)
set_target_properties(throw-away-postgres PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# trimus_test(NAME SOURCES file... [PRIVATE library...]) builds tests/bin/NAME, which run.sh finds there.
function(trimus_test name)
  trimus_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE trimus_test_support GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endfunction()

add_subdirectory(shared)
add_subdirectory(certs)
add_subdirectory(coordinator)
add_subdirectory(worker)
add_subdirectory(e2e)
add_subdirectory(install)
add_subdirectory(bench)
add_subdirectory(console)
add_subdirectory(openapi)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(limits)
add_subdirectory(released)
add_subdirectory(guide)
add_subdirectory(reference)
