#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/outcome.h"
#include "shared/model/redactor.h"
#include "shared/os/environment.h"
#include "worker/broker/model_gate.h"
#include "worker/broker/provider_api.h"
#include "worker/settings/provider_config.h"

namespace trimus::worker {

// What one run asks of its broker.
struct BrokerRequest {
  const ProviderApi* api = nullptr;  // Required.
  CompanyId company;
  Environment secrets;  // RunSecrets::for_worker.
  PriceList prices;     // The coordinator's. The worker's own are put over them.
  ModelRules models;
  std::optional<std::string> model;  // The one that it starts with, if that is known by its full name.
  // The run may make `max_turns` times `requests_for_each_turn` requests that the provider accepts.
  std::optional<std::uint64_t> max_turns;
  std::uint64_t requests_for_each_turn = 1;
  std::optional<double> max_budget_usd;
  // Both are called from the broker's threads, never after close() has returned, and must not block.
  // `stop_run` is called at most once, with provider_auth, quota_exhausted, rate_limited,
  // provider_unavailable, turn_limit, budget, or refused_by_host for a budget and a request without prices.
  // `on_notice` is for the run's log, and says each thing once.
  std::function<void(const Failure&)> stop_run = [](const Failure&) {};
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

// Why a run's cost is not known.
struct CostGap {
  std::string why;
  bool lacks_tokens = false;  // A reply went uncounted. Otherwise only a price is missing.
};

// One run's way to its provider: plain HTTP on the host's loopback, for whoever has the placeholder key. It
// serves the endpoints of one API. Any thread may call it. The destructor closes.
class Broker {
 public:
  virtual ~Broker() = default;

  virtual std::uint16_t port() const = 0;
  // Accepted as `x-api-key` or as a bearer token, whatever the kind of the real credential.
  virtual const std::string& placeholder_key() const = 0;
  // For choosing the variable that carries the placeholder, and for the redactor. Never for the run.
  virtual const Credential& credential() const = 0;
  // The longest that the broker may leave a request without a byte of its reply. A CLI must wait as long.
  virtual std::chrono::seconds longest_silence() const = 0;
  // Keeps these values out of every later request. Call it before the run gets the placeholder.
  virtual void redact(const std::vector<NamedValue>& secrets) = 0;

  // Of this run alone. Nothing until the provider has taken a request. The cost is set only if it is exact.
  virtual std::optional<Usage> usage() const = 0;
  virtual std::optional<CostGap> cost_gap() const = 0;
  // What `stop_run` was given, else what went wrong with the latest request if none has succeeded since. It
  // explains a CLI that failed; one that succeeded has recovered.
  virtual std::optional<Failure> failure() const = 0;
  // Whether there were more notices than `on_notice` is given.
  virtual bool has_dropped_notices() const = 0;

  // Ends every connection, to the run and to the provider, without waiting for either. usage() is then final.
  virtual void close() = 0;
};

// Opens a worker's brokers, which do not depend on it afterwards. Any thread may call it.
class Brokers {
 public:
  // `environment` is the worker's own: it holds the keys and the proxy settings.
  Brokers(ProvidersConfig config, Environment environment, std::size_t companies_served)
      : config_(std::move(config)),
        environment_(std::move(environment)),
        companies_served_(companies_served) {}

  // provider_auth, with the command that supplies a credential, if neither `secrets` nor the worker has one
  // for this company. A local adapter may then still use the host's login.
  std::optional<Failure> missing_credential(const ProviderApi& api, const CompanyId& company,
                                            const Environment& secrets) const;

  // Those of the providers' `base_url`s.
  std::set<std::string> hosts() const {
    return {config_.anthropic.base_url.endpoint.host, config_.openai.base_url.endpoint.host};
  }

  // Throws RunRefused: provider_auth for a missing credential or header, or refused_by_host for a budget that
  // no prices let it enforce.
  std::unique_ptr<Broker> open(BrokerRequest request) const;

 private:
  // The company's secret, else the worker's own if it is lent to that company. Throws RunRefused.
  Credential choose_credential(const ProviderApi& api, const CompanyId& company,
                               const Environment& secrets) const;

  ProvidersConfig config_;
  Environment environment_;
  std::size_t companies_served_;
};

}  // namespace trimus::worker
