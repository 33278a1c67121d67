#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/os/files.h"
#include "tests/support/background_process.h"

namespace trimus::test {

// One scripted answer of the mock model. The first of `hang`, `status`, `tool`, `command` that is set
// decides; with none, the model says `text` and ends its turn.
struct ModelReply {
  std::string text;        // Beside a tool call, it comes first.
  std::string command;     // For the CLI's shell tool.
  bool code_mode = false;  // codex: reach the shell through the JavaScript `exec` tool.
  std::string tool;        // Any other tool, with `tool_input` as its JSON arguments.
  std::string tool_input = "{}";
  // The four do not overlap, whatever the provider's format. OpenAI has no count of cache writes.
  std::uint64_t input_tokens = 100;
  std::uint64_t output_tokens = 20;
  std::uint64_t cache_read_tokens = 0;
  std::uint64_t cache_write_tokens = 0;
  int status = 0;  // An HTTP error, with `text` as its message.
  std::map<std::string, std::string> headers;
  bool hang = false;              // Never answers.
  bool pause = false;             // Sends all but the last events, and those after MockModel::resume().
  bool cut = false;               // Closes the connection where `pause` would wait.
  std::string stream_error;       // Sends an error event of this type there instead.
  bool dribble = false;           // Sends the body in chunks of a few bytes.
  std::string more_usage = "{}";  // JSON whose keys join the reply's `usage`.
  std::string service_tier;       // OpenAI: the tier that the reply says it was served in.
};

struct ModelRequest {
  std::string method;
  std::string target;                          // With its query.
  std::map<std::string, std::string> headers;  // Names in lower case. Repeated ones are joined with ", ".
  std::string body;

  // Empty if it is absent.
  std::string header(const std::string& name) const;
};

// The Anthropic Messages API and the OpenAI Responses API on loopback, enough for the real CLIs.
class MockModel {
 public:
  static constexpr const char* kGreeting = "Hello from the mock.";
  enum class Transport { plain, tls };

  explicit MockModel(Transport transport = Transport::plain);

  // http://127.0.0.1:PORT, or https://localhost:PORT.
  std::string url() const;
  std::uint16_t port() const { return port_; }
  // What issued its certificate, which is good for localhost and model.example.
  fs::path authority_file() const { return directory_.path() / "authority.pem"; }
  // The tables of worker.toml that point both providers here.
  std::string providers_toml() const;

  // Each model request takes the next reply, and the last one repeats. A new script starts afresh. Without
  // one, every reply is kGreeting.
  void script(const std::vector<ModelReply>& replies);
  // Lets paused replies finish, until the next script.
  void resume();

  // All that arrived, on any path, oldest first. It is also an HTTP proxy that tunnels to itself alone, and
  // records each CONNECT.
  std::vector<ModelRequest> requests() const;
  // How many hanging or paused replies lost their client.
  std::size_t abandoned() const;

 private:
  Command prepare();

  Transport transport_;
  int scripts_ = 0;
  TemporaryDirectory directory_;
  BackgroundProcess process_;
  std::uint16_t port_;
};

}  // namespace trimus::test
