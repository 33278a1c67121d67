#include "tests/faults/comeback.h"

#include <algorithm>
#include <thread>

#include "tests/faults/fleet.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 2min;

bool all_come_online(http::Client& api, int workers) {
  for (const Deadline deadline = Clock::now() + kPatience; Clock::now() < deadline;) {
    const Json listed = api.get("/v1/workers", {{"limit", "1000"}}).at("items");
    const auto is_online = [](const Json& worker) { return worker.at("state") == "online"; };
    if (std::ranges::count_if(listed, is_online) == workers) return true;
    std::this_thread::sleep_for(250ms);
  }
  return false;
}

void run_a_task_on_each(http::Client& api, int workers) {
  std::vector<std::string> paths;
  for (int i = 0; i < workers; ++i) {
    const Json request{
        {"tags", {worker_name(i)}}, {"adapter", "local"}, {"adapter_config", {{"command", {"true"}}}}};
    paths.push_back(kTasksPath + "/" + api.post(kTasksPath, request).at("id").get<std::string>());
  }
  for (const std::string& path : paths) {
    const Json task = api.get(path, {{"wait", "60"}});
    if (task.at("state") != "succeeded") throw std::runtime_error("after the restart: " + to_text(task));
  }
}

}  // namespace

std::optional<milliseconds> time_comeback(int workers, std::chrono::seconds outage) {
  const Sweeper sweeper;
  test::Instance instance({.parent = sweeper.directory()});
  http::Client api(instance.api_options());
  for (int i = 0; i < workers; ++i) {
    // The local adapter, since proving a sandbox at each start would take longer than all the rest.
    test::WorkerHost& host =
        instance.enrol_worker({.name = worker_name(i),
                               .config = "adapters = ['local']\nslots = 1\ntags = ['" + worker_name(i) + "']",
                               .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}},
                               .parent = sweeper.directory()});
    sweeper.watch_worker(parse_json(read_file(host.home() / "worker/identity.json")).at("worker"), false);
    host.launch();
  }
  if (!all_come_online(api, workers)) throw std::runtime_error("not all the workers came online at first");

  instance.coordinator().kill_and_wait();
  std::this_thread::sleep_for(outage);
  const Deadline restart = Clock::now();
  instance.start_coordinator();
  http::Client fresh(instance.api_options());
  if (!all_come_online(fresh, workers)) return std::nullopt;
  const auto taken = std::chrono::ceil<milliseconds>(Clock::now() - restart);
  run_a_task_on_each(fresh, workers);
  return taken;
}

}  // namespace trimus::faults
