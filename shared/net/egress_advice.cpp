#include "shared/net/egress_advice.h"

namespace trimus {

bool is_model_host(std::string_view name) {
  return name == "broker.trimus.internal" || name == "api.anthropic.com" || name == "api.openai.com";
}

std::string allow_command(const EgressRule& rule, std::string_view company) {
  std::string command = "trimus egress allow ";
  if (!company.empty()) command.append("--company ").append(company).append(" ");
  if (rule.allow_private) command += "--private ";
  // A Hostname holds nothing that a shell would act on, but it may start with a hyphen.
  const std::string text = rule.str();
  if (text.starts_with('-')) command += "-- ";
  return command + (rule.wildcard ? "'" + text + "'" : text);
}

}  // namespace trimus
