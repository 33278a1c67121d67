#pragma once

#include <cstddef>
#include <variant>

#include "worker/broker/broker.h"

namespace trimus::worker {

// Where a run's credential may come from.
struct CredentialSources {
  const ProviderApi& api;
  const CompanyId& company;
  const Environment& secrets;
  const ProviderConfig& provider;
  const Environment& worker_environment;
  std::size_t companies_served;
};

// The company's secret, else the worker's own if it is lent to that company, else how to supply one.
std::variant<Credential, Failure> choose_credential(const CredentialSources& sources);

}  // namespace trimus::worker
