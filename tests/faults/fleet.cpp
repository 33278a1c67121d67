#include "tests/faults/fleet.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <csignal>
#include <iostream>

#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/faults/stored_bytes.h"
#include "tests/faults/uploader.h"
#include "tests/faults/workspaces.h"
#include "tests/support/test_image.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;
using test::must_run;

constexpr int kWorkersWithContainers = 2;
// A claim, a heartbeat, a renewal, a trickle, four senders, and one that is being replaced.
constexpr std::size_t kMostConnections = 9;
constexpr std::size_t kFurtherReaders = 12;
constexpr std::size_t kStoreConnections = 5 + kFurtherReaders;
constexpr std::size_t kBlobConnections = 4;
// Room for the largest workspace in every slot, beside a cache that is small enough to evict.
constexpr std::uint64_t kWorkerDiskBytes = 256 * kMiB;
constexpr std::uint64_t kWorkerCacheBytes = 16 * kMiB;
constexpr std::uint64_t kInodes = 20'000;

std::size_t occurrences(const std::string& text, std::string_view phrase) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(phrase, at)) != std::string::npos; ++at) ++count;
  return count;
}

void nft(const test::NetworkNamespace& network, const std::string& commands) {
  must_run(network.enter({"nft", "-f", "-"}), commands);
}

}  // namespace

Fleet::Fleet(FleetOptions options) : options_(std::move(options)) {
  checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  for (const fs::path& directory : {volume(), tmpdir()}) {
    fs::create_directory(directory);
    fs::permissions(directory, fs::perms::all);
  }
  fs::copy_file(harness_program("fault-task"), volume() / "task");
  replace_file(volume() / "ledger", "");
  fs::permissions(volume() / "ledger", fs::perms::all);

  add_site(kCoordinator);
  Site& client = add_site(kClient);
  start_coordinators();
  client.tap.emplace(client.network, "/v1/companies/default/", api_);
  for (tokens_ = {api_.bearer_token}; std::ssize(tokens_) < kSubmitters;)
    tokens_.push_back(post("/v1/tokens", {{"role", "member"}}).at("secret"));

  if (options_.containers) {
    sweeper_.watch_worker(sweeper_.marker(), true);
    // A second name keeps it for the sweeper, which can remove it even if a container has leaked.
    const test::TestImage made(test::Libc::none, {"LABEL trimus.worker=" + sweeper_.marker()});
    must_run({"docker", "tag", made.name(), image_.emplace(made.name() + "-faults")});
  }
  for (int i = 0; i < options_.workers; ++i) enrol_worker(i);
  for (int i = 0; i < options_.workers; ++i) sites_.at(worker_name(i)).worker->launch();
  for (int i = 0; i < options_.workers; ++i) process(worker_name(i)).await_line("online as ");
}

Fleet::~Fleet() {
  try {
    if (!options_.logs.empty()) keep_logs();
  } catch (const std::exception& error) {
    std::cerr << "cannot keep the logs: " << error.what() << '\n';
  }
}

Fleet::Site& Fleet::add_site(const std::string& host) {
  Site& site = sites_[host];
  site.address = "192.0.2." + std::to_string(sites_.size());
  // On the way in, so that the sender learns nothing of a cut.
  nft(site.network,
      "add table inet faults\nadd set inet faults cut { type ipv4_addr; }\n"
      "add chain inet faults in { type filter hook input priority 0; }\n");
  if (host == kCoordinator) return site;
  const Site& centre = sites_.at(kCoordinator);
  centre.network.link(centre.address, site.network, site.address);
  for (const auto& [side, sender] : {std::pair<const Site*, const Site*>{&centre, &site}, {&site, &centre}}) {
    nft(side->network,
        fmt::format("add counter inet faults {0}\n"
                    "add rule inet faults in ip saddr {1} ip saddr @cut counter name {0} drop\n",
                    host, sender->address));
  }
  return site;
}

