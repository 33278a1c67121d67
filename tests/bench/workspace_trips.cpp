// What it costs to get a tree to a worker and a change back, beside the tools that one would use by hand.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/instance.h"
#include "tests/support/mock_internet.h"
#include "tests/support/test_image.h"

namespace trimus::bench {
namespace {

using test::Arguments;
using test::operator+;

constexpr const char* kEdit = "echo edited >>EDITED";

std::string shell(const fs::path& directory, const std::string& script) {
  const CommandResult result = run_command({.argv = {"bash", "-eo", "pipefail", "-c", script},
                                            .environment = test::bare_environment(),
                                            .directory = directory},
                                           Clock::now() + std::chrono::minutes(10));
  if (result.status != 0) throw std::runtime_error(script + " failed: " + result.err);
  return result.out;
}

void write_file(const fs::path& path, std::string_view content, int flags = O_TRUNC) {
  write_all(open_file(path, O_WRONLY | O_CREAT | flags, 0644).get(), content);
}

// A new tree for every run of the benchmark, so that nothing can be tuned to one: pieces of this machine's
// C++ headers, of 3 kB on average, in a repository with about twelve files to a directory.
void make_source_tree(const fs::path& root, std::size_t files) {
  const std::string text = shell("/usr/include", "find . -type f -exec cat {} +");
  std::mt19937_64 dice(std::random_device{}());
  std::lognormal_distribution<double> size_of(7.3, 1.2);
  std::vector<fs::path> directories{root};
  fs::create_directory(root);
  while (directories.size() < files / 12) {
    directories.push_back(directories[dice() % (directories.size() / 3 + 1)] /
                          fmt::format("part{}", directories.size()));
    fs::create_directory(directories.back());
  }
  for (std::size_t file = 0; file < files; ++file) {
    write_file(directories[dice() % directories.size()] / fmt::format("source_{}.h", file),
               std::string_view(text).substr(dice() % text.size(), static_cast<std::size_t>(size_of(dice))));
  }
  write_file(root / ".gitignore", "*.o\nbuild/\n");
  shell(root,
        "touch CHANGED EDITED; git init -q -b main; git -c core.compression=1 add .; "
        "git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm one; git -c "
        "core.compression=1 repack -adq --window=0");
}

// Apart from the system's temporary directory, which may be in memory.
test::InstanceOptions on_disk() { return {.parent = "/var/tmp"}; }

std::string run_in(const test::Instance& instance, const Arguments& source, const std::string& script) {
  const CommandResult result =
      instance.trimus(Arguments{"run"} + source + Arguments{"--", "sh", "-c", script});
  if (result.status != 0) throw std::runtime_error("a run failed: " + result.err);
  return result.err;
}

Row first_run_row(const std::string& what, const fs::path& tree, int samples, double bound) {
  // Nothing is removed meanwhile, since ext4 is slow to make files where it has just deleted many.
  const TemporaryDirectory scratch("/var/tmp");
  std::list<test::Instance> instances;
  const Contender trimus{1, [&] {
                           test::Instance& instance = instances.emplace_back(on_disk());
                           instance.add_worker();
                           ::sync();
                           return milliseconds_of([&] { run_in(instance, {"--workspace", tree}, "true"); });
                         }};
  const Contender tar{
      1, [&] {
        const fs::path target = scratch.path() / to_hex(random_bytes(8));
        fs::create_directory(target);
        ::sync();
        return milliseconds_of([&] {
          shell(tree, "tar -c --exclude=./.git . | zstd -q | zstd -dq | tar -x -C " + target.native());
        });
      }};
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int sample = 0; sample < samples; ++sample) {
    ours.push_back(trimus.sample());
    theirs.push_back(tar.sample());
  }
  return {"A first run, on " + what, "ms", median(ours), {"tar, zstd and untar", median(theirs)},
          Reach::at_most_times,      bound};
}

// What the coordinator has stored for a task: its last layer, and what the run left.
double stored_kib(const test::Instance& instance, const std::string& id) {
  const Json task = instance.json({"show", id});
  const std::string layer = task.at("spec").at("workspace").at("layers").back();
  double bytes = 0;
  http::Client(instance.api_options())
      .download("/v1/companies/default/uploads/" + layer,
                [&](std::string_view piece) { bytes += static_cast<double>(piece.size()); });
  for (const Json& file : task.at("files")) bytes += file.at("size").get<double>();
  return bytes / kKiB;
}

std::vector<Row> one_line_rows(const std::string& what, const fs::path& tree, double bound,
                               const test::TestImage& image) {
  const TemporaryDirectory there("/var/tmp");
  test::Instance instance(on_disk());
  instance.add_worker();
  std::string id;
  const auto trip = [&](const std::function<void()>& there_and_back) {
    return Contender{5, [=] {
                       write_file(tree / "CHANGED", to_hex(random_bytes(16)) + '\n', O_APPEND);
                       const std::uintmax_t before = fs::file_size(tree / "EDITED");
                       const double time = milliseconds_of(there_and_back);
                       if (fs::file_size(tree / "EDITED") <= before)
                         throw std::runtime_error("the edit did not come back");
                       return time;
                     }};
  };
  const auto by_trimus = [&] {
    const std::string said = run_in(instance, {"--workspace", tree}, kEdit);
    const std::string_view command = "trimus apply ";
    id = said.substr(said.rfind(command) + command.size(), 8);
    instance.must({"apply", id});
  };
  const auto by_hand = [&] {
    shell(
        tree,
        fmt::format(
            "rsync -a --delete --exclude=/.git ./ {0}/; {1} -v {0}:/workspace -w /workspace {2} sh -c '{3}'; "
            "rsync -a --delete --exclude=/.git {0}/ ./",
            there.path().native(), join(hardened_docker_run("none"), " "), image.name(), kEdit));
  };
  const std::vector<double> medians = medians_in_turns(2, {trip(by_trimus), trip(by_hand)});
  return {{"A line in " + what + ", and an edit back",
           "ms",
           medians[0],
           {"rsync, docker run, rsync", medians[1]},
           Reach::times_faster,
           bound},
          {.what = "Sent and stored for that line",
           .unit = "KiB",
           .trimus = stored_kib(instance, id),
           .bound = 64}};
}

Row clone_row(const fs::path& tree) {
  const test::MockInternet server;
  const TemporaryDirectory clones("/var/tmp");
  shell(server.files(), "git clone -q --bare " + tree.native() + " large.git");
  test::Instance instance(on_disk());
  instance.must({"egress", "allow", "allowed.example"});
  instance.add_worker(
      {.config = "[egress.hosts]\n'allowed.example:80' = '" + server.endpoint("http") + "'\n"});
  const std::vector<double> medians = medians_in_turns(
      1, {timed(5, [&] { run_in(instance, {"--git", "http://allowed.example/large.git"}, "true"); }),
          timed(1, [&] {
            shell(clones.path(), fmt::format("git clone -q http://{}/large.git {}", server.endpoint("http"),
                                             to_hex(random_bytes(8))));
          })});
  return {"A second `--git` task, on 100,000 files",
          "ms",
          medians[0],
          {"git clone", medians[1]},
          Reach::times_faster,
          5};
}

std::vector<Row> measure() {
  if (!test::docker_is_usable()) throw std::runtime_error("this needs a Docker engine to compare with");
  const test::TestImage image;
  const TemporaryDirectory trees("/var/tmp");
  const fs::path small = trees.path() / "small";
  const fs::path large = trees.path() / "large";
  const fs::path noise = trees.path() / "noise";
  make_source_tree(small, 10'000);
  make_source_tree(large, 100'000);
  shell(trees.path(),
        "mkdir noise; for name in $(seq 100); do head -c 3000000 /dev/urandom >noise/$name; done");

  std::vector<Row> rows{first_run_row("10,000 files", small, 5, 1.5),
                        first_run_row("300 MB of random bytes", noise, 3, 4),
                        first_run_row("100,000 files", large, 3, 1.5)};
  std::ranges::move(one_line_rows("10,000 files", small, 3, image), std::back_inserter(rows));
  std::ranges::move(one_line_rows("100,000 files", large, 2, image), std::back_inserter(rows));
  rows.push_back(clone_row(large));
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
