// A real worker under load: many short tasks, many logs, and a neighbour that does its worst.

#include <fmt/core.h>

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/instance.h"

namespace trimus::bench {
namespace {

const std::string kTasks = "/v1/companies/default/tasks";

Json running(const test::Arguments& command) { return {{"adapter_config", {{"command", command}}}}; }

void await_success(http::Client& api, const std::string& task) {
  const Json ended = api.get(task, {{"wait", "60"}});
  if (ended.at("state") != "succeeded") throw std::runtime_error("a task did not succeed: " + to_text(ended));
}

void run_all(http::Client& api, const Json& task, std::size_t count) {
  const Json items = api.post(kTasks, std::vector<Json>(count, task)).at("items");
  // The last first, so that the waiting costs next to nothing.
  await_success(api, kTasks + "/" + items.back().at("id").get<std::string>());
  const Json page = api.get(kTasks, {{"state", "running"}});
  for (const Json& left : page.at("items"))
    await_success(api, kTasks + "/" + left.at("id").get<std::string>());
}

void require_successes(http::Client& api) {
  const Json latest = api.get(kTasks, {{"limit", "1000"}}).at("items");
  if (!std::all_of(latest.begin(), latest.end(),
                   [](const Json& task) { return task.at("state") == "succeeded"; }))
    throw std::runtime_error("not every task succeeded");
}

Row short_tasks() {
  constexpr std::size_t kCount = 1000;
  constexpr int kAtOnce = 8;
  test::Instance instance;
  instance.add_worker({.config = fmt::format("slots = {}", kAtOnce)});
  http::Client api(instance.api_options());
  const std::string bare = fmt::format(
      "seq {} | xargs -P {} -n 1 bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev "
      "--tmpfs /tmp true",
      kCount, kAtOnce);
  const std::vector<double> times =
      medians_in_turns(1, {timed(2, [&] { run_all(api, running({"true"}), kCount); }),
                           timed(2, [&] { test::must_run({"sh", "-c", bare}); })});
  require_successes(api);
  return {"1,000 `true` tasks on one worker",
          "tasks/s",
          1e6 / times[0],
          {"bare bubblewrap", 1e6 / times[1]},
          Reach::at_least_times,
          0.5};
}

double megabytes_written(pid_t process) {
  const std::string counts = read_file(fmt::format("/proc/{}/io", process));
  constexpr std::string_view kKey = "\nwrite_bytes:";
  return std::stod(counts.substr(counts.find(kKey) + kKey.size())) / 1e6;
}

// Each line is the time at which it was written.
std::vector<Row> chatty_logs() {
  test::Instance instance;
  instance.add_worker({.config = "slots = 20"});
  http::Client api(instance.api_options());
  const Json task = running({"python3", "-uc",
                             "import time\nfor _ in range(1000): print('%.3f loss 0.123456' % (time.time() * "
                             "1000)); time.sleep(0.01)"});
  const double before = megabytes_written(instance.coordinator().pid());
  const Json items = api.post(kTasks, std::vector<Json>(20, task)).at("items");

  std::vector<double> delays;
  std::string text;
  for (Json page{{"next_offset", 0}, {"complete", false}}; page.at("complete") == false;) {
    page = api.get(kTasks + "/" + items.at(0).at("id").get<std::string>() + "/log",
                   {{"offset", to_text(page.at("next_offset"))}, {"wait", "60"}});
    const auto now = static_cast<double>(wall_now().time_since_epoch().count());
    for (const Json& chunk : page.at("chunks")) text += from_base64(chunk.at("data").get<std::string>());
    for (; text.find('\n') != text.npos; text.erase(0, text.find('\n') + 1))
      delays.push_back(now - std::stod(text));
  }
  for (const Json& item : items) await_success(api, kTasks + "/" + item.at("id").get<std::string>());
  std::ranges::sort(delays);
  return {{.what = "Disk written for 20 tasks that log for 10 s",
           .unit = "MB",
           .trimus = megabytes_written(instance.coordinator().pid()) - before,
           .bound = 20},
          {.what = "99 in 100 of their lines are shown within",
           .unit = "ms",
           .trimus = delays.at(delays.size() * 99 / 100),
           .bound = 100}};
}

// One company runs `true` while sixteen threads of another repeat a request.
std::vector<Row> neighbours() {
  test::Instance instance;
  instance.add_worker();
  http::Client api(instance.api_options());
  api.post("/v1/companies", {{"id", "noisy"}});
  http::ClientOptions noisy = instance.api_options();
  noisy.bearer_token = api.post("/v1/tokens", {{"role", "admin"}, {"company", "noisy"}}).at("secret");
  const std::string theirs = "/v1/companies/noisy";
  Json queued;
  for (int i = 0; i < 50; ++i)
    queued = api.post(theirs + "/tasks", std::vector<Json>(1000, running({"true"}))).at("items");
  const std::string one = theirs + "/tasks/" + queued.at(0).at("id").get<std::string>();
  std::atomic<int> serial = 0;

  using Noise = std::function<void(http::Client&)>;
  const auto beside = [&](Noise noise) {
    return Contender{
        1, [&, noise = std::move(noise)] {
          std::vector<std::jthread> threads(noise ? 16 : 0);
          for (std::jthread& thread : threads) {
            thread = std::jthread([&](const std::stop_token& stop) {
              for (http::Client client(noisy); !stop.stop_requested();) noise(client);
            });
          }
          std::vector<double> times(30);
          for (double& time : times)
            time = milliseconds_of([&] {
              await_success(api,
                            kTasks + "/" + api.post(kTasks, running({"true"})).at("id").get<std::string>());
            });
          return median(times);
        }};
  };
  const std::vector<double> times = medians_in_turns(
      2, {beside({}),
          beside([&](http::Client& client) { client.get(theirs + "/tasks", {{"search", "absent"}}); }),
          beside([&](http::Client& client) { client.get(one); }), beside([&](http::Client& client) {
            const std::string rule = fmt::format("host{}.example", ++serial);
            client.post(theirs + "/egress/rules", {{"rules", {rule}}});
            client.remove(theirs + "/egress/rules", {{"rule", rule}});
          })});
  std::vector<Row> rows;
  for (const char* what : {"slow lists", "polls", "changes of rules"})
    rows.push_back({fmt::format("`true`, beside another company's {}", what),
                    "ms",
                    times.at(rows.size() + 1),
                    {"an idle coordinator", times[0]},
                    Reach::at_most_times,
                    3});
  return rows;
}

std::vector<Row> measure() {
  std::vector<Row> rows{short_tasks()};
  for (const auto& more : {chatty_logs(), neighbours()}) rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
