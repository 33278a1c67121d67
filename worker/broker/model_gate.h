#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/prices.h"

namespace trimus::worker {

// The models that a run may ask. `*` matches any text, and a name covers its dated versions.
struct ModelRules {
  std::vector<std::string> patterns;
  std::vector<std::string> side_models;  // Patterns for those that the CLI gives small jobs to.
  // Only the CLI knows which model an alias stands for, so each admits the first that it matches, and no
  // other.
  std::vector<std::string> aliases;
  // The CLI picks: the run may use the first model that it asks, side models apart, and any that costs no
  // more.
  bool cli_chooses = true;
};

// Holds one run to its rules. Any thread may call it. `prices` must outlive it.
class ModelGate {
 public:
  ModelGate(ModelRules rules, const PriceList& prices) : prices_(prices), rules_(std::move(rules)) {}

  // Throws http::Error.
  void admit(const std::string& model);

 private:
  bool allows(const std::string& model);
  bool costs_no_more(const std::string& model, const std::string& than) const;

  const PriceList& prices_;
  std::mutex mutex_;
  ModelRules rules_;  // An alias that has been used has become a name among the patterns.
  std::optional<std::string> chosen_;
};

}  // namespace trimus::worker
