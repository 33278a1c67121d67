#include "coordinator/backup/other_stores.h"

#include <algorithm>

#include "coordinator/instance/state_directory.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/trust.h"
#include "shared/log/log.h"

namespace trimus::coordinator {
namespace {

struct Candidate {
  std::string name;
  Connect connect;
  bool is_current = false;
};

Candidate sqlite_candidate(const fs::path& file, bool is_current) {
  return {file.string(), [file](Connection::Mode mode) { return open_sqlite(file, mode); }, is_current};
}

// Oldest first. Both kinds of name end in the time at which the store was set aside.
std::vector<Candidate> find_candidates(const fs::path& directory,
                                       const std::optional<std::string>& database_url) {
  std::multimap<std::string, fs::path> set_aside;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    const std::string time = name.substr(name.find('-') + 1);
    // One that cannot be looked into is tried, so that it is reported.
    std::error_code closed;
    if (name.starts_with("replaced-") && (fs::exists(entry.path() / kStoreFile, closed) || closed))
      set_aside.emplace(time, entry.path() / kStoreFile);
    if (name.starts_with("migrated-") && name.ends_with(".db")) set_aside.emplace(time, entry.path());
  }
  std::vector<Candidate> candidates;
  candidates.reserve(set_aside.size() + 2);
  for (const auto& [time, file] : set_aside) candidates.push_back(sqlite_candidate(file, false));
  if (database_url) candidates.push_back({"the database", database_at(*database_url), true});
  if (fs::exists(directory / kStoreFile))
    candidates.push_back(sqlite_candidate(directory / kStoreFile, true));
  return candidates;
}

bool is_same_instance(Snapshot& backup, Snapshot& other) {
  if (other.engine().is_shared && !has_schema(other)) return false;
  return find_authority(other) && first_authority_fingerprint(other) == first_authority_fingerprint(backup);
}

}  // namespace

OtherStores consult_other_stores(Snapshot& backup, const fs::path& directory,
                                 const std::optional<std::string>& database_url, LaterHistory& known) {
  OtherStores stores;
  bool missed_a_current_one = false;
  for (const Candidate& candidate : find_candidates(directory, database_url)) {
    std::optional<std::string> fault;
    try {
      const auto connection = candidate.connect(Connection::Mode::read);
      connection->begin();
      Snapshot other(*connection);
      if (!is_same_instance(backup, other)) continue;
      fault = known.learn(backup, other, candidate.is_current);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (fault)
      log::warn("cannot learn from {} all that has happened since the backup: {}", candidate.name, *fault);
    (fault ? stores.unreadable : stores.read).push_back(candidate.name);
    if (candidate.is_current) ++stores.current;
    missed_a_current_one |= candidate.is_current && fault.has_value();
  }
  stores.knows_the_present = stores.current > 0 && !missed_a_current_one;
  return stores;
}

}  // namespace trimus::coordinator
