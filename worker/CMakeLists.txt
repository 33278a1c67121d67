trimus_folder(settings COLD USES shared)
trimus_folder(host COLD USES certs worker/settings)
trimus_folder(journal USES shared)
trimus_folder(run USES worker/journal)
trimus_folder(egress USES worker/settings LINKS PRIVATE PkgConfig::cares PkgConfig::ldns)
trimus_folder(broker COLD USES worker/run worker/settings LINKS PRIVATE httplib)
trimus_folder(link COLD USES worker/egress worker/host worker/run)

trimus_folder(isolation/init/protocol USES shared/os)
trimus_folder(isolation COLD USES worker/egress worker/isolation/init/protocol worker/run)
trimus_folder(isolation/native COLD USES worker/host worker/isolation LINKS PRIVATE PkgConfig::seccomp)
trimus_folder(isolation/container COLD USES worker/host worker/isolation LINKS PRIVATE PkgConfig::mnl)
target_include_directories(worker_isolation_container SYSTEM PRIVATE ${nftables_INCLUDE_DIRS})
trimus_folder(isolation/catalog COLD USES worker/isolation/container worker/isolation/native)

trimus_folder(workspace/cache HOT USES worker/host worker/isolation LINKS PRIVATE PkgConfig::zlib)
trimus_folder(workspace/results USES worker/workspace/cache LINKS PRIVATE PkgConfig::zlib)
trimus_folder(workspace/git COLD USES worker/workspace/results)
trimus_folder(workspace/setup COLD USES worker/workspace/cache)
trimus_folder(workspace COLD USES worker/workspace/git worker/workspace/setup LINKS PRIVATE PkgConfig::sodium)
trimus_folder(programs/base COLD USES worker/broker worker/workspace)
include(programs/catalog.cmake)
trimus_folder(devices COLD USES worker/isolation/container worker/programs)
trimus_folder(images COLD USES worker/isolation/container worker/programs)
trimus_folder(doctor/wire)
trimus_folder(doctor COLD USES worker/devices worker/doctor/wire worker/images worker/isolation/catalog)
trimus_folder(daemon COLD USES worker/doctor worker/link)
trimus_folder(. USES worker/daemon PROGRAM trimus-worker)

trimus_embedded_program(trimus-init
  SOURCES isolation/init/ isolation/init/protocol/
  INTO worker_isolation BY isolation/embedded_program.cpp)
trimus_embedded_program(trimus-probe SOURCES doctor/probe/ INTO worker_doctor BY doctor/probe_run.cpp)

# Executing the worker again would do, but loading its libraries takes a third of a short run.
set(launcher_shares os/files.cpp os/io.cpp os/signals.cpp os/system_error.cpp text/strings.cpp text/units.cpp)
list(TRANSFORM launcher_shares PREPEND "${PROJECT_SOURCE_DIR}/shared/")
trimus_embedded_program(trimus-launcher
  SOURCES
    isolation/launcher/ isolation/init/protocol/ ${launcher_shares}
    isolation/launcher_plan.cpp isolation/cgroup_removal.cpp isolation/kernel_file.cpp isolation/processes.cpp
  INTO worker_isolation_native BY isolation/native/launched_run.cpp)
target_compile_definitions(trimus-launcher PRIVATE FMT_HEADER_ONLY)
