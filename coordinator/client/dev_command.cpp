#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/daemon.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/model/finding.h"
#include "shared/os/signals.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

// The worker.toml that `trimus dev` uses when it is given none. The worker chooses the sizes.
constexpr const char* kDevWorkerConfig =
    R"(# `trimus dev` writes this file at each start. To change it, pass a copy with --worker-config.
[docker]
images = ["*"]
)";

UniqueFd lock_directory(const fs::path& directory) {
  make_private_directory(directory);
  std::optional<UniqueFd> lock = try_lock_file(directory / "dev.lock");
  if (lock) return *std::move(lock);
  throw InvalidInput("`trimus dev` is already running in " + directory.string() +
                     ". For a second one, give it its own --dir and --listen");
}

void name_missing_limits(const Json& worker) {
  std::vector<std::string> missing;
  for (const trimus::Finding& row : read_findings(Field(worker).at("doctor"))) {
    if (row.adapter == "sandbox" && row.status == trimus::Finding::Status::not_applicable &&
        (row.clause == "memory" || row.clause == "cpus")) {
      missing.push_back("`" + row.clause + "`");
    }
  }
  if (missing.empty()) return;
  say("sandboxes work, but a task can have no limit on " + join(missing, " or ") +
      ", because the worker has no cgroup of its own here. A task that asks for such a limit will wait. "
      "The limits on processes, /tmp and /dev/shm hold, and no run can keep most of the memory");
}

// A coordinator and a worker in one directory. However it is left, both are stopped.
class DevCluster {
 public:
  DevCluster(const fs::path& directory, Environment environment)
      : directory_(directory), environment_(std::move(environment)), lock_(lock_directory(directory)) {
    // Scripts wait for this file, so one that a killed process left must go first.
    fs::remove(profile_path());
  }
  DevCluster(const DevCluster&) = delete;
  DevCluster& operator=(const DevCluster&) = delete;

  ~DevCluster() {
    announcement_.reset();
    ::unlink(profile_path().c_str());
    if (worker_) {
      // The first signal drains it, and the second stops its runs. Sent together, they would count as one.
      stop(*worker_, 250ms);
      stop(*worker_, 30s);
    }
    // Last, so that it hears how those runs ended.
    if (coordinator_) stop(*coordinator_, 10s);
  }

  void run(const Arguments& arguments) {
    const fs::path worker_config = choose_worker_config(arguments.find("--worker-config"));
    std::vector<std::string> serve{"trimus-coordinator", "serve", "--dir", directory_ / "coordinator"};
    // Its worker must still be served after any time unused.
    serve.insert(serve.end(), {"--certificate-grace-seconds", "36500d"});
    for (const char* flag :
         {"--listen", "--console-listen", "--allow-private", "--allow-http", "--outbound-ca"}) {
      for (const std::string& value : arguments.all(flag)) serve.push_back(flag + ("=" + value));
    }
    // A developer's shell often has this for some other program.
    Environment environment = environment_;
    environment.erase("DATABASE_URL");
    coordinator_.emplace(serve, environment, directory_ / "coordinator.log");
    if (!await(*coordinator_, "listening on ")) return;

    Api api(read_profile(directory_ / "coordinator/client.toml"));
    enrol_once(api, worker_config);
    std::vector<std::string> work{
        "trimus-worker",         "run", "--config", worker_config, "--sizes=machine", "--url",
        api.profile().urls.str()};
    for (const std::string& tool : arguments.all("--tool")) work.push_back("--tool=" + tool);
    worker_.emplace(work, worker_environment(worker_config), directory_ / "worker.log");
    const std::optional<std::string> name = await(*worker_, "online as ");
    if (!name) return;

    describe_sandbox(api, *name);
    const Json link = request_console_link(api);
    publish(api.profile());
    greet(api.profile(), text_at(link, "url"));
    supervise();
  }

 private:
  fs::path profile_path() const { return directory_ / "client.toml"; }

  // Reads the signal that has arrived, and tells whether it is one to stop for.
  bool told_to_stop() const { return signals_.next().number != SIGHUP || !ignores_hangup(); }

  std::optional<std::string> await(Daemon& daemon, std::string_view prefix) const {
    for (;;) {
      if (auto rest = daemon.await_line(prefix, signals_.fd())) return rest;
      if (told_to_stop()) return std::nullopt;
    }
  }

  // A further signal cuts the wait short. Whatever is left is killed with its Daemon.
  void stop(Daemon& daemon, std::chrono::milliseconds patience) const {
    daemon.process().signal(SIGTERM);
    wait_readable({daemon.process().ended_fd(), signals_.fd()}, Clock::now() + patience);
  }

  fs::path choose_worker_config(const std::optional<std::string>& named) const {
    if (named && !fs::exists(*named))
      throw InvalidInput("--worker-config: " + printable(*named) + " does not exist");
    if (named) return fs::absolute(*named);
    fs::path generated = directory_ / "worker.generated.toml";
    replace_file(generated, kDevWorkerConfig);
    return generated;
  }

  Environment worker_environment(const fs::path& config) const {
    Environment environment = environment_;
    environment["TRIMUS_WORKER_CONFIG"] = config;  // With it, `join` writes no file of its own.
    environment["TRIMUS_HOME"] = directory_;
    for (const char* secret : {"TRIMUS_TOKEN", "TRIMUS_ENCRYPTION_KEY", "DATABASE_URL"})
      environment.erase(secret);
    return environment;
  }

