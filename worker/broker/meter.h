#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/json/json.h"
#include "shared/model/adapter.h"
#include "worker/broker/cost.h"

namespace trimus::worker {

struct ProviderError {
  std::string type;
  std::string message;

  // From an error reply's body, in whatever form it is.
  static ProviderError read(std::string_view body);
  bool operator==(const ProviderError&) const = default;
};

// What a reply has said of itself so far.
struct Reading {
  std::string model;
  std::optional<TokenCounts> tokens;
  bool tells_lifetimes = false;  // Whether `tokens` parts the cache's writes by how long they are kept.
  std::size_t passes = 1;        // How many runs of the model `tokens` sums.
  std::string tier;
  std::string region;
  std::string server_tool;  // One that the provider ran, and bills beside the tokens.
  bool has_output = false;  // The model has begun to write.
  bool is_final = false;    // `tokens` is all that the provider will bill.
  bool complete = false;
  std::optional<ProviderError> error;
  std::optional<std::uint64_t> bytes_until_error;  // Set if the provider itself ended the reply.

  bool operator==(const Reading&) const = default;
};

// Reads one successful reply as it passes, whether server-sent events or one JSON document. What it cannot
// understand, it skips.
class Meter {
 public:
  explicit Meter(AgentCli cli) : cli_(cli) {}

  void feed(std::string_view bytes);
  // Call if the body arrived whole.
  void finish();
  const Reading& reading() const { return reading_; }

 private:
  void read_line(std::string_view line);
  void read_event(const Json& event);
  void read_message(const Json& message);
  void read_anthropic_usage(const Json& usage);
  void read_openai_item(const Json& item);

  AgentCli cli_;
  std::optional<bool> is_document_;
  std::string pending_;  // The document, or an unfinished line.
  std::uint64_t bytes_ = 0;
  Reading reading_;
};

}  // namespace trimus::worker
