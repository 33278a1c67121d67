#include "tests/worker/isolation/test_worker.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"
#include "tests/support/machine.h"
#include "worker/isolation/cgroup_parent.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {
namespace {

constexpr uid_t kOrdinaryId = 54321;
constexpr const char* kHoldFlag = "--hold-run";

Isolation& pick(const Isolations& isolations, Kind kind) {
  if (kind == Kind::docker) return *isolations.docker;
  return kind == Kind::host ? *isolations.host : *isolations.sandbox;
}

// False if the pipe has nothing more for now. Closes it at its end.
bool take(UniqueFd& pipe, std::string& text) {
  std::array<char, 16384> buffer{};
  const auto count = pipe ? read_some(pipe.get(), buffer) : std::nullopt;
  if (count == 0U) pipe.reset();
  text.append(buffer.data(), count.value_or(0));
  return count > 0U;
}

UniqueFd pipe_from(UniqueFd& theirs) {
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.read.get());
  theirs = std::move(pipe.write);
  return std::move(pipe.read);
}

std::pair<SandboxConfig, DockerConfig> read_settings(const std::string& toml) {
  const Json document = parse_document(toml);
  return {read_keys(SandboxConfig::table(), Field(document).section("sandbox")),
          read_keys(DockerConfig::table(), Field(document).section("docker"))};
}

int hold_run(const std::vector<std::string>& argv) {
  const HostContext context{WorkerId::parse(argv.at(2)), argv.at(3), current_environment()};
  const auto kind = static_cast<Kind>(std::stoi(argv.at(4)));
  Egress egress({});
  const auto [sandbox, docker] = read_settings(argv.at(5));
  const Isolations isolations = make_isolations(context, sandbox, egress, docker);
  std::optional<OnImage> on_image;
  if (kind == Kind::image_sandbox) on_image.emplace(context, sandbox, *isolations.sandbox);
  TestRun run(on_image ? on_image->sandbox : pick(isolations, kind),
              command_launch(kind, {"sh", "-c", argv.at(6)}, sandbox.image.value_or("")));
  write_all(STDOUT_FILENO, run.line() + "\n");
  EventFd().wait_until(Clock::now() + 2 * test::kPatience);
  return 1;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Subject& subject) {
  constexpr std::array kNames{"Host", "Sandbox", "DockerSandbox", "Docker", "ImageSandbox"};
  return stream << kNames.at(static_cast<std::size_t>(subject.kind))
                << (subject.as_root ? "AsRoot" : "AsUser");
}

std::vector<Subject> subjects(std::initializer_list<Kind> kinds) {
  std::vector<Subject> all;
  for (const Kind kind : kinds) {
    all.push_back({kind, true});
    if (!is_container(kind)) all.push_back({kind, false});
  }
  return all;
}

TestRun::TestRun(Isolation& isolation, Launch launch, std::string_view input) {
  Pipe in = make_pipe();
  write_all(in.write.get(), input);
  if (!launch.in) launch.in = std::move(in.read);
  out_ = pipe_from(launch.out);
  err_ = pipe_from(launch.err);
  execution_ = isolation.start(std::move(launch));
}

bool TestRun::pump() {
  const auto ready =
      wait_readable({out_.get(), err_.get(), execution_->ended_fd()}, Clock::now() + test::kPatience);
  if (!ready) throw std::runtime_error("the run is stuck after: " + ended_.out + ended_.err);
  take(out_, ended_.out);
  take(err_, ended_.err);
  return ready != execution_->ended_fd();
}

std::string TestRun::line() {
  while (ended_.out.find('\n') == std::string::npos) {
    if (!pump()) throw std::runtime_error("the run ended without a line: " + ended_.err);
  }
  std::string first = ended_.out.substr(0, ended_.out.find('\n'));
  ended_.out.erase(0, first.size() + 1);
  return first;
}

Ended TestRun::finish() {
  while (pump()) {
  }
  ended_.exit = execution_->finish();
  while (take(out_, ended_.out) || take(err_, ended_.err)) {
  }
  if (out_ || err_) throw std::runtime_error("something outlived the run and holds its output");
  return ended_;
}

Launch command_launch(Kind kind, std::vector<std::string> command, const std::string& image) {
  Launch launch{.run = RunId::generate(),
                .company = CompanyId::initial(),
                .command = std::move(command),
                .on_denial = [](const Denial&) {}};
  if (kind != Kind::host) launch.limits = {.pids_limit = 100, .tmp_size = 64 * kMiB, .shm_size = 64 * kMiB};
  if (kind == Kind::docker) launch.container = ContainerSpec{.image = image};
  return launch;
}

std::vector<pid_t> processes_showing(const std::string& word, const char* file) {
  std::vector<pid_t> showing;
  for (const Process& process : process_trees([](const Process&) { return true; })) {
    if (read_kernel_file(fmt::format("/proc/{}/{}", process.pid, file)).find(word) != std::string::npos) {
      showing.push_back(process.pid);
    }
  }
  return showing;
}

