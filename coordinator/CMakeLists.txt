trimus_library(trimus_store
  SOURCES
    store/accounts.cpp store/egress.cpp store/files.cpp store/logs.cpp store/migrations.cpp store/sqlite.cpp store/store.cpp
    store/tasks.cpp store/trust.cpp store/turns.cpp store/workers.cpp
    store/agents.cpp store/audit.cpp store/recovery.cpp store/encryption_key.cpp store/replies.cpp store/results.cpp store/secrets.cpp
    store/dispatch_journal.cpp store/peers.cpp store/sessions.cpp store/history.cpp store/readings.cpp store/writer.cpp
    store/copying.cpp store/denials.cpp store/invitations.cpp store/name_lists.cpp
    store/leases.cpp store/news_listener.cpp store/news_log.cpp
    store/postgres/connection.cpp store/postgres/libpq.cpp store/postgres/pipeline.cpp store/postgres/server.cpp
    store/postgres/values.cpp
  PUBLIC trimus_shared
  PRIVATE trimus_certs SQLiteCpp PkgConfig::sodium)
target_include_directories(trimus_store SYSTEM PUBLIC ${pq_INCLUDE_DIRS})

trimus_library(trimus_scheduler
  SOURCES
    scheduler/housekeeping.cpp scheduler/lifecycle.cpp scheduler/offers.cpp scheduler/scheduler.cpp
    scheduler/task_queues.cpp scheduler/untrusted.cpp scheduler/waiting_reason.cpp scheduler/watchers.cpp
    scheduler/eligibility.cpp scheduler/fair_shares.cpp scheduler/gpu_holds.cpp scheduler/queue_timeouts.cpp
    scheduler/revocation.cpp scheduler/seats.cpp scheduler/tenure.cpp scheduler/workspace_source.cpp
    scheduler/drafts.cpp scheduler/grants.cpp scheduler/retention.cpp scheduler/file_parts.cpp scheduler/off_host.cpp scheduler/stranded_replies.cpp
    scheduler/task_meters.cpp scheduler/bulletin.cpp scheduler/elsewhere.cpp scheduler/host_calls.cpp scheduler/news.cpp
  PUBLIC trimus_store)

trimus_library(trimus_a2a_objects
  SOURCES a2a/agent_card.cpp a2a/errors.cpp a2a/objects.cpp a2a/proto_json.cpp a2a/requests.cpp
    a2a/turn_log.cpp
  PUBLIC trimus_shared)

trimus_library(trimus_dispatch
  SOURCES
    dispatch/dispatched_job.cpp dispatch/dispatcher.cpp dispatch/dispatchers.cpp dispatch/local_source.cpp
    dispatch/patience.cpp
    dispatch/lambda.cpp dispatch/lambda_payload.cpp
  PUBLIC trimus_scheduler)

add_subdirectory(dispatch/delegation)

trimus_library(trimus_api
  SOURCES
    api/a2a_handlers.cpp api/access_handlers.cpp api/call.cpp api/egress_handlers.cpp api/fleet_handlers.cpp api/paging.cpp
    api/routes.cpp api/task_handlers.cpp api/task_limits.cpp api/views.cpp api/worker_handlers.cpp
    a2a/bindings.cpp a2a/methods.cpp a2a/old_dialect.cpp a2a/subscription.cpp a2a/caller.cpp
    a2a/extension.cpp a2a/intake.cpp a2a/skills.cpp a2a/task_input.cpp a2a/task_operations.cpp
    a2a/turn_artifacts.cpp a2a/turn_stream.cpp a2a/turn_views.cpp api/skill_handlers.cpp
    api/explain_handlers.cpp api/steering_handlers.cpp
    api/enrolment_handlers.cpp api/invitation_handlers.cpp
    api/file_handlers.cpp api/file_transfer.cpp
    api/audit.cpp api/preset_handlers.cpp api/usage_handlers.cpp
    api/joiner_handlers.cpp api/peer_adding.cpp api/peer_handlers.cpp api/retagging.cpp
    peering/inviter_executor.cpp peering/inviter_source.cpp peering/peer_dialler.cpp peering/peer_keeper.cpp
    peering/peer_revocation.cpp peering/peer_skills.cpp peering/peering.cpp
  PUBLIC trimus_a2a_objects trimus_delegation trimus_dispatch trimus_certs
  PRIVATE trimus_archive)

add_subdirectory(console)
add_subdirectory(insight)
add_subdirectory(monitoring)

trimus_library(trimus_instance
  SOURCES instance/instance.cpp instance/settings.cpp instance/state_directory.cpp
    instance/browser_listeners.cpp instance/public_certificate.cpp instance/roster.cpp
  PUBLIC trimus_api)

trimus_library(trimus_backup
  SOURCES backup/backup.cpp backup/backup_file.cpp backup/reports.cpp backup/restore.cpp backup/scratch_directory.cpp
    backup/migration.cpp
  PUBLIC trimus_instance)

trimus_program(trimus-coordinator SOURCES main.cpp backup/commands.cpp PRIVATE trimus_backup)

add_subdirectory(cli)
