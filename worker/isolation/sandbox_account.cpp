#include "worker/isolation/sandbox_account.h"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

// Above what useradd hands out, below systemd's dynamic users, and within the 65,536 ids that a container or
// a remapped Docker engine has.
constexpr uid_t kFirstUnassignedId = 60'917;
constexpr uid_t kLastUnassignedId = 61'183;

using EntryStrings = std::array<char, 16384>;

// An entry that is too large to be returned exists too.
template <class Entry, class Lookup>
bool has_entry(const Lookup& lookup, uid_t id) {
  Entry entry{};
  Entry* found = nullptr;
  EntryStrings strings{};
  return lookup(id, &entry, strings.data(), strings.size(), &found) == ERANGE || found != nullptr;
}

// A user's rootless containers run as these.
bool is_subordinate(const char* file, uid_t id) {
  for (const std::string& line : split(read_kernel_file(file), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3) continue;
    const auto first = std::strtoull(fields[1].c_str(), nullptr, 10);
    if (id >= first && id - first < std::strtoull(fields[2].c_str(), nullptr, 10)) return true;
  }
  return false;
}

uid_t find_unassigned_id() {
  for (uid_t id = kFirstUnassignedId; id <= kLastUnassignedId; ++id) {
    if (!has_entry<passwd>(::getpwuid_r, id) && !has_entry<group>(::getgrgid_r, id) &&
        !is_subordinate("/etc/subuid", id) && !is_subordinate("/etc/subgid", id)) {
      return id;
    }
  }
  throw InvalidInput(
      fmt::format("this host has given out every id from {} to {}; set sandbox.user in worker.toml to an "
                  "account that nothing else uses",
                  kFirstUnassignedId, kLastUnassignedId));
}

}  // namespace

Account unassigned_account() {
  static const uid_t id = find_unassigned_id();
  return {id, id};
}

bool mode_grants(int rights, const std::filesystem::path& path, const Account& account) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return false;
  const unsigned group_or_others = file.st_gid == account.group ? file.st_mode >> 3U : file.st_mode;
  const unsigned granted = file.st_uid == account.user ? file.st_mode >> 6U : group_or_others;
  return (static_cast<unsigned>(rights) & ~granted) == 0;
}

bool can_enter(const std::filesystem::path& directory, const Account& account) {
  return !directory.has_relative_path() ||
         (mode_grants(X_OK, directory, account) && can_enter(directory.parent_path(), account));
}

std::optional<Account> find_account(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  EntryStrings strings{};
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return std::nullopt;
  return Account{entry.pw_uid, entry.pw_gid};
}

std::optional<Account> sandbox_account(const std::string& name) {
  if (::geteuid() != 0) return std::nullopt;
  if (name.empty()) return unassigned_account();
  const std::optional<Account> account = find_account(name);
  if (!account) throw InvalidInput("sandbox.user: this host has no user " + quote(name));
  if (account->user == 0 || account->group == 0) {
    throw InvalidInput("sandbox.user: " + quote(name) +
                       " has root's user or group; name an unprivileged one");
  }
  return account;
}

}  // namespace trimus::worker