std::vector<fs::path> cgroups_of(const WorkerId& worker) {
  const CgroupPaths own =
      locate_cgroup(read_kernel_file("/proc/self/cgroup"), read_kernel_file("/proc/self/mountinfo"));
  std::vector<fs::path> found;
  for (const auto& [controller, directory] : own.directories) {
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      if (entry.path().filename().native().find(worker.str()) != std::string::npos) found.push_back(entry);
    }
  }
  return found;
}

std::vector<std::string> holding_worker_argv(const HostContext& context, Kind kind, const std::string& toml,
                                             const std::string& script) {
  return {"/proc/self/exe",
          kHoldFlag,
          context.worker.str(),
          context.home,
          std::to_string(static_cast<int>(kind)),
          toml,
          script};
}

OnImage::OnImage(const HostContext& context, const SandboxConfig& settings, Isolation& native)
    : config{.sandbox = settings},
      store(config, context, context.home / fmt::format("images-{}", ::getpid())),
      sandbox(native,
              store.obtain({.name = settings.image.value(), .on_progress = [](const std::string&) {}}),
              config, context.environment) {}

void IsolationTest::SetUp() {
  if (GetParam().as_root) {
    SKIP_UNLESS_ROOT();
  } else if (::geteuid() == 0) {
    // The saved ids lead back to root. No program that is executed inherits them.
    checked(::setresgid(kOrdinaryId, kOrdinaryId, 0), "take an ordinary group");
    checked(::setresuid(kOrdinaryId, kOrdinaryId, 0), "become an ordinary user");
    checked(::prctl(PR_SET_DUMPABLE, 1), "claim this process's files in /proc");
    left_root_ = true;
  }
  scratch_.emplace("/tmp");
  context_.home = scratch() / "home";
  context_.environment = {{"PATH", variable(current_environment(), "PATH").value_or("/usr/bin:/bin")}};
  make_private_directory(context_.home);

  if (GetParam().kind == Kind::image_sandbox) {
    context_.environment["HOME"] = scratch();
    registry_.emplace().push(test::OciImage(test::Libc::glibc), "contract");
    config_ = read_settings(worker_toml({})).first;
  }
  if (!is_container(GetParam().kind)) return;
  SKIP_UNLESS(test::docker_is_usable(), "needs Docker");
  if (GetParam().kind == Kind::docker_sandbox) subnet_.emplace();
  use_image({"USER app", "WORKDIR /tmp"});
}

void IsolationTest::use_image(const std::vector<std::string>& changes) {
  restart();
  image_.emplace(GetParam().kind == Kind::docker ? test::Libc::musl : test::Libc::glibc, changes);
  std::tie(config_, docker_config_) = read_settings(worker_toml(subnet_));
}

std::string IsolationTest::worker_toml(const std::optional<test::EgressSubnet>& subnet) const {
  if (registry_)
    return fmt::format("sandbox = {{ image = '{0}/contract', images = '{0}/*' }}", registry_->address());
  if (!image_) return "";
  return "sandbox = { runtime = 'docker', image = '" + image_->name() + "' }\ndocker.images = ['*']\n" +
         (subnet ? subnet->toml() : "docker.networks = ['none']");
}

void IsolationTest::TearDown() {
  restart();
  egress_.reset();
  registry_.reset();
  scratch_.reset();
  if (left_root_) {
    checked(::setresuid(0, 0, 0), "become root again");
    checked(::setresgid(0, 0, 0), "take root's group again");
  }
  EXPECT_EQ(cgroups_of(context_.worker), std::vector<fs::path>{});
  if (!image_) return;
  for (const char* kind : {"container", "volume", "image"}) {
    EXPECT_EQ(test::docker_objects(kind, context_.worker.str()), std::vector<std::string>{}) << kind;
  }
}

Isolation& IsolationTest::isolation() {
  if (!egress_) egress_.emplace(egress_config_);
  if (!isolations_.host) isolations_ = make_isolations(context_, config_, *egress_, docker_config_);
  if (GetParam().kind != Kind::image_sandbox) return pick(isolations_, GetParam().kind);
  if (!on_image_) on_image_.emplace(context_, config_, *isolations_.sandbox);
  return on_image_->sandbox;
}

Ended IsolationTest::run(Launch launch, std::string_view input) {
  return TestRun(isolation(), std::move(launch), input).finish();
}

std::string IsolationTest::output_of(const std::string& script) {
  const Ended ended = run(shell(script));
  EXPECT_EQ(ended.exit.code, 0) << script << "\n" << ended.err << ended.message();
  return ended.out;
}

Failure IsolationTest::refusal_of(Launch launch) {
  try {
    run(std::move(launch));
    return {};
  } catch (const RunRefused& refusal) {
    return refusal.failure();
  }
}

}  // namespace trimus::worker

int main(int argc, char** argv) {
  trimus::prepare_process();
  if (argc > 1 && std::string_view(argv[1]) == trimus::worker::kHoldFlag) {
    return trimus::worker::hold_run({argv, argv + argc});
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
