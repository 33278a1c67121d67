#pragma once

#include <optional>
#include <string>

#include "worker/isolation/launcher.h"

// Whom confined runs are on the host. Any program with the same ids can read a run's secrets and files, so
// by default they are ids that no account has. These throw InvalidInput.
namespace trimus::worker {

// The same on every host, unless a user, a group or a subordinate range has that id there. So workers can
// share a volume.
Account unassigned_account();

// For `sandbox.user`, which is empty if it is not set. Nothing for a worker that is not root: its sandboxes
// run as itself.
std::optional<Account> sandbox_account(const std::string& name);

// Whether the file's mode gives `account`, which has only one group, the `rights` of access(2). An access
// control list may grant more, so a "no" is not certain.
bool mode_grants(int rights, const std::filesystem::path& path, const Account& account);

// The same for the right to enter `directory`, and each one above it.
bool can_enter(const std::filesystem::path& directory, const Account& account);

// Nothing if the host has no user of that name.
std::optional<Account> find_account(const std::string& name);

}  // namespace trimus::worker
