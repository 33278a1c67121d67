#pragma once

#include <set>
#include <string>

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// Sets of names, each kept in one column with commas between.
namespace trimus::coordinator {

std::string joined(const std::set<std::string>& names);
std::string joined(const std::set<CompanyId>& companies);
std::set<std::string> take_names(Row& row);
std::set<CompanyId> take_companies(Row& row);

// " AND agent IN (...)", for a table with that column. With no agents there is no such limit, and it is
// empty.
std::string and_agent_among(const std::set<std::string>& agents, Parameters& parameters);

}  // namespace trimus::coordinator
