#pragma once

#include <algorithm>
#include <string>

#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A git server for allowed.example and other.example. It has app.git, with three commits on `trunk`, the tag
// v1 on the first, and the branch `topic`. Scripts start in a directory that has the working copy `app`.
class GitTest : public testing::Test {
 protected:
  GitTest() {
    here(R"(new app; for n in 1 2 3; do echo $n >a.txt; commit "change $n"; done
            git tag -a -m first v1 HEAD~2; git branch topic HEAD~; publish)");
    instance_.must({"egress", "allow", "allowed.example"});
  }

  WorkerHost& add_worker(WorkerOptions options = {}) {
    options.config = "slots = 4\nworkspaces.plain_http_hosts = ['allowed.example']\n" + options.config +
                     "\n[egress.hosts]\n";
    for (const std::string name : {"allowed.example", "other.example"})
      options.config += "'" + name + ":80' = '" + internet_.endpoint("http") + "'\n";
    return instance_.add_worker(std::move(options));
  }

  // `new NAME` makes a repository and enters it, `publish` makes the server's copy the same, and `submodule
  // PATH URL COMMIT` adds one.
  std::string here(const std::string& script) const {
    constexpr const char* kFunctions = R"sh(cd "$0"; server=$1
export GIT_AUTHOR_NAME=Tester GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=Tester GIT_COMMITTER_EMAIL=t@example.com
new() { cd "$0"; git init -q -b trunk "$@"; cd "$1"; }
commit() { git add -A; git commit -qm "$1"; }
publish() {
  copy=$server/${PWD##*/}.git
  [ -d "$copy" ] || git init -q --bare -b trunk --object-format="$(git rev-parse --show-object-format)" "$copy"
  git -C "$copy" config http.receivepack true
  git push -q --mirror "$copy"
}
submodule() {
  git config -f .gitmodules "submodule.$1.path" "$1"; git config -f .gitmodules "submodule.$1.url" "$2"
  mkdir -p "$1"; git update-index --add --cacheinfo "160000,$3,$1"
}
)sh";
    return std::string(trim(must_run({"sh", "-ec", kFunctions + script, work_.path(), internet_.files()})));
  }
  std::string on_server(const std::string& script) const { return here("cd $server/app.git; " + script); }

  static Arguments git(const std::string& name = "app") {
    return {"--git", "http://allowed.example/" + name + ".git"};
  }
  Arguments upload() const { return {"--workspace", work_.path() / "app"}; }

  Json run(const std::string& script, const Arguments& flags) const {
    return instance_.await_end(instance_.submit_script("set -e; " + script, flags));
  }
  CommandResult logs_of(const Json& task) const { return instance_.trimus({"logs", task["id"]}); }
  // The stdout of a task that must succeed.
  std::string output_of(const std::string& script, const Arguments& flags) const {
    const Json task = run(script, flags);
    const CommandResult logs = logs_of(task);
    EXPECT_EQ(task["state"], "succeeded") << task["failure"] << logs.err;
    return logs.out;
  }
  std::string patch_of(const Json& task) const { return instance_.must({"patch", task["id"]}); }
  static std::string missing_from(const Json& task) {
    const Json& result = task["result"];
    return result.contains("incomplete") ? result["incomplete"].dump() : "[]";
  }

  // Makes a repository want a credential, and returns the flags that give it.
  Arguments lock(const std::string& name, const Arguments& secret_flags = {}) const {
    replace_file(internet_.files() / (name + ".git/login"), "x-access-token:token-4e1d");
    instance_.must(Arguments{"secret", "set", "GIT_LOGIN"} + secret_flags, "token-4e1d");
    return {"--git-secret", "GIT_LOGIN"};
  }

  // The items of a worker's cache whose names start so.
  static std::vector<fs::path> cached(const WorkerHost& worker, const std::string& prefix) {
    std::vector<fs::path> found;
    std::error_code absent;
    for (const auto& entry :
         fs::directory_iterator(worker.home() / "worker/workspaces/.cache/default", absent)) {
      if (entry.path().filename().native().starts_with(prefix)) found.push_back(entry.path());
    }
    return found;
  }

  AdapterRig rig_;
  const TemporaryDirectory work_;
  MockInternet internet_;
  Instance instance_;
};

// Runs each case under each account and isolation that git is started differently for.
class GitEverywhere : public GitTest, public testing::WithParamInterface<AdapterSetting> {
 protected:
  void SetUp() override {
    // The image borrows this machine's git.
    rig_.prepare(GetParam(), std::string("sandbox.read_only_paths = ['/usr', '/lib'") +
                                 (fs::exists("/lib64") ? ", '/lib64']" : "]"));
    if (!IsSkipped()) add_worker(rig_.worker);
  }
};

}  // namespace trimus::test
