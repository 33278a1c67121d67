#include "worker/broker/model_gate.h"

#include <algorithm>

#include "shared/http/error.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// A test of whether a pattern covers `model`, which must outlive it.
auto covering(const std::string& model) {
  return [&model](const std::string& pattern) {
    return matches_glob(pattern, model) || pattern == undated_model(model);
  };
}

}  // namespace

void ModelGate::admit(const std::string& model) {
  const std::lock_guard lock(mutex_);
  // A gateway may take a list or a pattern for a name, and ask every model that it covers.
  if (model.find_first_of(",* ") == model.npos && allows(model)) return;
  throw http::Error(400, "not_allowed",
                    "this run may not use the model " + quote(model) +
                        "; its task or agent can allow it with adapter_config.allowed_models");
}

ModelRole ModelGate::role_of(const std::string& model) {
  const std::lock_guard lock(mutex_);
  if (!main_ && std::ranges::none_of(rules_.side_models, covering(model))) main_ = model;
  if (!main_ || !covering(model)(*main_)) return ModelRole::side;
  return rules_.cli_falls_back ? ModelRole::replaceable : ModelRole::main;
}

bool ModelGate::allows(const std::string& model) {
  const auto covers = covering(model);
  if (std::ranges::any_of(rules_.side_models, covers)) return true;
  if (rules_.cli_chooses && !chosen_) chosen_ = model;
  if (std::ranges::any_of(rules_.patterns, covers)) return true;
  if (const auto alias = std::ranges::find_if(rules_.aliases, covers); alias != rules_.aliases.end()) {
    std::erase(rules_.aliases, std::string(*alias));  // A copy, since erasing moves the elements.
    rules_.patterns.push_back(model);
    return true;
  }
  return chosen_ && (model == *chosen_ || costs_no_more(model, *chosen_));
}

bool ModelGate::costs_no_more(const std::string& model, const std::string& than) const {
  const std::optional<Prices> own = prices_.find({model});
  const std::optional<Prices> other = prices_.find({than});
  return own && other && own->input <= other->input && own->output <= other->output;
}

}  // namespace trimus::worker
