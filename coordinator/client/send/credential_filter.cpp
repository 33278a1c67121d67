#include "coordinator/client/send/credential_filter.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "shared/text/utf8.h"

namespace trimus::cli {
namespace {

bool has_entry(const fs::path& directory, const char* name) {
  std::error_code unreadable;
  return fs::exists(directory / name, unreadable);
}

bool is_coordinator_state(const fs::path& directory) {
  return (has_entry(directory, "trimus.db") || has_entry(directory, "coordinator.lock")) &&
         (has_entry(directory, "encryption.key") || has_entry(directory, "client.toml"));
}

// Whose state directory it is. Null if it is none.
const char* owner_of_state(const fs::path& directory) {
  if (has_entry(directory, "dev.lock") && is_coordinator_state(directory / "coordinator"))
    return "a coordinator's and a worker's";
  if (is_coordinator_state(directory)) return "a coordinator's";
  const bool is_worker = has_entry(directory, "identity.json") && has_entry(directory, "lock") &&
                         has_entry(directory, "journal");
  return is_worker ? "a worker's" : nullptr;
}

// The directories that may be state directories, each with a final slash. The root is the empty one.
std::set<std::string> suspected_directories(const WorkingTree& tree) {
  constexpr std::string_view kSigns[] = {"trimus.db",   "coordinator.lock", "encryption.key", "ca.pem",
                                         "client.toml", "identity.json",    "dev.lock"};
  std::set<std::string> directories;
  for (const WorkingTree::File& file : tree.files()) {
    if (std::ranges::count(kSigns, file.name()) > 0)
      directories.insert(file.path.substr(0, file.path.size() - file.name().size()));
  }
  return directories;
}

std::string never_sent(std::string_view path, std::string_view why) {
  return left_out(path, why) + ", and is never uploaded";
}

}  // namespace

CredentialFilter::CredentialFilter(const std::vector<fs::path>& state_directories,
                                   const Environment& environment) {
  own_.add_encryption_key(variable(environment, "TRIMUS_ENCRYPTION_KEY").value_or(""));
  for (const fs::path& directory : state_directories) learn_key_in(directory);
}

void CredentialFilter::learn_key_in(const fs::path& directory) {
  const UniqueFd file(
      ::open((directory / "encryption.key").c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::array<char, 4096> text{};
  if (const ssize_t size = file ? ::pread(file.get(), text.data(), text.size(), 0) : 0; size > 0)
    own_.add_encryption_key(without_bom({text.data(), static_cast<std::size_t>(size)}));
}

void CredentialFilter::remove_state(WorkingTree& tree) {
  for (const std::string& directory : suspected_directories(tree)) {
    learn_key_in(tree.directory() / directory);
    // The workspace itself may be one, after `trimus dev --dir .`. Then its files are judged one by one.
    const char* owner = directory.empty() ? nullptr : owner_of_state(tree.directory() / directory);
    const auto is_inside = [&](const WorkingTree::File& file) {
      return file.path.starts_with(directory) || (file.is_directory() && file.path + '/' == directory);
    };
    if (owner != nullptr && std::erase_if(tree.files(), is_inside) > 0)
      removed_.push_back(never_sent(directory, fmt::format("holds {} keys and data", owner)));
  }
  std::set<std::string> stores;
  std::erase_if(tree.files(), [&](const WorkingTree::File& file) {
    const std::string store(file.is_directory() ? store_holding(file.path + '/') : store_holding(file.path));
    if (!store.empty()) stores.insert(store);
    return !store.empty();
  });
  for (const std::string& store : stores) removed_.push_back(never_sent(store, "is a coordinator's store"));
}

std::vector<std::string> CredentialFilter::report(const WorkingTree& tree) const {
  std::vector<std::string> lines = removed_;
  std::vector<std::string> likely;
  for (const WorkingTree::File& file : tree.files()) {
    if (file.state != WorkingTree::File::State::read || tree.sends(file)) continue;
    if (file.verdict == Verdict::own) {
      lines.push_back(never_sent(file.path, "holds a Trimus token or key"));
    } else {
      likely.push_back(left_out(file.path, "may hold credentials"));
    }
  }
  lines.insert(lines.end(), likely.begin(), likely.end());
  if (!likely.empty())
    lines.emplace_back("to send such a file, add --include PATH; to stop this notice, list it in .gitignore");
  return lines;
}

}  // namespace trimus::cli
