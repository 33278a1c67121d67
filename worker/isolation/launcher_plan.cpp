#include <stdexcept>

#include "shared/text/strings.h"
#include "worker/isolation/launcher.h"

namespace trimus::worker {
std::filesystem::path staged_path(std::size_t index) {
  return std::filesystem::path(kStagingDirectory) / std::to_string(index);
}

std::vector<std::string> LauncherPlan::to_argv() const {
  std::vector<std::string> argv{"/proc/self/fd/" + std::to_string(kLauncherProgramFd)};
  if (private_network) argv.emplace_back("private-network");
  if (cgroup_v2) argv.emplace_back("cgroup-v2");
  for (const auto& cgroup : cgroups) argv.push_back("cgroup=" + cgroup.string());
  if (account)
    argv.push_back("account=" + std::to_string(account->user) + ":" + std::to_string(account->group));
  for (const auto& path : staged) argv.push_back("stage=" + path.string());
  for (const int fd : held) argv.push_back("hold=" + std::to_string(fd));
  argv.emplace_back("--");
  argv.insert(argv.end(), program.begin(), program.end());
  return argv;
}

LauncherPlan LauncherPlan::from_argv(const std::vector<std::string>& argv) {
  LauncherPlan plan;
  auto word = argv.begin() + (argv.empty() ? 0 : 1);
  for (; word != argv.end() && *word != "--"; ++word) {
    const std::string value = word->substr(word->find('=') + 1);
    if (*word == "private-network") {
      plan.private_network = true;
    } else if (*word == "cgroup-v2") {
      plan.cgroup_v2 = true;
    } else if (word->starts_with("cgroup=")) {
      plan.cgroups.emplace_back(value);
    } else if (word->starts_with("account=")) {
      const std::vector<std::string> ids = split(value, ':');
      plan.account = {static_cast<uid_t>(std::stoul(ids.at(0))), static_cast<gid_t>(std::stoul(ids.at(1)))};
    } else if (word->starts_with("stage=")) {
      plan.staged.emplace_back(value);
    } else if (word->starts_with("hold=")) {
      plan.held.push_back(std::stoi(value));
    } else {
      throw std::invalid_argument("the launcher does not know " + *word);
    }
  }
  if (argv.end() - word < 2) throw std::invalid_argument("the launcher was given no program");
  plan.program.assign(word + 1, argv.end());
  return plan;
}

}  // namespace trimus::worker
