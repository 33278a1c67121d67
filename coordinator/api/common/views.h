#pragma once

#include "coordinator/store/denials.h"

// What the objects of several subjects have in common.
namespace trimus::coordinator {

// In an agent or a task's spec. Keys are often put in `env`, `headers` and URLs, although secrets are the
// place for them.
void hide_private_values(Json& holder);

Json denial_view(const DenialEvent& event);
Json storage_view(Snapshot& db, const CompanyId& company);

}  // namespace trimus::coordinator
