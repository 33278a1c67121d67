#pragma once

#include "coordinator/http/call.h"
#include "coordinator/monitoring/exposition.h"

// What /metrics says. docs/reference/topics/monitoring.md describes each metric. Labels hold companies and
// fixed words alone.
namespace trimus::coordinator {

// Of one company, or with none of each.
void expose_companies(Exposition& page, const Services& services, const std::optional<CompanyId>& only);
// What all companies share. It shows how busy they are, so it is not for any one of them.
void expose_instance(Exposition& page, const Services& services);

}  // namespace trimus::coordinator
