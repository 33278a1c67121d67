#include "tests/support/mock_model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "shared/net/endpoint.h"
#include "shared/text/strings.h"
#include "tests/support/machine.h"

namespace trimus::test {

std::string ModelRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

MockModel::MockModel(Transport transport)
    : transport_(transport),
      process_(prepare(), directory_.path() / "model"),
      port_(parse_port(process_.await_line("port "))) {}

Command MockModel::prepare() {
  script({{.text = kGreeting}});
  if (transport_ == Transport::tls) {
    const auto authority = certs::Authority::create(wall_now());
    const auto identity =
        authority.issue_server({"localhost", "model.example"}, wall_now(), std::chrono::hours(24));
    replace_file(authority_file(), authority.certificate_pem());
    replace_file(directory_.path() / "identity.pem", identity.certificate_pem + identity.key_pem);
  }
  return {.argv = {"python3", source_file("tests/support/mock_model.py"), directory_.path()},
          .environment = bare_environment()};
}

std::string MockModel::url() const {
  return (transport_ == Transport::tls ? "https://localhost:" : "http://127.0.0.1:") + std::to_string(port_);
}

std::string MockModel::providers_toml() const {
  const std::string setting = "base_url = \"" + url() + "\"\n";
  return "[providers.anthropic]\n" + setting + "[providers.openai]\n" + setting;
}

void MockModel::script(const std::vector<ModelReply>& replies) {
  Json list = Json::array();
  for (const ModelReply& reply : replies) {
    list.push_back({{"text", reply.text},
                    {"command", reply.command},
                    {"code_mode", reply.code_mode},
                    {"tool", reply.tool},
                    {"tool_input", reply.tool_input},
                    {"input_tokens", reply.input_tokens},
                    {"output_tokens", reply.output_tokens},
                    {"cache_read_tokens", reply.cache_read_tokens},
                    {"cache_write_tokens", reply.cache_write_tokens},
                    {"status", reply.status},
                    {"headers", reply.headers},
                    {"more_usage", reply.more_usage},
                    {"service_tier", reply.service_tier},
                    {"hang", reply.hang},
                    {"pause", reply.pause},
                    {"cut", reply.cut},
                    {"stream_error", reply.stream_error},
                    {"dribble", reply.dribble}});
  }
  fs::remove(directory_.path() / "resume");
  replace_file(directory_.path() / "script.json", to_text({{"serial", ++scripts_}, {"replies", list}}));
}

void MockModel::resume() { replace_file(directory_.path() / "resume", ""); }

std::vector<ModelRequest> MockModel::requests() const {
  std::vector<ModelRequest> requests;
  while (true) {
    const fs::path file = directory_.path() / ("request-" + std::to_string(requests.size()) + ".json");
    if (!fs::exists(file)) return requests;
    const Json entry = parse_json(read_file(file, fs::file_size(file)));
    requests.push_back({entry.at("method"), entry.at("target"), entry.at("headers"), entry.at("body")});
  }
}

std::size_t MockModel::abandoned() const {
  return static_cast<std::size_t>(std::ranges::count(split(process_.out(), '\n'), "abandoned"));
}

}  // namespace trimus::test
