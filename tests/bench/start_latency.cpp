// How long `true` takes from submission to result, in a sandbox and in a container, beside Docker.

#include <unistd.h>

#include <fstream>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/instance.h"
#include "tests/support/test_registry.h"

namespace trimus::bench {
namespace {

using test::Arguments;
using test::must_run;
using test::operator+;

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

void submit_and_wait(http::Client& api, const Json& request) {
  const std::string tasks = "/v1/companies/default/tasks";
  const std::string id = api.post(tasks, request).at("id");
  const Json task = api.get(tasks + "/" + id, {{"wait", "60"}});
  if (task.at("state") != "succeeded") throw std::runtime_error("a task did not succeed: " + to_text(task));
}

std::vector<Row> sandbox_rows(const test::TestImage& image) {
  const InternalNetwork network;
  test::Instance instance;
  instance.add_worker();
  http::Client api(instance.api_options());
  const Json task = {{"adapter_config", {{"command", {"true"}}}}};
  const Arguments bubblewrap = split(
      "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true", ' ');

  const std::vector<double> medians = medians_in_turns(
      kRounds,
      {timed(20, [&] { submit_and_wait(api, task); }),
       timed(20, [&] { instance.must({"run", "--", "true"}); }), timed(20, [&] { must_run(bubblewrap); }),
       timed(2, [&] { must_run(hardened_docker_run(network.name()) + Arguments{image.name(), "true"}); })});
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
           .bound = 18}};
}

Row container_row(const test::TestImage& image) {
  test::Instance instance;
  instance.add_worker({.config = "docker.images = ['" + image.name() + "']"});
  http::Client api(instance.api_options());
  const Json task = {{"adapter", "docker"},
                     {"adapter_config", {{"image", image.name()}, {"command", {"true"}}}}};

  const std::vector<double> medians = medians_in_turns(
      kRounds / 2, {timed(5, [&] { submit_and_wait(api, task); }), timed(5, [&] {
                      must_run(hardened_docker_run("none") + Arguments{image.name(), "true"});
                    })});
  return {.what = "`true` under the `docker` adapter",
          .unit = "ms",
          .trimus = medians[0],
          .peer = {"docker run", medians[1]},
          .reach = Reach::at_most_times,
          .bound = 1.1};
}

// Of 5,000 files with random bytes, which no stage can make smaller.
fs::path write_large_layer(const fs::path& directory) {
  const fs::path tools = directory / "opt/tools";
  fs::create_directories(tools);
  for (int file = 0; file < 5000; ++file)
    std::ofstream(tools / std::to_string(file)) << random_bytes(100'000);
  must_run({"tar", "--create", "--file", directory / "layer.tar", "--directory", directory, "opt"});
  return directory / "layer.tar";
}

Row image_row() {
  const TemporaryDirectory scratch("/var/tmp");
  const test::TestRegistry registry;
  const std::string image =
      registry.push(test::OciImage(test::Libc::glibc, {write_large_layer(scratch.path())}), "tools");
  must_run({"docker", "pull", image});
  const InternalNetwork network;
  test::Instance instance;
  instance.add_worker({.config = "sandbox.images = '" + image + "'"});
  http::Client api(instance.api_options());
  const Json task = {{"adapter", "sandbox"}, {"adapter_config", {{"image", image}, {"command", {"true"}}}}};
  submit_and_wait(api, task);
  ::sync();

  const std::vector<double> medians = medians_in_turns(
      kRounds,
      {timed(20, [&] { submit_and_wait(api, task); }),
       timed(20, [&] { instance.must({"run", "--adapter", "sandbox", "--image", image, "--", "true"}); }),
       timed(2, [&] { must_run(hardened_docker_run(network.name()) + Arguments{image, "true"}); })});
  must_run({"docker", "image", "rm", image});
  return {.what = "Sandboxed `true`, warm, on a 500 MB image",
          .unit = "ms",
          .trimus = medians[0],
          .peer = {"docker run", medians[2]},
          .reach = Reach::times_faster,
          .bound = 15,
          .others = {{"through `trimus run`", medians[1]}}};
}

std::vector<Row> measure() {
  if (!test::docker_is_usable()) throw std::runtime_error("this needs a Docker engine to compare with");
  const test::TestImage image;
  std::vector<Row> rows = sandbox_rows(image);
  rows.push_back(image_row());
  rows.push_back(container_row(image));
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
