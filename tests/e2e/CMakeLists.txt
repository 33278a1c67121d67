trimus_test(e2e-tests
  SOURCES doctor_test.cpp docker_test.cpp egress_test.cpp identity_test.cpp local_adapter_test.cpp promises_test.cpp routing_test.cpp sandbox_test.cpp
    container_egress_test.cpp live_policy_test.cpp secrets_test.cpp
  PRIVATE trimus_test_instance)
add_dependencies(e2e-tests trimus trimus-coordinator trimus-worker)

trimus_test(transfer-tests SOURCES transfers_test.cpp PRIVATE trimus_test_instance)
add_dependencies(transfer-tests trimus trimus-coordinator trimus-worker)

trimus_test(workspace-e2e-tests SOURCES toolchain_test.cpp workspace_test.cpp PRIVATE trimus_test_instance)
add_dependencies(workspace-e2e-tests trimus trimus-coordinator trimus-worker)

trimus_test(warm-start-tests SOURCES warm_start_test.cpp PRIVATE trimus_test_instance)
add_dependencies(warm-start-tests trimus trimus-coordinator trimus-worker)

trimus_test(device-e2e-tests
  SOURCES agent_world.cpp gpus_test.cpp volumes_test.cpp
  PRIVATE worker_isolation_catalog trimus_test_instance)
add_dependencies(device-e2e-tests trimus trimus-coordinator trimus-worker)

trimus_test(agent-tests
  SOURCES agent_adapters_test.cpp agent_guardrails_test.cpp agent_world.cpp
  PRIVATE trimus_test_instance)
add_dependencies(agent-tests trimus trimus-coordinator trimus-worker)

trimus_test(lifecycle-tests
  SOURCES clock_step_test.cpp drain_test.cpp full_disk_test.cpp
  PRIVATE trimus_test_instance)
add_dependencies(lifecycle-tests trimus trimus-coordinator trimus-worker)

trimus_test(operations-e2e-tests SOURCES operations_test.cpp restore_test.cpp PRIVATE trimus_test_instance)
add_dependencies(operations-e2e-tests trimus trimus-coordinator trimus-worker)

trimus_test(steering-e2e-tests SOURCES steering_test.cpp PRIVATE trimus_test_instance)
add_dependencies(steering-e2e-tests trimus trimus-coordinator trimus-worker)

trimus_test(identity-tests SOURCES certificates_test.cpp enrolment_test.cpp PRIVATE trimus_test_instance)
add_dependencies(identity-tests trimus trimus-coordinator trimus-worker)

trimus_test(outbox-tests SOURCES agent_world.cpp outbox_test.cpp published_agent_test.cpp PRIVATE trimus_test_instance)
add_dependencies(outbox-tests trimus trimus-coordinator trimus-worker)

add_subdirectory(a2a_wire)
add_subdirectory(access)
add_subdirectory(apply)
add_subdirectory(delegation)
add_subdirectory(git)
add_subdirectory(isolation)
add_subdirectory(lambda)
add_subdirectory(money)
add_subdirectory(peering)
add_subdirectory(results)
add_subdirectory(room)
add_subdirectory(sandbox)
add_subdirectory(secrets)
add_subdirectory(send)
add_subdirectory(setup)
add_subdirectory(storage)
