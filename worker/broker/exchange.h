#pragma once

#include <string>
#include <string_view>

#include "worker/broker/key_scrubber.h"
#include "worker/broker/ledger.h"
#include "worker/broker/meter.h"
#include "worker/broker/provider_client.h"

namespace trimus::worker {

class RunStream;

// Answers with an error of the broker's own, in a form that every CLI shows. Whoever reads the run's
// output can see `message`, so it tells nothing of the provider's address or the credential.
void send_error(RunStream& run, int status, std::string_view message);

// Carries one checked request to the provider and its reply to the run, and tells the ledger how it went. The
// ledger always hears before the run does, which may exit at once.
class Exchange {
 public:
  struct Parties {
    RunStream& run;
    Ledger::Entry& entry;
    const ProviderConfig& provider;
    const Credential& credential;
    const ProviderApi& api;
    // Usage is reported last, so a budget would be charged the worst case of a reply that the run left.
    bool read_to_the_end;
  };

  explicit Exchange(const Parties& parties)
      : parties_(parties), meter_(parties.api), scrubber_(parties.credential.value) {}

  void perform(ProviderClient& client, ProviderCall call);

 private:
  bool on_head(int status, const HeaderList& headers);
  bool on_body(std::string_view bytes);
  void note_reading();
  void finish_reply(const std::optional<TransportError>& error);
  void relay_error();
  void relay_rate_limit(const Failure& failure);
  void fail_in_transport(const TransportError& error);
  std::string quotation(const ProviderError& error) const;

  Parties parties_;
  Meter meter_;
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