void Fleet::start_coordinators() {
  const Site& centre = sites_.at(kCoordinator);
  Environment environment{{"TMPDIR", tmpdir()}};
  if (options_.coordinators > 1) {
    fs::permissions(sweeper_.directory(), fs::perms::others_exec, fs::perm_options::add);
    database_.emplace(postgres_.emplace(test::PostgresServer::Sync::on, sweeper_.directory()));
    environment.insert(
        {{"DATABASE_URL", database_->url()}, {"TRIMUS_ENCRYPTION_KEY", to_hex(random_bytes(32))}});
    sites_.try_emplace(kDatabase);
  }
  test::Arguments flags;
  if (options_.short_leases) {
    flags = {"--lease-seconds", std::to_string(kLease.count()), "--lost-after-seconds",
             std::to_string(kLostAfter.count())};
  }
  for (const std::string& name : coordinators()) {
    sites_[name].coordinator = &instances_.emplace_back(
        test::InstanceOptions{.serve_flags = flags,
                              .listen = fmt::format("{}:{}", centre.address, 7443 + instances_.size()),
                              .network = &centre.network,
                              .environment = environment,
                              .parent = sweeper_.directory()});
  }
  test::Instance& first = instances_.front();
  if (!postgres_) {
    first.coordinator().kill_and_wait();
    disks_.try_emplace(kCoordinator, first.state(), options_.coordinator_disk_bytes, kInodes);
    first.start_coordinator();
  }
  api_ = first.api_options();
  for (const test::Instance& other : instances_) {
    if (&other != &first) api_.fallbacks.push_back(other.api_options().url);
  }
}

void Fleet::enrol_worker(int index) {
  const std::string host = worker_name(index);
  Site& site = add_site(host);
  const bool has_containers = image_ && index < kWorkersWithContainers;
  std::string config = fmt::format(
      "slots = {}\ntags = ['{}']\ngrace_seconds = 1\nvolumes.ledger = {{ path = '{}', writable = true }}\n",
      options_.slots, host, volume().native());
  config += fmt::format("workspaces.max_cache_size = {}\n", kWorkerCacheBytes);
  config += has_containers ? fmt::format(
                                 "adapters = ['sandbox', 'docker']\n"
                                 "docker = {{ images = ['{}'], networks = ['none'] }}\n",
                                 image())
                           : "adapters = ['sandbox']\n";
  // A worker tries first the coordinator that invited it.
  test::Instance& inviter = *std::next(instances_.begin(), index % options_.coordinators);
  site.worker = &inviter.enrol_worker({.name = host,
                                       .config = config,
                                       .environment = {{"TMPDIR", tmpdir()}},
                                       .network = &site.network,
                                       .parent = sweeper_.directory()});

  const fs::path identity_file = site.worker->home() / "worker/identity.json";
  Json identity = parse_json(read_file(identity_file));
  site.worker_id = identity.at("worker");
  sweeper_.watch_worker(site.worker_id, has_containers);
  if (options_.taps && is_tapped(index)) {
    const http::TlsIdentity tls{identity.at("certificate_pem"), identity.at("key_pem")};
    const std::vector<http::Url> urls = http::Urls::parse(identity.at("url").get<std::string>()).all;
    site.tap.emplace(site.network, "/v1/worker/",
                     http::ClientOptions{.url = urls.front(),
                                         .trusted_pem = api_.trusted_pem,
                                         .identity = tls,
                                         .fallbacks = {urls.begin() + 1, urls.end()}});
    identity["url"] = site.tap->entrance().url.str();
    identity["authorities_pem"] = api_.trusted_pem + site.tap->entrance().trusted_pem;
    replace_file(identity_file, to_text(identity));
  }
  // Docker cannot see our mounts, and must find what else a worker gives it from there.
  const fs::path home = site.worker->home();
  disks_.try_emplace(host, has_containers ? home / "worker/journal" : home, kWorkerDiskBytes, kInodes);
}

test::BackgroundProcess& Fleet::process(const std::string& host) const {
  const Site& site = sites_.at(host);
  return site.coordinator != nullptr ? site.coordinator->coordinator() : site.worker->process();
}

void Fleet::inflict(const Fault& fault) {
  Site& site = sites_.at(fault.host);
  if (fault.kind == FaultKind::kill) {
    if (fault.host == kDatabase) postgres_->crash();
    if (fault.host != kDatabase) process(fault.host).kill_and_wait();
    site.is_killed = true;
  } else if (fault.kind == FaultKind::freeze) {
    process(fault.host).signal(SIGSTOP);
  } else if (fault.kind == FaultKind::fill_disk) {
    disks_.at(fault.host).leave_bytes(0);
    site.is_full = true;
  } else if (part_struck_by(fault.kind) == Part::link) {
    switch_cut(fault, "add");
  } else {
    site.tap.value().drop_next(fault.kind);
  }
}

