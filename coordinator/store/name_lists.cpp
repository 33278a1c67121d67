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

}  // namespace trimus::coordinator
