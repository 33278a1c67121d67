// How long `true` takes from submission to result, in a sandbox and in a container, beside Docker.

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/instance.h"
#include "tests/support/test_image.h"

namespace trimus::bench {
namespace {

using test::Arguments;
using test::must_run;

constexpr int kRounds = 10;

// Docker's nearest to a sandbox's network, though it lets nothing out where a sandbox has its allowlist.
class InternalNetwork {
 public:
  InternalNetwork() { must_run({"docker", "network", "create", "--internal", name_}); }
  InternalNetwork(const InternalNetwork&) = delete;
  InternalNetwork& operator=(const InternalNetwork&) = delete;
  ~InternalNetwork() {
    try {
      must_run({"docker", "network", "rm", name_});
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
  }

  const std::string& name() const { return name_; }

 private:
  std::string name_ = "trimus-bench-" + to_hex(random_bytes(4));
};

Contender timed(int runs_per_round, std::function<void()> run) {
  return {runs_per_round, [run = std::move(run)] { return milliseconds_of(run); }};
}

void submit_and_wait(http::Client& api, const Json& request) {
  const std::string tasks = "/v1/companies/default/tasks";
  const std::string id = api.post(tasks, request).at("id");
  const Json task = api.get(tasks + "/" + id, {{"wait", "60"}});
  if (task.at("state") != "succeeded") throw std::runtime_error("a task did not succeed: " + to_text(task));
}

Arguments hardened_docker_run(const std::string& network, const test::TestImage& image) {
  return split(
      "docker run --rm --cap-drop ALL --security-opt no-new-privileges --pids-limit 100 --read-only "
      "--tmpfs /tmp:rw,nosuid,size=64m --network " +
          network + " " + image.name() + " true",
      ' ');
}

std::vector<Row> sandbox_rows(const test::TestImage& image) {
  const InternalNetwork network;
  test::Instance instance;
  instance.add_worker();
  http::Client api(instance.api_options());
  const Json task = {{"adapter_config", {{"command", {"true"}}}}};
  const Arguments bubblewrap = split(
      "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true", ' ');

  const std::vector<double> medians =
      medians_in_turns(kRounds, {timed(20, [&] { submit_and_wait(api, task); }),
                                 timed(20, [&] { instance.must({"run", "--", "true"}); }),
                                 timed(20, [&] { must_run(bubblewrap); }),
                                 timed(2, [&] { must_run(hardened_docker_run(network.name(), image)); })});
  const Figure docker{"docker run", medians[3]};
  return {{.what = "Sandboxed `true`, over a warm connection",
           .unit = "ms",
           .trimus = medians[0],
           .peer = docker,
           .reach = Reach::times_faster,
           .bound = 20,
           .others = {{"bare bubblewrap", medians[2]}}},
          {.what = "Sandboxed `true`, through `trimus run`",
           .unit = "ms",
           .trimus = medians[1],
           .peer = docker,
           .reach = Reach::times_faster,
           .bound = 12}};
}

Row container_row(const test::TestImage& image) {
  test::Instance instance;
  instance.add_worker({.config = "docker.images = ['" + image.name() + "']"});
  http::Client api(instance.api_options());
  const Json task = {{"adapter", "docker"},
                     {"adapter_config", {{"image", image.name()}, {"command", {"true"}}}}};

  const std::vector<double> medians =
      medians_in_turns(kRounds / 2, {timed(5, [&] { submit_and_wait(api, task); }),
                                     timed(5, [&] { must_run(hardened_docker_run("none", image)); })});
  return {.what = "`true` under the `docker` adapter",
          .unit = "ms",
          .trimus = medians[0],
          .peer = {"docker run", medians[1]},
          .reach = Reach::at_most_times,
          .bound = 1.1};
}

std::vector<Row> measure() {
  if (!test::docker_is_usable()) throw std::runtime_error("this needs a Docker engine to compare with");
  const test::TestImage image;
  std::vector<Row> rows = sandbox_rows(image);
  rows.push_back(container_row(image));
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
