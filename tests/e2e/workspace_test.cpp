#include <csignal>

#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string shell(const fs::path& directory, const std::string& script, std::string_view input = {}) {
  return must_run({"sh", "-ec", "cd \"$0\"; " + script, directory}, input);
}

// The submitter's repository, and a copy of it on allowed.example.
constexpr const char* kProject = R"sh(
git init -q -b trunk; git config user.name Tester; git config user.email tester@example.com
echo one >a.txt; echo gone >b.txt; echo out/ >.gitignore; echo '*.txt eol=crlf' >.gitattributes
git add .; git commit -qm one; git tag -a -m first v1
git checkout -qb topic; echo topic >a.txt; git commit -qam topic
git checkout -qb proposed; echo proposed >a.txt; git commit -qam proposed
git update-ref refs/pull/1/head HEAD; git checkout -q trunk; git branch -qD proposed
git rm -q .gitattributes; echo two >a.txt; echo gone >b.txt
printf '[submodule "s"]\npath = s\nurl = http://other.example/open.git\n' >.gitmodules; git add .
git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),s"; git commit -qm two; mkdir s
)sh";

class Workspace : public testing::Test {
 protected:
  Workspace() {
    shell(project_.path(), kProject);
    shell(internet_.files(), "git clone -q --mirror '" + project_.path().native() + "' open.git");
    instance_.must({"egress", "allow", "allowed.example"});
  }

  WorkerHost& add_worker(WorkerOptions options = {}) {
    options.config += "\nslots = 2\n[egress.hosts]\n";
    for (const std::string name : {"allowed.example", "other.example"}) {
      options.config += "'" + name + ":80' = '" + internet_.endpoint("http") + "'\n";
    }
    return instance_.add_worker(std::move(options));
  }

  Arguments upload() const { return {"--workspace", project_.path()}; }
  static Arguments git(const std::string& path = "open.git") {
    return {"--git", "http://allowed.example/" + path};
  }
  std::string here(const std::string& script) const {
    return std::string(trim(shell(project_.path(), script)));
  }
  std::string patch_of(const Json& task) const { return instance_.must({"patch", task["id"]}); }
  Json run(const std::string& script, const Arguments& flags) const {
    return instance_.await_end(instance_.submit_script(script, flags));
  }
  std::string logs_of(const Json& task) const {
    const CommandResult logs = instance_.trimus({"logs", task["id"]});
    return logs.out + logs.err;
  }

  static bool is_cleared(const WorkerHost& worker) {
    return eventually([&] {
      const fs::path root = worker.home() / "worker/workspaces";
      return fs::is_empty(root / "default") && fs::is_empty(root / ".trash");
    });
  }

  AdapterRig rig_;
  const TemporaryDirectory project_;
  MockInternet internet_;
  Instance instance_;
};

class EveryAdapter : public Workspace, public testing::WithParamInterface<AdapterSetting> {
 protected:
  void SetUp() override {
    // The image borrows this machine's git.
    rig_.prepare(GetParam(), std::string("sandbox.read_only_paths = ['/usr', '/lib'") +
                                 (fs::exists("/lib64") ? ", '/lib64']" : "]"));
    if (IsSkipped()) return;
    flags_ = rig_.flags;
    worker_ = &add_worker(rig_.worker);
  }

  Arguments flags_;
  WorkerHost* worker_ = nullptr;
};

TEST_P(EveryAdapter, BringsChangesAndArtifactsHomeFromAnUploadAndAClone) {
  const std::string commit = GetParam().adapter == "docker" ? "" : "git commit -qam edit";
  const std::string script = R"(set -e; echo edited >>a.txt; rm b.txt; )" + commit + R"(
    printf '#!/bin/sh\necho ran\n' >new.sh; chmod +x new.sh; cp new.sh ~/; ./new.sh; ~/new.sh
    mkdir -p out/deep shut; echo report >out/deep/r.xml; echo x >shut/x; mkfifo pipe; chmod 0 shut out/deep/r.xml)";
  for (const Arguments& source : {upload(), git()}) {
    const Json task =
        run(script, flags_ + source + Arguments{"--artifact", "**/*.xml", "--artifact", "*.whl"});
    ASSERT_EQ(task["state"], "succeeded") << task << logs_of(task);
    EXPECT_THAT(logs_of(task),
                AllOf(HasSubstr("ran\nran\n"), HasSubstr("no file matches the artifact \"*.whl\""),
                      HasSubstr("leaves out \"pipe\"")));
    if (source == git()) {
      EXPECT_EQ(task["result"]["base_commit"], here("git rev-parse HEAD"));
    }
    shell(project_.path(), "git apply", patch_of(task));
    EXPECT_EQ(here("git status --porcelain; ./new.sh; git clean -fdq; git checkout -q ."),
              "M a.txt\n D b.txt\n?? new.sh\n?? shut/\nran");

    const TemporaryDirectory out;
    instance_.must({"artifacts", task["id"], "--out", out.path()});
    EXPECT_EQ(shell(out.path(), "find . -type f; cat out/deep/r.xml"), "./out/deep/r.xml\nreport\n");
  }
  EXPECT_TRUE(is_cleared(*worker_));
}

