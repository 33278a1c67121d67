#pragma once

#include <functional>
#include <string>

#include "coordinator/client/git/local_git.h"
#include "coordinator/client/send/credentials.h"

namespace trimus::cli {

// Reads each object that `git rev-list --objects` listed, and throws InvalidInput for one that holds Trimus's
// own credentials. A file can be left out of a workspace, but not out of a commit. `progress` gets the share
// that is done.
void require_no_own_credentials(const LocalGit& git, const std::string& objects, const OwnCredentials& own,
                                const std::function<void(double)>& progress);

}  // namespace trimus::cli
