#include "worker/isolation/container/container_isolation.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/text/strings.h"
#include "worker/isolation/sandbox_account.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/isolation/tools.h"

namespace trimus::worker {
namespace {

// The account that a native sandbox has on the host, so that one directory can serve either.
Account unprivileged_account(const std::string& sandbox_user) {
  return sandbox_account(sandbox_user).value_or(Account{::geteuid(), ::getegid()});
}

class ContainerIsolation : public Isolation {
 public:
  explicit ContainerIsolation(std::shared_ptr<ContainerHost> host) : host_(std::move(host)) {}

  AdapterSupport support() const override { return host_->support(); }
  void remove_leftovers() final { host_->remove_leftovers(); }

  std::unique_ptr<Execution> start(Launch launch) final {
    try {
      host_->check_limits(launch.limits);
      return contain(std::move(launch));
    } catch (const RunRefused& refusal) {
      throw RunRefused(host_->explained(refusal.failure()));
    } catch (const EngineError& error) {
      throw RunRefused(host_->explained(
          {reason::kEngineError, fmt::format("cannot start the container: {}", error.what())}));
    } catch (const std::exception& error) {
      throw RunRefused({reason::kRefusedByHost, fmt::format("cannot start the container: {}", error.what())});
    }
  }

  std::string tools(const Launch& launch) final {
    try {
      return tools_in_image(launch);
    } catch (const EngineError& error) {
      throw RunRefused({reason::kEngineError, fmt::format("cannot examine the image: {}", error.what())});
    }
  }

 protected:
  ContainerHost& host() const { return *host_; }

 private:
  virtual std::unique_ptr<Execution> contain(Launch launch) = 0;
  virtual std::string tools_in_image(const Launch& launch) = 0;

  std::shared_ptr<ContainerHost> host_;
};

class DockerAdapter final : public ContainerIsolation {
 public:
  DockerAdapter(std::shared_ptr<ContainerHost> host, const SandboxConfig& sandbox)
      : ContainerIsolation(std::move(host)), sandbox_user_(sandbox.user) {}

  std::map<std::string, std::optional<std::string>> networks() const override {
    std::map<std::string, std::optional<std::string>> offered;
    for (const std::string& name : host().config().networks) {
      offered[name] = name == kEgressNetwork ? host().egress_fault() : std::nullopt;
    }
    return offered;
  }

 private:
  std::string tools_in_image(const Launch& launch) override {
    return host().image(launch.container.value().image, launch).id;
  }

  std::unique_ptr<Execution> contain(Launch launch) override {
    if (!launch.container) throw RunRefused({reason::kRefusedByHost, "the task names no image"});
    const ContainerSpec spec = *launch.container;
    const Image image = host().image(spec.image, launch);
    if (launch.command.empty()) launch.command = image.command;
    if (launch.uses_entrypoint)
      launch.command.insert(launch.command.begin(), image.entrypoint.begin(), image.entrypoint.end());
    if (launch.command.empty()) {
      throw RunRefused(
          {reason::kCommandNotFound,
           "the task has no command, and its image has neither ENTRYPOINT nor CMD; set `command`"});
    }
    if (const auto path = variable(image.environment, "PATH");
        path && has_workspace_home(launch.environment)) {
      launch.environment.emplace("PATH", path_prefix({}, launch.environment) + *path);
    }
    Containment containment{.policy = {.network = {.name = spec.network}, .writable_root = spec.writable},
                            .missing_program_remedy = "the image " + quote(spec.image) + " must hold it"};
    // With no capability, even the image's root could not write there, or read what another run has.
    if (!launch.volumes.empty() || std::ranges::any_of(launch.mounts, &Mount::writable)) {
      containment.policy.account = unprivileged_account(sandbox_user_);
    }
    return host().start(std::move(launch), image, std::move(containment));
  }

  std::string sandbox_user_;
};

class DockerSandbox final : public ContainerIsolation {
 public:
  DockerSandbox(std::shared_ptr<ContainerHost> containers, const SandboxConfig& config)
      : ContainerIsolation(std::move(containers)),
        image_(config.image),
        extra_path_(config.path),
        policy_{.network = {.name = kEgressNetwork},
                .account = unprivileged_account(config.user),
                .hostname = "sandbox",
                .mounts = extra_mounts(config.read_only_paths, host().context().home)} {
    if (!image_) built_image();
  }

  AdapterSupport support() const override {
    AdapterSupport support = host().support();
    support.unavailable = host().egress_fault();
    return support;
  }

 private:
  Image built_image() const {
    if (std::optional<Image> image = find_image(host().engine(), kDefaultSandboxImage))
      return std::move(*image);
    throw RunRefused(
        {reason::kImageUnavailable,
         fmt::format("Docker has no image {0}; run `docker build -t {0} - < install/sandbox.Dockerfile` "
                     "or set sandbox.image, then restart the worker",
                     kDefaultSandboxImage)});
  }

  Image image_for(const Launch& launch) const {
    return image_ ? host().image(*image_, launch) : built_image();
  }

  std::string tools_in_image(const Launch& launch) override {
    std::vector<std::filesystem::path> added = extra_path_;
    for (const Mount& mount : policy_.mounts) added.push_back(mount.source);
    return image_for(launch).id + (added.empty() ? "" : describe_tools(added));
  }

  std::unique_ptr<Execution> contain(Launch launch) override {
    const Image image = image_for(launch);
    // The image knows best where its programs are.
    if (const auto path = variable(image.environment, "PATH")) {
      launch.environment.emplace("PATH", path_prefix(extra_path_, launch.environment) + *path);
    }
    launch.environment = sandbox_environment(extra_path_, std::move(launch.environment));
    return host().start(std::move(launch), image,
                        {.policy = policy_,
                         .directory = kSandboxHome,
                         .missing_program_remedy =
                             "a sandbox sees only the programs in sandbox.image, so add others to that, or "
                             "to sandbox.read_only_paths and sandbox.path in worker.toml"});
  }

  std::optional<std::string> image_;
  std::vector<std::filesystem::path> extra_path_;
  ContainerPolicy policy_;
};

}  // namespace

std::unique_ptr<Isolation> make_docker_isolation(std::shared_ptr<ContainerHost> host,
                                                 const SandboxConfig& sandbox) {
  return std::make_unique<DockerAdapter>(std::move(host), sandbox);
}

std::unique_ptr<Isolation> make_docker_sandbox(std::shared_ptr<ContainerHost> host,
                                               const SandboxConfig& config) {
  return std::make_unique<DockerSandbox>(std::move(host), config);
}

}  // namespace trimus::worker
