#include "coordinator/store/name_lists.h"

#include "shared/text/strings.h"

namespace trimus::coordinator {

std::string joined(const std::set<std::string>& names) { return join({names.begin(), names.end()}, ","); }

std::string joined(const std::set<CompanyId>& companies) {
  std::string text;
  for (const CompanyId& company : companies) text += (text.empty() ? "" : ",") + company.str();
  return text;
}

std::set<CompanyId> take_companies(Row& row) {
  std::set<CompanyId> companies;
  for (const std::string& name : split_list(row.text())) companies.insert(CompanyId::parse(name));
  return companies;
}

std::set<std::string> take_names(Row& row) {
  const std::vector<std::string> names = split_list(row.text());
  return {names.begin(), names.end()};
}

std::string and_agent_among(const std::set<std::string>& agents, Parameters& parameters) {
  if (agents.empty()) return {};
  std::vector<std::string> placeholders;
  placeholders.reserve(agents.size());
  for (const std::string& agent : agents) placeholders.push_back(parameters.add(agent));
  return " AND agent IN (" + join(placeholders, ", ") + ")";
}

}  // namespace trimus::coordinator