INSTANTIATE_TEST_SUITE_P(, EveryAdapter,
                         testing::Values(AdapterSetting{"Local", "local"},
                                         AdapterSetting{"LocalAsOrdinaryUser", "local", Account::ordinary},
                                         AdapterSetting{"Native", "sandbox"},
                                         AdapterSetting{"NativeAsOrdinaryUser", "sandbox", Account::ordinary},
                                         AdapterSetting{"DockerRuntime", "sandbox", Account::own, true},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

TEST_F(Workspace, ThePatchOutlivesATimeoutAndACancel) {
  add_worker();
  const std::string script = "echo begun >a.txt; echo ready; sleep 600";
  const std::string late = instance_.submit_script(script, upload() + Arguments{"--timeout", "3"});
  const std::string unwanted = instance_.submit_script(script, upload());
  ASSERT_TRUE(instance_.await_output(unwanted, "ready"));
  instance_.must({"cancel", unwanted});
  for (const auto& [id, state] : {std::pair{late, "timed_out"}, {unwanted, "cancelled"}}) {
    const Json task = instance_.await_end(id);
    EXPECT_EQ(task["state"], state);
    EXPECT_THAT(patch_of(task), HasSubstr("+begun"));
  }
}

TEST_F(Workspace, TheDiskCapStopsARunWhereverItWrites) {
  const WorkerHost& worker =
      add_worker({.config = "workspaces.max_size = '4m'", .account = Account::ordinary});
  for (const char* script : {"mkdir ~/d; exec 3>~/d/f; chmod 0 ~/d; head -c 5M /dev/urandom >&3; sleep 600",
                             "mkdir out; head -c 5M /dev/urandom >out/f"}) {
    const Json failure = run(script, upload())["failure"];
    EXPECT_EQ(failure["reason"], "workspace_size") << script;
    EXPECT_THAT(failure.dump(), HasSubstr("4 MiB (workspaces.max_size"));
  }
  const Json modest = run("head -c 3M /dev/urandom >~/f", upload());
  EXPECT_EQ(modest["state"], "succeeded");
  EXPECT_THAT(patch_of(modest), IsEmpty());
  here("head -c 5M /dev/zero >big");
  EXPECT_EQ(run("true", upload())["failure"]["reason"], "workspace_size");
  EXPECT_TRUE(is_cleared(worker));
}

TEST_F(Workspace, IsHiddenFromAnotherCompanyAndClearedAfterACrash) {
  instance_.must({"company", "create", "other"});
  WorkerHost& worker = add_worker({.companies = {"default", "other"}});
  EXPECT_EQ(instance_.run_script("pwd").out, "/tmp\n");
  EXPECT_FALSE(fs::exists(worker.home() / "worker/workspaces"));

  const std::string search = "find / \\( -path /proc -o -path /usr \\) -prune -o -name 'private-*' -print";
  const std::string held =
      instance_.submit_script("touch private-a ~/private-b; " + search + " | wc -l; sleep 600", upload());
  ASSERT_TRUE(instance_.await_output(held, "2\n"));
  const CommandResult other =
      instance_.run_script(search + "; ls -A /workspace ~; ls " + worker.home().native() + " || echo hidden",
                           {"--company", "other", "--artifact", "none"});
  EXPECT_EQ(other.out, "/home/sandbox:\n\n/workspace:\nhidden\n");

  worker.process().kill_and_wait();
  worker.start();
  EXPECT_TRUE(is_cleared(worker));
}

TEST_F(Workspace, ARefIsABranchATagOrACommit) {
  add_worker();
  const struct {
    std::string ref;
    const char* out;
  } cases[] = {{"topic", "topic\ntopic\n"},
               {"v1", "one\n"},
               {here("git rev-parse topic"), "topic\n"},
               {here("git rev-parse --short v1^{commit}"), "one\n"},
               {"refs/pull/1/head", "proposed\n"}};
  for (const auto& c : cases) {
    const Json task =
        run("cat a.txt; git branch --show-current; git status -s", git() + Arguments{"--ref", c.ref});
    EXPECT_EQ(instance_.must({"logs", task["id"]}), c.out) << c.ref;
    EXPECT_EQ(task["result"]["base_commit"], here("git rev-parse " + c.ref + "^{commit}"));
    EXPECT_THAT(patch_of(task), IsEmpty());
  }
  const Json failure = run("true", git() + Arguments{"--ref", "$(absent)"})["failure"];
  EXPECT_EQ(failure["reason"], "workspace_unavailable");
  EXPECT_THAT(failure.dump(), HasSubstr("no branch, tag or commit $(absent)"));
}

TEST_F(Workspace, ACloneObeysTheAllowlistThroughRedirects) {
  add_worker();
  const Arguments redirected = git("moved/other.example/open.git");
  const Json task = run("true", redirected);
  EXPECT_EQ(task["failure"]["reason"], "workspace_unavailable");
  EXPECT_THAT(task["failure"].dump(), HasSubstr("trimus egress allow other.example"));
  EXPECT_THAT(instance_.must({"egress", "denials"}), HasSubstr("other.example"));
  const CommandResult direct = instance_.run_script("true", {"--git", "http://other.example/open.git"});
  EXPECT_EQ(direct.status, 125);
  EXPECT_THAT(direct.err, HasSubstr("trimus egress allow other.example"));

  EXPECT_EQ(instance_.run_script("ls -A s; cat a.txt", git()).out, "two\n");
  EXPECT_THAT(internet_.seen(), Not(Contains(HasSubstr("request other.example"))));

  instance_.must({"egress", "allow", "other.example"});
  EXPECT_EQ(instance_.run_script("cat s/a.txt", git()).out, "one\n");
  EXPECT_EQ(instance_.run_script("cat a.txt", redirected).out, "two\n");
}

TEST_F(Workspace, AGitCredentialGoesInTheClearOnlyToAHostThatTheWorkerLists) {
  add_worker({.config = "workspaces.plain_http_hosts = ['other.example']"});
  replace_file(internet_.files() / "open.git/login", "x-access-token:token-4e1d");
  instance_.must({"secret", "set", "GIT_LOGIN"}, "token-4e1d");
  const Json failure = run("true", git() + Arguments{"--git-secret", "GIT_LOGIN"})["failure"];
  EXPECT_EQ(failure["reason"], "workspace_unavailable");
  EXPECT_THAT(failure.dump(), HasSubstr("list allowed.example in the worker's workspaces.plain_http_hosts"));
  EXPECT_THAT(internet_.seen(), IsEmpty());
}

TEST_F(Workspace, AGitCredentialReachesItsHostAndNothingElse) {
  add_worker({.config = "workspaces.plain_http_hosts = ['Allowed.example']"});
  instance_.must({"egress", "allow", "other.example"});
  const Arguments secret{"--git-secret", "GIT_LOGIN"};
  for (const auto& [value, login] :
       {std::pair{"me:p@ss-4e1d", "me:p@ss-4e1d"}, {"token-4e1d", "x-access-token:token-4e1d"}}) {
    replace_file(internet_.files() / "open.git/login", login);
    instance_.must({"secret", "set", "GIT_LOGIN"}, value);
    const CommandResult search = instance_.run_script(
        "cat a.txt; grep -rlas -e '-4e1[d]' /workspace ~ /tmp /proc/[0-9]*/environ /proc/[0-9]*/cmdline",
        git() + secret);
    EXPECT_EQ(search.out, "two\n") << search.err;
  }
  EXPECT_THAT(run("true", git())["failure"].dump(), HasSubstr("--git-secret"));
  EXPECT_EQ(run("true", git("moved/other.example/open.git") + secret)["state"], "failed");
  EXPECT_THAT(internet_.seen(), Not(Contains(HasSubstr("login other.example"))));

  instance_.must({"secret", "set", "GIT_LOGIN"}, "wrong-token");
  EXPECT_THAT(run("true", git() + secret)["failure"].dump(), HasSubstr("Authentication failed"));
}

TEST_F(Workspace, AHostWithoutGitSaysSoAndTakesOtherTasks) {
  const TemporaryDirectory programs;
  fs::create_symlink(*find_program("bwrap", bare_environment()), programs.path() / "bwrap");
  add_worker({.environment = {{"PATH", programs.path()}}});
  const Json waiting = instance_.json({"show", instance_.submit_script("true", upload())});
  EXPECT_THAT(waiting["waiting_reason"].dump(), HasSubstr("apt-get install git"));
  EXPECT_EQ(instance_.run_script("true").status, 0);
}

}  // namespace
}  // namespace trimus::test
