#include "shared/model/outcome.h"

#include "shared/json/json_of.h"
#include "shared/text/enum_names.h"

namespace trimus {
namespace {

constexpr EnumNames<State, 7> kStates{"state",
                                      {{{State::queued, "queued"},
                                        {State::running, "running"},
                                        {State::succeeded, "succeeded"},
                                        {State::failed, "failed"},
                                        {State::timed_out, "timed_out"},
                                        {State::cancelled, "cancelled"},
                                        {State::lost, "lost"}}}};

}  // namespace

std::string_view to_string(State state) { return kStates.name_of(state); }
State parse_state(std::string_view text) { return kStates.parse(text); }

Outcome Outcome::read(const Field& object) {
  Outcome outcome{.state = object.at("state").parsed(parse_state)};
  if (!has_ended(outcome.state)) object.at("state").fail("an outcome needs a final state");
  if (const auto code = object.find("exit_code")) outcome.exit_code = static_cast<int>(code->integer(0, 255));
  if (const auto failure = object.find("failure")) {
    outcome.failure = Failure{failure->at("reason").text(), failure->at("message").text()};
  }
  if (const auto result = object.find("result")) outcome.result = RunResult::read(*result);
  return outcome;
}

Json Outcome::to_json() const {
  Json json = {{"state", to_string(state)}, {"exit_code", json_of(exit_code)}, {"failure", nullptr}};
  if (failure) json["failure"] = {{"reason", failure->reason}, {"message", failure->message}};
  if (result) json["result"] = result->to_json();
  return json;
}

}  // namespace trimus
