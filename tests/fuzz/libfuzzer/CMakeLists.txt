# Only what the targets reach is instrumented, which is a fifth of the product. If a fuzzer does not link, add the
# source that it lacks.
set(fuzzed_sources
  shared/time/clock.cpp shared/log/log.cpp shared/crypto/openssl.cpp shared/crypto/sha256.cpp
  shared/archive/library.cpp shared/archive/pack.cpp shared/archive/paths.cpp shared/archive/reader.cpp
  shared/archive/unpack.cpp
  shared/http/acceptor.cpp coordinator/http/server/caller_shares.cpp coordinator/http/server/incoming_request.cpp coordinator/http/server/path_pattern.cpp
  coordinator/http/server/server.cpp coordinator/http/server/server_context.cpp coordinator/http/server/server_stream.cpp shared/base/version.cpp
  shared/json/document.cpp shared/json/field.cpp shared/json/json.cpp shared/json/outline.cpp
  shared/model/adapter.cpp shared/model/agent_options.cpp shared/model/container_spec.cpp shared/model/denial.cpp
  shared/model/endpoint_spec.cpp shared/model/ids.cpp shared/model/omission.cpp shared/model/outcome.cpp
  shared/model/guardrails.cpp shared/model/redactor.cpp
  shared/model/resource_limits.cpp shared/model/run_result.cpp shared/model/secret_spellings.cpp
  shared/model/secrets.cpp shared/model/tags.cpp shared/model/task_spec.cpp shared/model/workspace_spec.cpp
  shared/net/egress_rule.cpp shared/net/endpoint.cpp shared/net/hostname.cpp shared/net/ip_address.cpp
  shared/os/environment.cpp shared/os/files.cpp shared/os/io.cpp shared/os/loaded_library.cpp shared/os/system_error.cpp
  shared/protocol/files.cpp
  shared/text/encoding.cpp shared/text/printable_lines.cpp shared/text/strings.cpp shared/text/units.cpp
  coordinator/client/rule_input.cpp coordinator/a2a/client/sse_reader.cpp
  worker/egress/dns_message.cpp worker/egress/http_check.cpp worker/egress/inspector.cpp worker/egress/tls_check.cpp
  worker/broker/meter.cpp
  worker/journal/attached_files.cpp worker/journal/record_file.cpp worker/journal/run_journal.cpp
  worker/programs/allowlists.cpp
  worker/programs/claude.cpp worker/programs/codex.cpp worker/programs/dialect.cpp worker/programs/event_reader.cpp
  worker/programs/guardrails.cpp worker/programs/project_notes.cpp worker/programs/question.cpp
  worker/programs/transcript.cpp worker/run/run_log.cpp)
list(TRANSFORM fuzzed_sources PREPEND "${PROJECT_SOURCE_DIR}/")

# toml++ is not linked but compiled from its headers, so that the fuzzer sees into it.
trimus_library(trimus_fuzzed
  SOURCES ${fuzzed_sources}
  PUBLIC nlohmann_json::nlohmann_json fmt::fmt
  PRIVATE httplib spdlog::spdlog OpenSSL::Crypto PkgConfig::archive PkgConfig::idn2 PkgConfig::ldns PkgConfig::psl
    PkgConfig::sodium)
set(fuzzed_options -O1 -gline-tables-only -fsanitize=fuzzer-no-link -w)
target_compile_options(trimus_fuzzed PUBLIC ${fuzzed_options})
target_compile_options(httplib PRIVATE ${fuzzed_options})
target_compile_definitions(trimus_fuzzed PRIVATE TRIMUS_VERSION="${PROJECT_VERSION}")
# toml++ assumes some things that bad input makes untrue. The packaged library is built by GCC, which ignores them.
set_source_files_properties("${PROJECT_SOURCE_DIR}/shared/json/document.cpp" PROPERTIES
  COMPILE_OPTIONS "-D__builtin_assume(x)=;-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/known_faults.txt")

foreach(target archive cli_events dns hostname http_head http_server sse task_file tls_hello)
  trimus_program(fuzz-${target} SOURCES entry.cpp ../targets/${target}.cpp PRIVATE trimus_fuzzed OpenSSL::SSL)
  target_compile_definitions(fuzz-${target} PRIVATE TRIMUS_FUZZ_TARGET=${target})
  target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
endforeach()
