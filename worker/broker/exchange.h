#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/broker/gateway_headers.h"
#include "worker/broker/key_scrubber.h"
#include "worker/broker/ledger.h"
#include "worker/broker/meter.h"
#include "worker/broker/provider_client.h"

namespace trimus::worker {

class RunStream;

// Answers with an error of the broker's own, in a form that every CLI shows. Whoever reads the run's
// output can see `message`, so it tells nothing of the provider's address or the credential.
void send_error(RunStream& run, int status, std::string_view message);

// Makes one attempt to carry a checked request to the provider and its reply to the run, and tells the ledger
// how it went. The ledger always hears before the run does, which may exit at once.
class Exchange {
 public:
  struct Parties {
    RunStream& run;
    Ledger::Entry& entry;
    Patience& patience;  // This request's own, since it may fail for good while others succeed.
    ModelRole role;
    const ProviderConfig& provider;
    const Credential& credential;
    const GatewayHeaders& gateway;
    const ProviderApi& api;
    // Usage is reported last, so a budget would be charged the worst case of a reply that the run left.
    bool read_to_the_end;
  };

  explicit Exchange(const Parties& parties);

  // Returns when to make another attempt, if the run has been told nothing of this one.
  std::optional<Deadline> perform(ProviderClient& client, ProviderCall call);

 private:
  bool on_head(int status, const HeaderList& headers);
  bool on_body(std::string_view bytes);
  void note_reading();
  void finish_reply(const std::optional<TransportError>& error);
  std::optional<Deadline> relay_error();
  std::optional<Deadline> fail_in_transport(const TransportError& error);
  std::optional<Deadline> suffer(const Setback& setback);
  // Both give nothing if the provider is well, and did not like the request.
  std::optional<Setback> setback_of_status() const;
  std::optional<Setback> setback_in_reply(const ProviderError& error) const;
  Setback out_of_quota(const std::string& message) const;
  std::string quotation(const ProviderError& error) const;
  Redactor redactor_of(std::vector<NamedValue> values) const;

  Parties parties_;
  Meter meter_;
  std::vector<std::string> keys_;
  KeyScrubber scrubber_;
  int status_ = 0;
  HeaderList headers_;
  std::string error_body_;
  std::size_t body_bytes_ = 0;
  std::optional<TransportError> objection_;  // Why we would not read on.
  bool is_judged_ = false;
  bool is_abandoned_ = false;
};

}  // namespace trimus::worker
