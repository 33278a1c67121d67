trimus_library(trimus_store
  SOURCES store/ store/postgres/
  PUBLIC trimus_shared
  PRIVATE trimus_certs SQLiteCpp PkgConfig::sodium)
target_include_directories(trimus_store SYSTEM PUBLIC ${pq_INCLUDE_DIRS})

trimus_library(trimus_scheduler SOURCES scheduler/ PUBLIC trimus_store)

trimus_library(trimus_a2a_objects
  SOURCES a2a/agent_card.cpp a2a/errors.cpp a2a/objects.cpp a2a/proto_json.cpp a2a/requests.cpp
    a2a/turn_log.cpp
  PUBLIC trimus_shared)

trimus_library(trimus_dispatch SOURCES dispatch/ PUBLIC trimus_scheduler)

add_subdirectory(dispatch/delegation)

trimus_library(trimus_api
  SOURCES
    api/ insight/ monitoring/ peering/
    a2a/bindings.cpp a2a/methods.cpp a2a/old_dialect.cpp a2a/subscription.cpp a2a/caller.cpp
    a2a/disclosure.cpp a2a/extension.cpp a2a/intake.cpp a2a/skills.cpp a2a/task_input.cpp
    a2a/task_operations.cpp a2a/turn_artifacts.cpp a2a/turn_stream.cpp a2a/turn_views.cpp
  PUBLIC trimus_a2a_objects trimus_delegation trimus_dispatch trimus_certs
  PRIVATE trimus_archive)

add_subdirectory(console)

trimus_library(trimus_instance SOURCES instance/ PUBLIC trimus_api)

trimus_library(trimus_backup SOURCES backup/ PUBLIC trimus_instance)

trimus_program(trimus-coordinator SOURCES main.cpp PRIVATE trimus_backup)

add_subdirectory(cli)
