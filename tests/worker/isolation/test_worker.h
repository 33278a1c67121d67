#pragma once

#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "shared/os/files.h"
#include "tests/support/egress_subnet.h"
#include "tests/support/expectations.h"
#include "tests/support/test_registry.h"
#include "worker/egress/egress.h"
#include "worker/images/image_sandbox.h"
#include "worker/images/image_store.h"
#include "worker/isolation/catalog/isolations.h"

// The part of a worker that confines runs, with the real launcher, bubblewrap, Docker engine and gateway.
namespace trimus::worker {

enum class Kind { host, sandbox, docker_sandbox, docker, image_sandbox };
inline bool is_container(Kind kind) { return kind == Kind::docker_sandbox || kind == Kind::docker; }

// An isolation, and the account that its worker runs under.
struct Subject {
  Kind kind = Kind::host;
  bool as_root = false;
};
std::ostream& operator<<(std::ostream& stream, const Subject& subject);

// Each of these isolations, as root and, unless it needs Docker, as an ordinary user.
std::vector<Subject> subjects(std::initializer_list<Kind> kinds);

struct Ended {
  Exit exit;
  std::string out;
  std::string err;

  std::string reason() const { return exit.failure ? exit.failure->reason : ""; }
  std::string message() const { return exit.failure ? exit.failure->message : ""; }
};

// A started run and the far ends of its streams. Waiting too long throws.
class TestRun {
 public:
  TestRun(Isolation& isolation, Launch launch, std::string_view input = {});

  Execution& execution() { return *execution_; }
  // The next line of stdout, without its end.
  std::string line();
  // Throws if anything still holds stdout or stderr afterwards.
  Ended finish();

 private:
  bool pump();

  UniqueFd out_;
  UniqueFd err_;
  Ended ended_;
  std::unique_ptr<Execution> execution_;
};

// A launch with the limits that a worker gives by default.
Launch command_launch(Kind kind, std::vector<std::string> command, const std::string& image);

// The host's processes that have `word` in this file of theirs under /proc.
std::vector<pid_t> processes_showing(const std::string& word, const char* file = "cmdline");

// The cgroups that this worker has made and not removed.
std::vector<fs::path> cgroups_of(const WorkerId& worker);

// Makes this program a worker that runs `script`, prints its first line and waits to be killed. `toml` has
// its `sandbox` and `docker` tables.
std::vector<std::string> holding_worker_argv(const HostContext& context, Kind kind, const std::string& toml,
                                             const std::string& script);

// The native sandbox on `sandbox.image`, fetched as a task's image is.
struct OnImage {
  OnImage(const HostContext& context, const SandboxConfig& settings, Isolation& native);

  WorkerConfig config;
  ImageStore store;
  ImageSandbox sandbox;
};

class IsolationTest : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Made on first use, from the members below.
  Isolation& isolation();
  // Makes the next use start afresh, as a restarted worker does.
  void restart() {
    on_image_.reset();
    isolations_ = {};
  }

  Launch command(std::vector<std::string> argv) const {
    return command_launch(GetParam().kind, std::move(argv), config_.image.value_or(""));
  }
  Launch shell(const std::string& script) const { return command({"sh", "-c", script}); }
  Ended run(Launch launch, std::string_view input = {});
  // The stdout of a script that must succeed.
  std::string output_of(const std::string& script);
  // The failure with which start() refuses it, or an empty one.
  Failure refusal_of(Launch launch);

  // The settings of a worker with this isolation and that egress network.
  std::string worker_toml(const std::optional<test::EgressSubnet>& subnet) const;
  // Runs from now on use an image that has these lines in its Dockerfile.
  void use_image(const std::vector<std::string>& changes);

  // A 0700 directory that holds TRIMUS_HOME.
  const fs::path& scratch() const { return scratch_->path(); }

  HostContext context_{.worker = WorkerId::generate()};
  std::optional<test::EgressSubnet> subnet_;
  SandboxConfig config_;
  DockerConfig docker_config_;
  EgressConfig egress_config_;
  std::optional<Egress> egress_;

 private:
  std::optional<test::TestImage> image_;
  bool left_root_ = false;
  std::optional<TemporaryDirectory> scratch_;
  std::optional<test::TestRegistry> registry_;
  Isolations isolations_;
  std::optional<OnImage> on_image_;
};

}  // namespace trimus::worker