bool Fleet::heal(const Fault& fault) {
  Site& site = sites_.at(fault.host);
  if (fault.kind == FaultKind::kill) return restart(fault.host);
  if (fault.kind == FaultKind::freeze) {
    process(fault.host).signal(SIGCONT);
  } else if (fault.kind == FaultKind::fill_disk) {
    disks_.at(fault.host).empty();
    site.is_full = false;
  } else if (part_struck_by(fault.kind) == Part::link) {
    switch_cut(fault, "delete");
  } else {
    site.tap.value().drop_next(std::nullopt);
  }
  return true;
}

bool Fleet::restart(const std::string& host) {
  Site& site = sites_.at(host);
  if (host != kDatabase) site.past_complaints = complaints_about_disk(host);
  try {
    if (host == kDatabase) postgres_->start();
    if (site.coordinator != nullptr) site.coordinator->start_coordinator();
    if (site.worker != nullptr) site.worker->launch();
  } catch (const std::runtime_error&) {
    if (site.is_full || (site.coordinator != nullptr && postgres_ && sites_.at(kDatabase).is_killed))
      return false;
    throw;
  }
  site.is_killed = false;
  return true;
}

void Fleet::switch_cut(const Fault& fault, std::string_view verb) const {
  const Site& centre = sites_.at(kCoordinator);
  const Site& site = sites_.at(fault.host);
  const auto element = [&](const Site& sender) {
    return fmt::format("{} element inet faults cut {{ {} }}\n", verb, sender.address);
  };
  if (fault.kind != FaultKind::cut_replies) nft(centre.network, element(site));
  if (fault.kind != FaultKind::cut_requests) nft(site.network, element(centre));
}

std::size_t Fleet::bites(const Fault& fault) const {
  const Site& site = sites_.at(fault.host);
  const Part part = part_struck_by(fault.kind);
  if (part == Part::disk) return complaints_about_disk(fault.host);
  if (part == Part::tap) return site.tap.value().dropped();
  if (part == Part::process) return 0;
  std::size_t packets = 0;
  for (const Site* side : {&site, &sites_.at(kCoordinator)}) {
    const Json listing = parse_json(
        must_run(side->network.enter({"nft", "--json", "list counter inet faults " + fault.host})));
    packets += listing.at("nftables").back().at("counter").at("packets").get<std::size_t>();
  }
  return packets;
}

std::size_t Fleet::complaints_about_disk(const std::string& host) const {
  const std::string log = process(host).err();
  return sites_.at(host).past_complaints + occurrences(log, "disk is full") +
         occurrences(log, "No space left on device") + occurrences(log, "taking no tasks for now");
}

void Fleet::require_daemons_alive() const {
  for (const auto& [host, site] : sites_) {
    if (site.has_live_daemon() && process(host).has_ended())
      throw std::runtime_error(fmt::format("{} ended by itself, with status {}", host, process(host).wait()));
  }
}

Json Fleet::request_for(const TaskPlan& plan) const {
  test::Arguments command{"/volumes/ledger/task",
                          sweeper_.marker(),
                          std::to_string(plan.length.count()),
                          std::to_string(plan.stdout_size),
                          plan.exit_code ? std::to_string(*plan.exit_code) : "never",
                          plan.leaves_straggler ? "true" : "false"};
  if (plan.workspace) command.push_back(std::to_string(plan.workspace->result_size));
  Json request{{"max_attempts", plan.max_attempts},
               {"volumes", {"ledger"}},
               {"adapter_config", {{"command", command}}}};
  if (plan.setting == Setting::container) request["adapter_config"]["image"] = image();
  if (plan.setting == Setting::workspace) request["artifacts"] = {"artifact"};
  if (plan.workspace && plan.workspace->has_artifacts) request["artifacts"] = {kArtifactPattern};
  return request;
}

std::vector<Execution> Fleet::executions() const { return read_ledger(volume() / "ledger"); }

void Fleet::use_api(const std::function<void(http::Client&)>& calls) const {
  sites_.at(kCoordinator).network.run_inside([&] {
    http::Client api(api_);
    calls(api);
  });
}

Json Fleet::get(const std::string& path, const http::Query& query) const {
  Json reply;
  use_api([&](http::Client& api) { reply = api.get(path, query); });
  return reply;
}

Json Fleet::post(const std::string& path, const Json& body) const {
  Json reply;
  use_api([&](http::Client& api) { reply = api.post(path, body); });
  return reply;
}

