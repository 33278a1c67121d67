trimus_library(trimus_isolation
  SOURCES
    isolations.cpp host_isolation.cpp native_sandbox.cpp
    sandbox_account.cpp sandbox_policy.cpp sandbox_root.cpp seccomp_filter.cpp
    launched_run.cpp verdict.cpp init_program.cpp init_request.cpp init/channel.cpp
    embedded_program.cpp launcher_plan.cpp
    cgroup.cpp cgroup_parent.cpp cgroup_removal.cpp kernel_file.cpp processes.cpp
    container/egress_network.cpp container/egress_layout.cpp container/network_settings.cpp
    container/firewall.cpp container/firewall_rules.cpp container/netlink.cpp
    container/engine.cpp container/docker_config.cpp container/images.cpp container/registry_login.cpp
    container/container_isolation.cpp container/container_host.cpp container/container_policy.cpp
    container/container_run.cpp container/container.cpp container/attachment.cpp container/init_volume.cpp
    container/image_accounts.cpp container/nested_mounts.cpp
  PUBLIC trimus_shared
  PRIVATE trimus_archive trimus_egress httplib PkgConfig::mnl PkgConfig::nftables PkgConfig::seccomp)
trimus_embedded_program(trimus-init
  SOURCES
    init/main.cpp init/attached.cpp init/channel.cpp init/supervisor.cpp
    init/caller.cpp init/mode_filter.cpp init/mode_guard.cpp
  INTO trimus_isolation BY init_program.cpp)

# Executing the worker again would do, but loading its libraries takes a third of a short run.
set(launcher_shares os/files.cpp os/io.cpp os/signals.cpp os/system_error.cpp text/strings.cpp text/units.cpp)
list(TRANSFORM launcher_shares PREPEND "${PROJECT_SOURCE_DIR}/shared/")
trimus_embedded_program(trimus-launcher
  SOURCES
    launcher_main.cpp launcher_plan.cpp private_network.cpp cgroup_removal.cpp kernel_file.cpp processes.cpp
    init/channel.cpp ${launcher_shares}
  INTO trimus_isolation BY launched_run.cpp)
target_compile_definitions(trimus-launcher PRIVATE FMT_HEADER_ONLY)
target_compile_options(trimus-launcher PRIVATE -ffunction-sections)
