#include "tests/console/demo.h"

#include "shared/text/strings.h"
#include "tests/support/agent_clis.h"

namespace trimus::test {
namespace {

constexpr const char* kBackoff = R"py("""Delays between retries."""


def delay(attempt, base=0.5, cap=30):
    """Seconds to wait after the given attempt, counted from 1."""
    return base * 2**attempt
)py";

constexpr const char* kBackoffTest = R"py(import unittest

from backoff import delay


class Delay(unittest.TestCase):
    def test_doubles(self):
        self.assertEqual(delay(3), 2 * delay(2))

    def test_stays_under_the_cap(self):
        self.assertEqual(delay(20), 30)
)py";

constexpr const char* kRelease = R"sh(mkdir dist
tar -czvf dist/backoff.tar.gz backoff.py
sha256sum dist/backoff.tar.gz | tee dist/SHA256SUMS
)sh";

constexpr const char* kDeploy = R"sh(echo 'The archive is ready.'
echo 'Deploy to staging, or to production?' >"$TRIMUS_OUTBOX/question"
)sh";

}  // namespace

void show(const ConsoleWorld& world, const Page& page, const View& view) {
  page.visit(world.url_of(view.page));
  page.role("main").await_text(view.shows);
}

std::vector<View> empty_views() {
  return {{"empty-overview", "", "Start with a worker"},
          {"empty-tasks", "/tasks", "No tasks"},
          {"empty-egress", "/egress", "No denials"},
          {"empty-workers", "/workers", "No workers"},
          {"empty-peers", "/peers", "trimus peer"}};
}

Demo::Demo(Instance& instance) : instance_(instance) {
  write_project();
  add_workers();
  instance_.must({"egress", "allow", "--preset", "pypi", "mirror.example", "*.cache.example"});
  instance_.must({"agent", "create", "fixer", "--adapter", "claude_sandbox", "--set",
                  R"(adapter_config.allowed_tools=["Bash"])", "--set", "accepts_workspaces=true"});
  peer_.must({"agent", "create", "reviewer", "--", "cat"});
  peer_.must({"agent", "publish", "reviewer", "--description", "Reads a patch and comments on it"});
  peer_.must({"peer", "add", "hub", "-"}, instance_.must({"peer", "invite", "--name", "lab"}));
}

void Demo::write_project() const {
  replace_file(project_.path() / "backoff.py", kBackoff, 0644);
  replace_file(project_.path() / "test_backoff.py", kBackoffTest, 0644);
  replace_file(project_.path() / "release.sh", kRelease, 0644);
  replace_file(project_.path() / "deploy.sh", kDeploy, 0644);
  replace_file(project_.path() / ".gitignore", "__pycache__/\ndist/\n", 0644);
}

void Demo::add_workers() {
  const std::string common = fmt::format(R"({}
providers.anthropic.base_url = '{}'
providers.anthropic.prices."*" = {{ input = 3, output = 15 }}
egress.hosts."mirror.example:80" = '{}'
)",
                                         agent_cli_settings(), model_.url(), internet_.endpoint("http"));
  instance_.add_worker({.name = "build-1",
                        .config = "slots = 4\ntags = ['region=eu']\n" + common,
                        .environment = {{"ANTHROPIC_API_KEY", kProviderKey}}});
  instance_.add_worker(
      {.name = "gpu-1",
       .config = "slots = 2\ntags = ['region=us']\nvolumes.datasets.path = '/srv/unmounted'\n" +
                 gpus_.toml() + common,
       .environment = {{"ANTHROPIC_API_KEY", kProviderKey}, {"PATH", gpus_.search_path()}}});
  instance_.enrol_worker({.name = "laptop"});
}

std::string Demo::submit(const Arguments& arguments) const {
  return std::string(trim(instance_.must(Arguments{"submit"} + arguments)));
}

std::string Demo::run_agent(unsigned effort) {
  std::vector<ModelReply> replies{
      {.text = "I'll run the tests first, to see what fails.",
       .command = "python3 -m unittest 2>&1 | tail -n 7"},
      {.text = "`delay` takes a cap and never applies it.",
       .command =
           R"(sed -i 's/return .*/return min(cap, base * 2**attempt)/' backoff.py && python3 -m unittest)"},
      {.text = "The delay now stops growing at `cap`, and both tests pass."}};
  for (ModelReply& reply : replies) {
    reply.input_tokens = 9'400ULL * effort;
    reply.output_tokens = 310ULL * effort;
  }
  model_.script(replies);
  std::string task = submit(
      {"--agent", "fixer", "--workspace", project_.path(), "--prompt", "Fix the failing backoff test"});
  if (const Json ended = instance_.await_end(task); ended.at("state") != "succeeded")
    throw std::runtime_error("the agent did not succeed: " + to_text(ended));
  return task;
}

std::string Demo::submit_routine() {
  const std::vector<Arguments> cycle{
      {"--", "curl", "-fsS", "https://registry.example/left-pad"},
      {"--", "curl", "-fsS", "http://mirror.example/hello.txt"},
      {"--tag", "region=eu", "--", "uname", "-srm"},
      {"--", "sh", "-c", "curl -s https://telemetry.example/ping; df -h /tmp"},
      {"--gpus", "1", "--", "printenv", "CUDA_VISIBLE_DEVICES"},
      {"--", "sha256sum", "/usr/bin/env"},
      {"--", "git", "ls-remote", "https://git.example/team/backoff"},
  };
  return submit(cycle.at(routines_++ % cycle.size()));
}

void Demo::lose_a_peer() const {
  const Instance branch;
  instance_.must({"peer", "add", "branch-office", "-"}, branch.must({"peer", "invite", "--name", "hub"}));
  branch.coordinator().kill_and_wait();
}

std::vector<View> Demo::set_the_scene() {
  lose_a_peer();
  const std::string denied = submit({"--", "curl", "-fsS", "https://models.example/weights.bin"});
  for (int i = 0; i < 7; ++i) instance_.await_end(submit_routine());
  const std::string release =
      submit({"--workspace", project_.path(), "--artifact", "dist/*", "--", "sh", "release.sh"});
  const std::string asking = submit({"--workspace", project_.path(), "--", "sh", "deploy.sh"});
  const std::string agent = run_agent();
  for (const std::string& task : {denied, release, asking}) instance_.await_end(task);
  const std::string waiting = submit({"--gpus", "8", "--", "python3", "train.py"});
  const std::string running =
      instance_.submit_script("seq -f 'epoch %g done' 12; sleep 3600", {"--gpus", "1"});
  if (!instance_.await_output(running, "epoch 12")) throw std::runtime_error("a task never started");

  return {{"overview", "", "Spend"},
          {"tasks", "/tasks", "train.py"},
          {"tasks-filtered", "/tasks?state=running&worker=gpu-1", "1 task,"},
          {"new-task", "/tasks/new", "Command"},
          {"task-agent", "/tasks/" + agent, "never applies it"},
          {"task-changes", "/tasks/" + agent + "?view=changes", "return min(cap"},
          {"task-denied", "/tasks/" + denied, "Could not resolve"},
          {"task-artifacts", "/tasks/" + release + "?view=artifacts", "SHA256SUMS"},
          {"task-asking", "/tasks/" + asking, "staging, or to production?"},
          {"task-waiting", "/tasks/" + waiting, "build-1"},
          {"task-running", "/tasks/" + running, "epoch 12 done"},
          {"egress", "/egress", "telemetry.example"},
          {"workers", "/workers", "gpu-1"},
          {"worker", "/workers/gpu-1", "/srv/unmounted"},
          {"worker-unseen", "/workers/laptop", "It has not been seen"},
          {"peers", "/peers", "Offline"}};
}

}  // namespace trimus::test
