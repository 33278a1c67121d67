trimus_library(trimus_shared
  SOURCES
    backoff.cpp clock.cpp log.cpp openssl.cpp sha256.cpp sleep.cpp version.cpp
    os/child_process.cpp os/environment.cpp os/files.cpp os/io.cpp os/loaded_library.cpp os/signals.cpp os/system_error.cpp
    os/service_manager.cpp
    text/encoding.cpp text/printable_lines.cpp text/strings.cpp text/units.cpp
    json/document.cpp json/field.cpp json/json.cpp json/outline.cpp
    net/address_class.cpp net/egress_presets.cpp net/egress_rule.cpp net/endpoint.cpp net/hostname.cpp net/ip_address.cpp
    model/adapter.cpp model/container_spec.cpp model/denial.cpp model/ids.cpp model/log_chunk.cpp model/outcome.cpp
    model/finding.cpp model/obstacles.cpp model/placement.cpp model/resource_limits.cpp model/tags.cpp model/task_spec.cpp
    model/agent_options.cpp model/endpoint_spec.cpp model/run_result.cpp model/secrets.cpp model/workspace_spec.cpp
    model/redactor.cpp model/secret_spellings.cpp
    protocol/files.cpp protocol/messages.cpp protocol/report_and_claim.cpp
    http/acceptor.cpp http/client.cpp http/proxy.cpp http/relay.cpp http/server.cpp http/server_context.cpp
    http/caller_shares.cpp http/incoming_request.cpp http/path_pattern.cpp http/server_stream.cpp http/url.cpp
    http/outbound.cpp http/outbound_connection.cpp http/web_url.cpp net/outbound_consent.cpp
    command_line.cpp completion.cpp daemon.cpp
  PUBLIC nlohmann_json::nlohmann_json fmt::fmt CLI11::CLI11 Threads::Threads
  PRIVATE httplib spdlog::spdlog tomlplusplus::tomlplusplus PkgConfig::sodium PkgConfig::idn2 PkgConfig::psl)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TRIMUS_VERSION="${PROJECT_VERSION}")

add_subdirectory(archive)
