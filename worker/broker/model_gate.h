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
  // The CLI turns to another model when the provider does not serve its main one.
  bool cli_falls_back = false;
};

// What a model is to a run.
enum class ModelRole {
  main,         // The run cannot go on without it.
  replaceable,  // The main one, of a CLI that can fall back.
  side,         // A subagent's, or one for small jobs.
};

// Holds one run to its rules. Any thread may call it. `prices` must outlive it.
class ModelGate {
 public:
  // Unless `main` is given, the main model is the first that the run asks, side models apart.
  ModelGate(ModelRules rules, std::optional<std::string> main, const PriceList& prices)
      : prices_(prices), rules_(std::move(rules)), main_(std::move(main)) {}

  // Throws http::Error.
  void admit(const std::string& model);
  // Of a model that was admitted.
  ModelRole role_of(const std::string& model);

 private:
  bool allows(const std::string& model);
  bool costs_no_more(const std::string& model, const std::string& than) const;

  const PriceList& prices_;
  std::mutex mutex_;
  ModelRules rules_;  // An alias that has been used has become a name among the patterns.
  std::optional<std::string> chosen_;
  std::optional<std::string> main_;
};

}  // namespace trimus::worker
