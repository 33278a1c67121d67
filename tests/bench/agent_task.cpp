// The real claude, on a mock provider, fixes a test in a Python project: through Trimus, and by itself.

#include <fmt/core.h>
#include <sched.h>

#include "shared/os/system_error.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/agent_clis.h"
#include "tests/support/instance.h"
#include "tests/support/mock_model.h"

namespace trimus::bench {
namespace {

constexpr const char* kPrompt = "Fix the failing test";
// The second starts so quickly that its row shows mostly what a task costs whatever it does.
constexpr const char* kPytest =
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q test_app.py && echo OK";
constexpr const char* kUnittest = ".venv/bin/python -m unittest -q test_app";

// The project is Starlette, with a fault put in. Its dependencies are all else that our own tests install.
constexpr const char* kMakeProject = R"sh(
mkdir deps project
for set in a2a-sdk schemathesis ruff; do cp -a "$0/$set"/lib/python*/site-packages/. deps; done
cp -a "$0/ruff/bin/ruff" deps/ruff
mv deps/starlette project
cd project
# Of another length, or Python would go on with what it compiled in the same second.
sed -i 's/^HTTP_201_CREATED = 201/HTTP_201_CREATED = 2001/' starlette/status.py
printf '.venv/\n__pycache__/\n.pytest_cache/\n' >.gitignore
ls ../deps >requirements.txt
cat >test_app.py <<END
import unittest
from starlette import applications, responses, routing, status, testclient

class Creating(unittest.TestCase):
    def test_status(self):
        def create(request):
            return responses.JSONResponse({}, status.HTTP_201_CREATED)
        app = applications.Starlette(routes=[routing.Route("/", create)])
        self.assertEqual(testclient.TestClient(app).get("/").status_code, 201)
END
git init -q; git add .; git -c user.name=Bench -c user.email=bench@example.com commit -qm one
chmod -R a+rX ..
)sh";

std::vector<Row> measure() {
  // So that the CLI can reach the mock provider and nothing else.
  checked(::unshare(CLONE_NEWNET), "make a network namespace, which needs root");
  test::must_run({"ip", "link", "set", "lo", "up"});
  const TemporaryDirectory scratch("/var/tmp");
  const fs::path project = scratch.path() / "project";
  const fs::path deps = scratch.path() / "deps";
  const auto shell = [&](const fs::path& directory, const std::string& script) {
    return test::must_run(
        {"sh", "-ec", "cd " + directory.native() + "; " + script, test::source_file("build")});
  };
  shell(scratch.path(), kMakeProject);
  // By its path, so that both sides have the same Python.
  const std::string setup = fmt::format(
      "/usr/bin/python3 -m venv --without-pip .venv && cp -a {}/. .venv/lib/python*/site-packages",
      deps.native());
  shell(project, setup);

  test::MockModel model;
  test::Instance instance({.parent = "/var/tmp"});
  instance.add_worker(
      {.config = fmt::format("{}sandbox.read_only_paths = ['{}']\n{}", test::agent_cli_settings(),
                             deps.native(), model.providers_toml()),
       .environment = {{"ANTHROPIC_API_KEY", "sk-ant-dummy"}}});
  const auto fixing = [&](const std::function<void()>& work, const char* test) {
    return Contender{
        3, [&, work, test] {
          shell(project, "git checkout -q .");
          model.script({{.command = test},
                        {.command = "sed -i 's/CREATED = 2001/CREATED = 201/' starlette/status.py"},
                        {.command = test},
                        {.text = "Fixed."}});
          const double time = milliseconds_of(work);
          const std::string last = model.requests().back().body;
          if (last.find("\\nOK") == std::string::npos)
            throw std::runtime_error("the model was not shown a test that passes: " +
                                     last.substr(std::min(last.rfind("tool_result"), last.size()), 1000));
          shell(project, test);
          return time;
        }};
  };
  const auto by_trimus = [&] {
    const CommandResult result =
        instance.trimus({"run", "--adapter", "claude_sandbox", "--workspace", project, "--setup", setup,
                         "--cache-setup", "requirements.txt", "--prompt", kPrompt});
    if (result.status != 0) throw std::runtime_error("the task failed: " + result.err);
    const std::string_view command = "trimus apply ";
    instance.must({"apply", result.err.substr(result.err.rfind(command) + command.size(), 8)});
  };
  const auto by_itself = [&] {
    shell(project, fmt::format("HOME={} ANTHROPIC_API_KEY=sk-ant-dummy ANTHROPIC_BASE_URL={} "
                               "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 "
                               "{} --allowedTools=Bash -p '{}'",
                               scratch.path().native(), model.url(),
                               test::agent_cli(AgentCli::claude).native(), kPrompt));
  };
  const std::vector<double> medians =
      medians_in_turns(7, {fixing(by_trimus, kPytest), fixing(by_itself, kPytest),
                           fixing(by_trimus, kUnittest), fixing(by_itself, kUnittest)});
  const char* peer = "the same, run locally";
  return {{"`claude` fixes a test, with a cached setup",
           "ms",
           medians[0],
           {peer, medians[1]},
           Reach::at_most_times,
           1.2},
          {"The same, with unittest for pytest", "ms", medians[2], {peer, medians[3]}, Reach::at_most_times}};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