void Fleet::run_client(const std::function<void(Submitters&)>& client) const {
  const Site& site = sites_.at(kClient);
  site.network.run_inside([&] {
    Submitters submitters;
    for (const std::string& token : tokens_) {
      const auto impatient = [&](http::ClientOptions options) {
        options.bearer_token = token;
        options.read_timeout = 2s;  // So that a repeat can meet its original in a coordinator that thaws.
        return options;
      };
      submitters.emplace_back(impatient(site.tap->entrance()), impatient(api_));
    }
    client(submitters);
  });
}

void Fleet::lift_quota() const {
  instances_.front().must({"company", "update", "default", "--storage", "none"});
}

StoredBytes Fleet::stored_bytes() const {
  return database_ ? read_stored_bytes(*database_) : read_stored_bytes(instances_.front().state());
}

std::set<std::string> Fleet::warm_up() const {
  const WorkspacePlan files{.project = -1};
  const TaskPlan sorts[] = {{},
                            {.workspace = files},
                            {.setting = Setting::workspace},
                            {.setting = Setting::container},
                            {.setting = Setting::container, .workspace = files}};
  std::set<std::string> tasks;
  for (int i = 0; i < options_.workers; ++i) {
    for (const TaskPlan& plan : sorts) {
      if (plan.setting == Setting::container && (!image_ || i >= kWorkersWithContainers)) continue;
      Json request = request_for(plan);
      if (plan.workspace)
        use_api([&](http::Client& api) { request["workspace"] = Uploader().send(api, *plan.workspace); });
      request["tags"] = {worker_name(i)};
      const std::string id = post(kTasksPath, request).at("id");
      const Json task = get(fmt::format("{}/{}", kTasksPath, id), {{"wait", "60"}});
      if (task.at("state") != "succeeded") throw std::runtime_error("before any fault: " + to_text(task));
      tasks.insert(id);
    }
  }
  fs::resize_file(volume() / "ledger", 0);
  return tasks;
}

Territory Fleet::territory() const {
  Territory territory{.marker = sweeper_.marker(),
                      .bystanders = {sweeper_.pid()},
                      .directories = {{"TMPDIR", tmpdir()}},
                      .has_containers = image_.has_value()};
  if (postgres_) territory.bystanders.insert(postgres_->pid());
  for (const auto& [host, site] : sites_) {
    if (site.has_live_daemon()) territory.daemons[host] = process(host).pid();
    if (site.coordinator != nullptr) territory.directories[host] = site.coordinator->state();
    if (site.worker == nullptr) continue;
    territory.worker_ids[host] = site.worker_id;
    territory.directories[host] = site.worker->home();
  }
  return territory;
}

Census Fleet::allowance() const {
  Census census = take_census(territory());
  // Pools grow under load, up to a bound.
  for (const auto& [host, site] : sites_) {
    census[fmt::format("descriptor of {}: TCP", host)] +=
        kMostConnections *
        (site.coordinator != nullptr ? static_cast<std::size_t>(options_.workers) + kSubmitters : 1);
    if (postgres_ && site.coordinator != nullptr)
      census[fmt::format("descriptor of {}: UNIX-STREAM", host)] += kBlobConnections + kFurtherReaders;
  }
  for (const char* file : {"trimus.db", "trimus.db-wal"})
    census[fmt::format("descriptor of coordinator: {}", file)] = kStoreConnections;
  // Retention's first round makes it, which may come after this count.
  census["file of coordinator: trimus.db-reserve"] = 1;
  return census;
}

Census Fleet::stop() {
  const auto stop_daemon = [&](const std::string& host) {
    process(host).signal(SIGTERM);
    if (process(host).wait() != 0) throw std::runtime_error(host + " did not stop cleanly");
    sites_.at(host).is_killed = true;
  };
  for (int i = 0; i < options_.workers; ++i) stop_daemon(worker_name(i));
  for (const std::string& name : coordinators()) stop_daemon(name);
  Territory rest = territory();
  for (const std::string& name : coordinators()) rest.directories.erase(name);
  for (const auto& [host, id] : rest.worker_ids) rest.directories.at(host) /= "worker/journal";
  return take_census(rest);
}

void Fleet::keep_logs() const {
  fs::create_directories(options_.logs);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(sweeper_.directory())) {
    if (entry.path().extension() != ".err") continue;
    std::string name = entry.path().filename();
    for (const auto& [host, site] : sites_) {
      if (site.coordinator != nullptr && site.coordinator->directory() == entry.path().parent_path())
        name.replace(0, name.find('.'), host);
    }
    fs::copy_file(entry, options_.logs / name, fs::copy_options::overwrite_existing);
  }
}

}  // namespace trimus::faults
