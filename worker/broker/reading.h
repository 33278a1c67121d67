#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/json/json.h"
#include "worker/broker/cost.h"

namespace trimus::worker {

struct ProviderError {
  std::string type;
  std::string message;
  bool is_out_of_quota = false;  // Of credit, or at a limit on spending. Waiting will not mend it.

  // From an error reply's body, in whatever form it is.
  static ProviderError read(std::string_view body);
  // From an object that is an error, or that holds one as `error`.
  static ProviderError in(const Json& holder);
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
  bool has_totals = false;  // `tokens` is from the event that sums the reply up, not from its opening.
  bool is_final = false;    // `tokens` is all that the provider will bill.
  bool complete = false;
  std::optional<ProviderError> error;
  std::optional<std::uint64_t> bytes_until_error;  // Set if the provider itself ended the reply.

  // No real reply is free. Some gateways report zeros in place of counts that they do not have.
  bool has_counts() const { return tokens && tokens->prompt() + tokens->output > 0; }
  bool operator==(const Reading&) const = default;
};

}  // namespace trimus::worker
