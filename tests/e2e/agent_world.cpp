#include "tests/e2e/agent_world.h"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>

#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "tests/support/agent_clis.h"

namespace trimus::test {
namespace {

// The checkout may lie where the ordinary user cannot look.
std::string settings_for_copies(const fs::path& directory) {
  const fs::path packages = source_file("build/agent-clis/packages");
  const fs::path copy = directory / "clis";
  if (run_command({.argv = {"cp", "-al", packages, copy}, .environment = bare_environment()}, Deadline::max())
          .status != 0) {
    fs::remove_all(copy);
    must_run({"cp", "-a", packages, copy});
  }
  std::string settings;
  for (const AgentCli cli : {AgentCli::claude, AgentCli::codex}) {
    const fs::path program = copy / agent_cli(cli).lexically_relative(packages);
    settings += std::string(to_string(cli)) + ".command = '" + program.string() + "'\n";
  }
  return settings;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const AgentSetup& setup) {
  return stream << to_string(setup.adapter) << (setup.in_docker ? "_in_docker" : "")
                << (setup.account == Account::ordinary ? "_as_ordinary_user" : "");
}

std::ostream& operator<<(std::ostream& stream, const AgentRun& run) {
  return stream << run.state << ' ' << run.reason << ' ' << run.message << '\n' << run.out << run.err;
}

OwnNetwork::OwnNetwork() : original_(open_file("/proc/thread-self/ns/net", O_RDONLY)) {
  checked(::unshare(CLONE_NEWNET), "make a network namespace");
  must_run({"ip", "link", "set", "lo", "up"});
}

OwnNetwork::~OwnNetwork() { EXPECT_EQ(::setns(original_.get(), CLONE_NEWNET), 0); }

AgentWorld::AgentWorld(AgentSetup setup, InstanceOptions options)
    : setup_(setup),
      network_(isolation_of(setup.adapter) == Adapter::local ? std::make_unique<OwnNetwork>() : nullptr),
      image_(setup.in_docker ? std::make_unique<TestImage>(Libc::agent) : nullptr),
      subnet_(setup.in_docker ? std::make_unique<EgressSubnet>() : nullptr),
      instance_(std::move(options)) {
  git({"init", "--quiet"});
  write("notes.txt", "first\n");
  git({"add", "notes.txt"});
  git({"-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message",
       "Begin"});
}

WorkerHost& AgentWorld::start_worker(WorkerOptions options, bool lends_key) {
  options.account = setup_.account;
  if (network_) options.environment.emplace("TRIMUS_LOCAL_ADAPTERS", "allow");
  if (lends_key)
    options.environment.emplace(cli() == AgentCli::claude ? "ANTHROPIC_API_KEY" : "OPENAI_API_KEY",
                                kProviderKey);
  std::string config = std::exchange(options.config, {});
  if (subnet_)
    config += subnet_->toml() + "sandbox.runtime = 'docker'\nsandbox.image = '" + image_->name() + "'\n";
  for (const char* provider : {"anthropic", "openai"})
    config += std::string("providers.") + provider + ".base_url = '" + model_.url() + "'\n";

  WorkerHost& host = instance_.enrol_worker(std::move(options));
  host.configure(config + (setup_.account == Account::ordinary ? settings_for_copies(host.directory())
                                                               : agent_cli_settings()));
  host.start();
  worker_ = &host;
  return host;
}

std::string AgentWorld::submit(const std::string& prompt, const Json& config, const Arguments& flags) {
  const fs::path file = instance_.directory() / "task.json";
  replace_file(file, to_text({{"adapter", to_string(setup_.adapter)},
                              {"adapter_config", config},
                              {"prompt", prompt},
                              {"timeout_seconds", 100}}));
  return std::string(trim(instance_.must(Arguments{"submit", "-f", file} + flags)));
}

AgentRun AgentWorld::run(const std::string& prompt, const Json& config, const Arguments& flags) {
  const auto company = std::ranges::find(flags, "--company");
  return await(submit(prompt, config, flags), company == flags.end() ? "default" : *std::next(company));
}

std::string AgentWorld::why_it_waits(const Json& config, const Arguments& flags) {
  return instance_.json({"show", submit("Hello", config, flags)})["waiting_reason"].dump();
}

AgentRun AgentWorld::run_in_repository(const std::string& prompt, const Json& config) {
  return run(prompt, config, {"--workspace", repository()});
}

AgentRun AgentWorld::reply(const AgentRun& earlier, const std::string& prompt) {
  const CommandResult replied = instance_.trimus({"reply", earlier.id, "--prompt", prompt});
  const std::string latest = instance_.json({"list"}).at(0).at("id");
  if (latest == earlier.id) throw std::runtime_error("the reply was refused: " + replied.err);
  return await(latest);
}

AgentRun AgentWorld::await(const std::string& id, const std::string& company) {
  const Json task = instance_.await_end(id, company);
  const CommandResult log = instance_.trimus({"logs", id, "--company", company});
  const Json failure = task.at("failure").is_null() ? Json::object() : task.at("failure");
  return {
      id,      task.at("state"), failure.value("reason", ""), failure.value("message", ""), task.at("result"),
      log.out, log.err};
}

std::vector<ModelRequest> AgentWorld::model_requests() const {
  std::vector<ModelRequest> requests = model_.requests();
  std::erase_if(requests, [](const ModelRequest& request) {
    return request.method != "POST" || request.target.find("count_tokens") != std::string::npos;
  });
  return requests;
}

std::string AgentWorld::last_request() const {
  const std::vector<ModelRequest> requests = model_requests();
  return requests.empty() ? "" : requests.back().body;
}

std::string AgentWorld::git(const Arguments& arguments, std::string_view input) const {
  return must_run(Arguments{"git", "-C", repository()} + arguments, input);
}

void AgentWorld::write(const fs::path& name, const std::string& content) const {
  fs::create_directories((repository() / name).parent_path());
  replace_file(repository() / name, content, 0644);
}

}  // namespace trimus::test
