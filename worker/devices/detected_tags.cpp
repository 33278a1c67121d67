#include "worker/devices/detected_tags.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>
#include <future>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/devices/inquiry.h"
#include "worker/programs/installation.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kLongestValue = 100;
constexpr std::size_t kMostTags = 64;
constexpr std::chrono::seconds kVersionTimeout{15};

// Each run of characters that a tag cannot hold becomes one dash.
std::string tag_of(std::string_view name, std::string_view text) {
  std::string words = to_lower(text.substr(0, kLongestValue));
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_' && c != '+'; }, ',');
  const std::string value = join(split_list(words), "-");
  return value.empty() ? std::string(name) : fmt::format("{}={}", name, value);
}

std::string cli_tag(AgentCli cli, const CliConfig& config, const Environment& worker) {
  try {
    // With a home of its own, it finds no login and leaves nothing in the account's.
    const TemporaryDirectory home;
    Command command{.argv = {find_installation(cli, config, worker).program, "--version"},
                    .environment = {{"HOME", home.path()}},
                    .directory = home.path()};
    if (const auto path = variable(worker, "PATH")) command.environment["PATH"] = *path;
    const CommandResult result = inquire(std::move(command), kVersionTimeout);
    return version_tag(to_string(cli), result.status == 0 ? result.out : "");
  } catch (const std::runtime_error& error) {
    log::warn("cannot learn the version of {}: {}", to_string(cli), error.what());
    return std::string(to_string(cli));
  }
}

}  // namespace

std::string gpu_tag(std::string_view model) {
  const std::string name = to_lower(trim(model));
  return tag_of("gpu", name.starts_with("nvidia ") ? name.substr(name.find(' ')) : name);
}

std::string version_tag(std::string_view name, std::string_view output) {
  for (std::string_view word : split(output.substr(0, output.find('\n')), ' ')) {
    if (word.starts_with('v')) word.remove_prefix(1);
    if (word.find_first_of("0123456789") == 0 && word.find('.') != word.npos) return tag_of(name, word);
  }
  return std::string(name);
}

TagSet detect_tags(const HostProfile& profile, const ClisConfig& clis, const Environment& worker) {
  std::vector<std::future<std::string>> versions;
  for (const AgentCli cli : agent_clis()) {
    const auto offers_it = [&](const auto& entry) {
      return cli_of(entry.first) == cli && !entry.second.unavailable;
    };
    if (std::ranges::any_of(profile.adapters, offers_it))
      versions.push_back(
          std::async(std::launch::async, [&, cli] { return cli_tag(cli, clis.of(cli), worker); }));
  }
  utsname system{};
  ::uname(&system);
  TagSet tags{tag_of("os", system.sysname), tag_of("arch", system.machine)};
  for (auto& version : versions) tags.insert(version.get());
  for (const GpuDevice& gpu : profile.gpus) {
    if (tags.size() < kMostTags) tags.insert(gpu_tag(gpu.model));
  }
  return tags;
}

}  // namespace trimus::worker
