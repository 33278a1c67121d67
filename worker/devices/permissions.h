#pragma once

#include <ctime>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "worker/isolation/launcher.h"

namespace trimus::worker {

// Why a device node or a volume cannot be given to runs.
struct Unfit : std::runtime_error {
  Unfit(const std::string& cause, std::string cure) : std::runtime_error(cause), remedy(std::move(cure)) {}
  std::string remedy;
};

// Whether a confined run may use the file, with `rights` as for access(2). `account` is whom a root
// worker's runs are, and has only one group. An access control list is taken to grant it what the mode does
// not.
bool confined_runs_may(int rights, const std::filesystem::path& path, const std::optional<Account>& account);

// By the coarse clock that stamps files.
timespec file_clock_now();

// Gives `account` what root has made beneath `directory` since then, where the file system records that.
// Throws std::system_error.
void hand_over_new_files(const std::filesystem::path& directory, const timespec& since,
                         const Account& account);

// Gives `account` what `former` owns in `directory`, and the directory last, so that a call that is cut short
// can be repeated. Files keep any other group than `former`'s. Throws std::system_error.
void hand_over_files_of(const std::filesystem::path& directory, const Account& former,
                        const Account& account);

}  // namespace trimus::worker
