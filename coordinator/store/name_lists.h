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

}  // namespace trimus::coordinator
