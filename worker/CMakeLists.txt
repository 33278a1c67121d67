add_subdirectory(egress)
add_subdirectory(isolation)
add_subdirectory(doctor)

trimus_library(trimus_worker
  SOURCES
    agent.cpp doctor/doctor.cpp doctor/doctor_command.cpp
    host/admission.cpp host/config.cpp host/enrolment.cpp host/identity.cpp host/state_directory.cpp
    host/tools.cpp
    devices/detected_tags.cpp devices/device_config.cpp devices/devices.cpp devices/gpu_pool.cpp
    devices/gpu_survey.cpp devices/gpus.cpp devices/inquiry.cpp devices/permissions.cpp devices/volumes.cpp
    journal/attached_files.cpp journal/journal.cpp journal/record_file.cpp journal/run_journal.cpp
    host/join_line.cpp link/link_settings.cpp link/renewal.cpp
    link/connection_pool.cpp link/link.cpp link/policies.cpp link/transfers.cpp
    loops/carried_claim.cpp loops/claim.cpp loops/delivery.cpp loops/device_watch.cpp loops/heartbeat.cpp loops/runner.cpp
    host/disk_config.cpp host/disks.cpp loops/drain.cpp loops/intake.cpp
    programs/agent_program.cpp programs/allowlists.cpp programs/claude.cpp programs/cli_config.cpp programs/codex.cpp
    programs/conversation.cpp programs/dialect.cpp programs/event_reader.cpp programs/guardrails.cpp
    programs/installation.cpp programs/invocation.cpp programs/project_notes.cpp programs/transcript.cpp
    run/denial_counter.cpp run/executor.cpp run/run_log.cpp run/run_table.cpp run/supervisor.cpp
    workspace/artifacts.cpp workspace/base.cpp workspace/clone.cpp workspace/conversations.cpp
    workspace/directory.cpp workspace/held_workspace.cpp workspace/repository.cpp workspace/snapshot.cpp
    programs/question.cpp run/outcome_size.cpp workspace/outbox.cpp
    workspace/trees.cpp workspace/workspace_config.cpp workspace/workspaces.cpp
  PUBLIC trimus_shared trimus_broker trimus_doctor trimus_egress trimus_isolation
  PRIVATE trimus_archive trimus_certs PkgConfig::sodium)

trimus_program(trimus-worker SOURCES main.cpp PRIVATE trimus_certs trimus_worker)