  // The note holds the authority's fingerprint, so a coordinator that was wiped gets its worker back.
  void enrol_once(Api& api, const fs::path& worker_config) const {
    const fs::path note = directory_ / "enrolled";
    const std::string fingerprint = "sha256:" + certs::fingerprint(api.authority_pem());
    if (fs::exists(directory_ / "worker") && fs::exists(note) && read_file(note) == fingerprint) return;

    const Json invitation =
        api.http().post("/v1/invitations", {{"companies", Json::array({CompanyId::initial().str()})}});
    Daemon join({"trimus-worker", "join", api.profile().urls.str(), "--fingerprint", fingerprint, "--secret",
                 text_at(invitation, "secret"), "--name", "dev", "--force"},
                worker_environment(worker_config), directory_ / "worker.log");
    if (join.process().wait_until(Clock::now() + 1min) != 0) join.fail("could not join");
    replace_file(note, fingerprint);
  }

  static void describe_sandbox(Api& api, const std::string& name) {
    for (const Json& worker : api.list("/v1/workers")) {
      if (text_at(worker, "name") != name || text_at(worker, "state") != "online") continue;
      if (const std::string cause = text_at(worker, "unavailable.sandbox"); !cause.empty()) {
        say("the sandbox does not work on this machine, so sandboxed tasks will wait: " + cause);
      } else {
        name_missing_limits(api.http().get("/v1/workers/" + text_at(worker, "id")));
      }
    }
  }

  // Whoever sees the file can also rely on the announcement.
  void publish(const Profile& profile) {
    try {
      announcement_.emplace(environment_, profile_path());
    } catch (const std::exception& error) {
      say(std::string("clients will need TRIMUS_CONFIG: ") + error.what());
    }
    replace_file(profile_path(), profile.to_toml());
  }

  bool clients_find_it() const {
    try {
      return find_profile(environment_) == profile_path();
    } catch (const InvalidInput&) {
      return false;
    }
  }

  void greet(const Profile& profile, const std::string& link) const {
    const fs::path self = own_executable();
    const std::optional<fs::path> on_path = find_program("trimus", environment_);
    std::string text =
        "Trimus is running at " + profile.urls.str() + ", with one worker.\nState and logs are in " +
        directory_.string() + ". Ctrl-C stops it.\n\nConsole: " + link +
        "\nThe link works once. `trimus console` prints another.\n\nIn another terminal, try:\n";
    if (!on_path || !fs::equivalent(*on_path, self)) {
      text += "  export PATH=" + shell_word(self.parent_path().native()) + ":\"$PATH\"\n";
    }
    if (!clients_find_it()) text += "  export TRIMUS_CONFIG=" + shell_word(profile_path().native()) + "\n";
    print(text +
          "  trimus run -- uname -a\n"
          "  trimus run -- curl -sSI https://example.com    # denied\n"
          "  trimus egress denials\n"
          "  trimus egress allow example.com\n");
  }

  void supervise() {
    for (;;) {
      const std::optional<int> ready =
          wait_readable({signals_.fd(), coordinator_->process().ended_fd(), worker_->process().ended_fd()});
      if (ready != signals_.fd()) {
        Daemon& ended = ready == worker_->process().ended_fd() ? *worker_ : *coordinator_;
        ended.fail("ended with status " + std::to_string(ended.process().wait()));
      }
      if (told_to_stop()) return;
    }
  }

  const fs::path directory_;
  const Environment environment_;
  const UniqueFd lock_;
  const SignalQueue signals_{SIGINT, SIGTERM, SIGHUP};
  std::optional<Daemon> coordinator_;
  std::optional<Daemon> worker_;
  std::optional<ProfileAnnouncement> announcement_;
};

void dev(Context& context) {
  const Environment environment = current_environment();
  const std::optional<std::string> named = context.find("--dir");
  if (named == "") throw InvalidInput("--dir is empty. Name a directory, or leave the flag out");
  const fs::path directory = named ? fs::path(*named) : trimus_home(environment) / "dev";
  DevCluster(fs::weakly_canonical(fs::absolute(directory)), environment).run(context);
}

}  // namespace

Subcommand dev_command() {
  return {
      "dev",
      "Run a coordinator and a worker on this machine",
      "trimus dev --dir ./state --listen 127.0.0.1:0",
      dev,
      {{"--dir DIR", "Where to keep everything (default: TRIMUS_HOME/dev)"},
       {"--listen ADDR", "Default 127.0.0.1:7443. Port 0 picks a free one"},
       {"--console-listen ADDR", "The console's address, on loopback (default: a free port)"},
       {"--worker-config FILE", "A worker.toml. The sizes that it leaves out follow the machine"},
       {"--tool PROGRAM...", "Puts that program's installation in the sandbox, read-only; may be repeated"},
       {"--allow-private TARGET...",
        "A private host or range that endpoints and peers may have; may be repeated"},
       {"--allow-http TARGET...", "The same for plain HTTP"},
       {"--outbound-ca FILE", "Authorities to trust for those, beside the system's"}}};
}

}  // namespace trimus::cli
