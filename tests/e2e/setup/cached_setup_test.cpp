#include <csignal>

#include "shared/text/units.h"
#include "tests/e2e/setup/project.h"
#include "tests/support/small_disk.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using CachedSetup = SetupProject;
using CachedSetupOnAdapter = SetupProjectOnAdapter;

constexpr const char* kHit = "setup cache hit";
constexpr const char* kMiss = "setup cache miss";
constexpr const char* kBuild = "mkdir deps; cat lock.txt >deps/built; echo building >&2";

Arguments cached(const std::string& setup = kBuild) {
  return {"--setup", setup, "--cache-setup", "lock.txt"};
}

auto is_hit() { return AllOf(HasSubstr(kHit), Not(HasSubstr("building"))); }
auto is_miss(const std::string& why) {
  return AllOf(HasSubstr(kMiss), HasSubstr(why), HasSubstr("building"));
}

// As an installer does, it writes its own path into what it leaves.
constexpr const char* kInstall = R"sh(set -e; echo building >&2
mkdir -p deps/bin deps/closed deps/empty deps/src/.git; echo "$PWD" >deps/prefix
echo ref >deps/src/.git/HEAD; echo private >deps/key; chmod 600 deps/key; echo data >deps/closed/data
printf '#!/bin/sh\necho tool\n' >deps/bin/tool; chmod 750 deps/bin/tool; ln -s bin/tool deps/link
ln deps/key deps/twin; touch -d '2001-02-03 04:05:06' deps/key; chmod 444 deps/closed/data; chmod 555 deps/closed
echo generated >generated.txt; echo more >>lock.txt; mv old.txt deps/moved.txt
cp deps/bin/tool .git/hooks/pre-commit; printf '[mine]\n' >>.git/config
if [ "$HOME" = /home/sandbox ]; then mkdir ~/cache; echo wheel >~/cache/wheel; chmod 555 ~/cache; fi
)sh";

constexpr const char* kDescribe = R"sh(
test "$(cat deps/prefix)" = "$(pwd -P)" && echo at home; deps/link; .git/hooks/pre-commit; tail -n 1 .git/config
if [ "$HOME" = /home/sandbox ]; then home=~/cache; cat ~/cache/wheel; ls -A ~; fi
find deps generated.txt lock.txt $home | sort | xargs stat -c '%n %a %F %y'; ls; cat deps/key deps/twin deps/closed/data
)sh";

constexpr const char* kSpoil = R"sh(
echo spoilt >deps/key; chmod 777 deps/bin deps/bin/tool; rm -r deps/src; echo new >deps/new; rm .git/hooks/pre-commit
if [ "$HOME" = /home/sandbox ]; then echo spoilt >~/cache/wheel; echo new >~/new; fi
)sh";

TEST_F(CachedSetup, ADamagedOneIsBuiltAgain) {
  const WorkerHost& worker = start_worker();
  const Arguments flags = sent() + cached(std::string(kBuild) + "; head -c 3M /dev/urandom >deps/large");
  const auto use = [&] { return run("cat deps/built; rm -r deps", flags); };
  const auto damage = [&](const std::string& script) {
    here("cd " + worker.home().native() + "/worker/workspaces/.cache/*/; cd $(dirname setup-*/layer); " +
         script);
  };
  ASSERT_EQ(use().out, "one\n");
  for (const char* script :
       {"rm layer", "truncate -s 99 layer", "echo other | dd of=layer bs=1 seek=9999 conv=notrunc"}) {
    damage(script);
    const Ended next = use();
    EXPECT_EQ(next.out, "one\n") << script << next.message;
    EXPECT_THAT(next.err, is_miss("damaged")) << script;
  }
  // A failing disk leaves the file's time alone, so this shows only as the first block is read.
  damage("touch -r layer time; echo other | dd of=layer bs=1 seek=15 conv=notrunc; touch -r time layer");
  EXPECT_THAT(use().err, HasSubstr("the next task will run setup again"));
  EXPECT_THAT(use().err, is_miss(""));
  const Ended warm = use();
  EXPECT_EQ(warm.out, "one\n");
  EXPECT_THAT(warm.err, is_hit());
}

TEST_P(CachedSetupOnAdapter, AWarmRunIsLikeTheColdOneWhateverCameBetween) {
  const Arguments flags = sent() + cached(kInstall);
  const Ended cold = run(kDescribe, flags);
  ASSERT_EQ(cold.state, "succeeded") << cold.message << cold.err;
  EXPECT_THAT(cold.err, is_miss("your first"));
  EXPECT_THAT(cold.out,
              AllOf(HasSubstr("at home\ntool\ntool\n[mine]\n"), HasSubstr("deps/key 600 regular file 2001"),
                    HasSubstr("deps/closed 555"), HasSubstr("deps/bin/tool 750"), HasSubstr("deps/empty "),
                    HasSubstr("deps/src/.git/HEAD")));
  EXPECT_EQ(cold.out.find("wheel\n") != std::string::npos, !is_local());
  EXPECT_THAT(patch_of(cold), AllOf(HasSubstr("+generated"), HasSubstr("+more"), HasSubstr("deps/moved.txt"),
                                    Not(HasSubstr("deps/key"))));
  for (int round = 0; round < 2; ++round) {
    const Ended warm = run(kDescribe, flags);
    EXPECT_THAT(warm.err, is_hit());
    EXPECT_EQ(warm.out, cold.out);
    EXPECT_EQ(patch_of(warm), patch_of(cold));
    EXPECT_EQ(run(kSpoil, flags).state, "succeeded");
  }
}

TEST_P(CachedSetupOnAdapter, AReplyFindsWhatSetupAndTheTurnBeforeLeft) {
  const Arguments flags = sent() + cached(kInstall) + Arguments{"--set", "interactive=true"};
  const std::string script =
      R"sh(test "$(cat deps/prefix)" = "$(pwd -P)" || exit 9; echo "$TRIMUS_TURN" >>deps/key
    cat deps/key deps/closed/data; if [ "$HOME" = /home/sandbox ]; then echo x >>~/turns; cat ~/turns ~/cache/wheel; fi)sh";
  const Ended first = run(script, flags);
  const Ended other = run(script, flags);
  EXPECT_THAT(other.err, is_hit());
  EXPECT_EQ(other.out, first.out);
  const Ended third = reply(reply(first, "again"), "again");
  EXPECT_EQ(third.out, std::string("private\n1\n2\n3\ndata\n") + (is_local() ? "" : "x\nx\nx\nwheel\n"))
      << third.message;
  EXPECT_EQ(patch_of(third), patch_of(first));
}

INSTANTIATE_TEST_SUITE_P(, CachedSetupOnAdapter, every_adapter(), testing::PrintToStringParamName());

TEST_F(CachedSetup, AMissNamesWhatChanged) {
  WorkerHost& worker = start_worker();
  const auto log_with = [&](const Arguments& flags) { return run("true", sent() + cached() + flags).err; };
  EXPECT_THAT(log_with({}), AllOf(is_miss("your first"), Not(HasSubstr("matches no file"))));
  here("echo edited >app.txt");
  EXPECT_THAT(log_with({}), is_hit());
  here("echo two >lock.txt");
  EXPECT_THAT(log_with({}), is_miss("the file \"lock.txt\" changed"));
  here("echo one >lock.txt");
  EXPECT_EQ(run("cat deps/built app.txt", sent() + cached()).out, "one\nedited\n");
  EXPECT_THAT(log_with({"--env", "MODE=fast"}), is_miss("the variable MODE changed"));
  EXPECT_THAT(run("true", sent() + cached(kBuild + std::string(";:"))).err,
              is_miss("the setup command changed"));

  const Arguments nested{"--cache-setup", "**/*.lock"};
  EXPECT_THAT(log_with(nested), AllOf(is_hit(), HasSubstr("\"**/*.lock\" matches no file")));
  here("mkdir -p a/b; ln -s ../../old.txt a/b/x.lock");
  EXPECT_THAT(log_with(nested), is_miss("\"a/b/x.lock\""));
  here("echo newer >old.txt");
  EXPECT_THAT(log_with(nested), is_miss("the file \"old.txt\" changed"));

  instance_.must({"secret", "set", "NPM_TOKEN"}, "the-first-value");
  EXPECT_THAT(log_with({"--secret", "NPM_TOKEN"}), is_miss("the secret NPM_TOKEN"));
  EXPECT_THAT(log_with({"--secret", "NPM_TOKEN"}), is_hit());
  instance_.must({"secret", "set", "NPM_TOKEN"}, "the-second-value");
  EXPECT_THAT(log_with({"--secret", "NPM_TOKEN"}), is_miss("the secret NPM_TOKEN"));

  worker.process().signal(SIGTERM);
  worker.process().wait();
  worker.start();
  EXPECT_THAT(log_with({}), is_hit());
}

TEST_F(CachedSetup, AnImageIsKnownByItsId) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(docker_is_usable(), "needs Docker");
  const TestImage one;
  const TestImage other(Libc::none, {"ENV OTHER=1"});
  start_worker({.config = "docker = { images = ['trimus-test/*'], networks = ['none'] }"});
  const std::string tag = one.name() + "-moving";
  const auto log_with = [&](const TestImage& image) {
    must_run({"docker", "tag", image.name(), tag});
    const Ended task = run("true", sent() + cached() + Arguments{"--image", tag});
    must_run({"docker", "rmi", tag});
    return task.err;
  };
  EXPECT_THAT(log_with(one), is_miss("your first"));
  EXPECT_THAT(log_with(other), is_miss("the image"));
  EXPECT_THAT(log_with(one), is_hit());
}

TEST_F(CachedSetup, NeverServesAnotherPersonAndIsNotBuiltFromAnotherTasksFiles) {
  start_worker();
  const Ended mine = run("echo two >lock.txt", sent() + cached());
  Command theirs = instance_.trimus_command(Arguments{"run"} + sent() + cached() + Arguments{"--", "true"});
  theirs.environment["TRIMUS_TOKEN"] = trim(instance_.must({"token", "create", "--role", "member"}));
  EXPECT_THAT(run_command(theirs, Clock::now() + kPatience).err, is_miss("your first"));
  EXPECT_THAT(run_command(theirs, Clock::now() + kPatience).err, is_hit());

  for (int round = 0; round < 2; ++round) {
    const Ended next = run("cat deps/built", cached() + Arguments{"--from", mine.id});
    EXPECT_EQ(next.out, "two\n");
    EXPECT_THAT(next.err, AllOf(is_miss("lock.txt"), HasSubstr("another task's")));
  }
  const Ended unchanged = run("echo edited >app.txt", sent() + cached());
  const Ended next = run("cat deps/built app.txt", cached() + Arguments{"--from", unchanged.id});
  EXPECT_THAT(next.err, is_hit());
  EXPECT_EQ(next.out, "one\nedited\n");
}

TEST_F(CachedSetup, ACheckoutThatHeldAnotherTasksFilesServesNoneOfOnesOwn) {
  start_worker();
  const std::string script = "stat -c '%i %z' deps/built";
  const Ended first = run(script, sent() + cached());
  const Ended next = run(script, cached() + Arguments{"--from", first.id});
  EXPECT_THAT(next.err, is_hit());
  EXPECT_NE(next.out, first.out);
  EXPECT_EQ(run(script, sent() + cached()).out, first.out);
}

TEST_F(CachedSetup, TasksThatArriveTogetherShareABuildAndOneTakesOverIfItIsStopped) {
  const TemporaryDirectory gate("/var/tmp");
  fs::permissions(gate.path(), fs::perms::all);
  start_worker({.config = "sandbox.read_only_paths = ['" + gate.path().native() + "']"});
  const Arguments flags =
      sent() + cached(kBuild + ("; until [ -e " + gate.path().native() + "/open ]; do sleep 0.05; done"));
  const std::string first = instance_.submit_script("true", flags);
  ASSERT_TRUE(await_notice(first, "building"));
  const std::string others[] = {instance_.submit_script("cat deps/built", flags),
                                instance_.submit_script("cat deps/built", flags)};
  for (const std::string& id : others) ASSERT_TRUE(await_notice(id, "waiting for another task"));
  instance_.must({"cancel", first});
  EXPECT_EQ(await(first).state, "cancelled");
  replace_file(gate.path() / "open", "", 0644);
  std::size_t hits = 0;
  for (const std::string& id : others) {
    const Ended task = await(id);
    EXPECT_EQ(task.out, "one\n") << task.err;
    hits += task.err.find(kHit) != std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(hits, 1U);
}

TEST_F(CachedSetup, WhatFailedOrCannotBeGivenAgainIsNotKept) {
  start_worker({.config = "workspaces.max_cache_size = '4m'"});
  const struct {
    const char* setup;
    const char* reason;
    const char* notice;
  } cases[] = {{"echo part >part.txt; exit 7", "setup_failed", ""},
               {"head -c 5000000 /dev/zero >deps/large", "", "workspaces.max_cache_size"},
               {"mkfifo deps/pipe", "", "the pipe"},
               {"git commit -q --allow-empty -m more", "", "commits"},
               {"git rm -q --cached app.txt", "", "index"}};
  for (const auto& [setup, reason, notice] : cases) {
    for (int round = 0; round < 2; ++round) {
      const Ended task = run("cat deps/built", sent() + cached(kBuild + std::string("; ") + setup));
      EXPECT_THAT(task.err, is_miss(notice)) << setup;
      EXPECT_EQ(task.reason, reason) << setup;
      EXPECT_EQ(task.out, task.reason.empty() ? "one\n" : "") << setup;
    }
  }
  const Arguments looks = sent() + cached(kBuild + std::string("; touch app.txt; git status >/dev/null"));
  run("true", looks);
  EXPECT_THAT(run("true", looks).err, is_hit());
}

TEST_F(CachedSetup, IsAMissIfAPlaceThatItWroteDiffers) {
  start_worker();
  here("mkdir gone holder; echo x >gone/x; echo x >holder/x");
  const Arguments flags =
      sent() +
      cached("echo building >&2; echo set >>app.txt; rm -r gone; echo new >>new.txt; mkdir -p holder/in");
  run("true", flags);
  const std::pair<const char*, const char*> edits[] = {{"echo edited >app.txt", "app.txt"},
                                                       {"echo y >gone/y", "gone/y"},
                                                       {"echo mine >new.txt", "new.txt"},
                                                       {"rm -r holder", "holder"}};
  for (const auto& [edit, path] : edits) {
    here(edit);
    const Ended cold = run("cat app.txt new.txt; find * | sort", flags);
    EXPECT_THAT(cold.err, is_miss(path));
    const Ended warm = run("cat app.txt new.txt; find * | sort", flags);
    EXPECT_THAT(warm.err, is_hit());
    EXPECT_EQ(warm.out, cold.out);
  }
}

TEST_F(CachedSetup, OnlyFilesThatDifferAreNewerThanWhatItBuilt) {
  start_worker();
  here("echo edited >app.txt");
  run("true", sent());
  here("echo app >app.txt");
  const Arguments flags = sent() + cached();
  const std::string script = "find *.txt -newer deps/built";
  EXPECT_EQ(run(script, flags).out, "");
  // The worker has had this content since before the build.
  here("echo edited >app.txt");
  EXPECT_EQ(run(script, flags).out, "app.txt\n");
  here("echo app >app.txt");
  EXPECT_EQ(run(script, flags).out, "");
}

TEST_F(CachedSetup, ServesATaskWithNoFilesAndLearnsNothingOfIt) {
  start_worker();
  const Arguments flags =
      cached("echo building >&2; echo \"[$TRIMUS_TASK_ID$TRIMUS_OUTBOX]\" | tee made >~/made");
  EXPECT_EQ(run("cat made ~/made; rm made ~/made", flags).out, "[]\n[]\n");
  const Ended warm = run("cat made ~/made", flags);
  EXPECT_THAT(warm.err, is_hit());
  EXPECT_EQ(warm.out, "[]\n[]\n");
}

// It must outlive the worker.
struct TmpfsParent {
  TemporaryDirectory parent{"/var/tmp"};
  std::optional<SmallDisk> disk;
};

class CachedSetupOnTmpfs : protected TmpfsParent, public SetupProject {};

TEST_F(CachedSetupOnTmpfs, IsCopiedSinceTimesCannotBeTrusted) {
  SKIP_UNLESS_ROOT();
  disk.emplace(parent.path(), 4 * kGiB, 100'000);
  start_worker({.parent = parent.path()});
  const Arguments flags = sent() + cached(kInstall);
  const std::string script = "cat deps/key app.txt ~/cache/wheel; echo spoilt | tee deps/key >~/cache/wheel";
  const Ended cold = run(script, flags);
  EXPECT_EQ(cold.out, "private\napp\nwheel\n") << cold.message << cold.err;
  here("echo edited >app.txt");
  const Ended warm = run(script, flags);
  EXPECT_THAT(warm.err, is_hit());
  EXPECT_EQ(warm.out, "private\nedited\nwheel\n");
}

TEST_F(CachedSetup, LocalRunsAtOnceHaveTheirOwnPathsAndAReplyWaitsForItsOwn) {
  WorkerHost& worker = start_worker({.environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}});
  const Arguments flags =
      sent() + cached(kInstall) + Arguments{"--adapter", "local", "--set", "interactive=true"};
  const std::string script = R"sh(test "$(cat deps/prefix)" = "$(pwd -P)" && echo "at home $TRIMUS_TURN")sh";
  const Ended first = run(script + "; if grep -q stay; then sleep 600; fi", flags);
  const std::string staying = instance_.submit_script(script + "; sleep 600", flags);
  ASSERT_TRUE(instance_.await_output(staying, "at home"));
  const Ended beside = run(script, flags);
  EXPECT_EQ(beside.out, "at home 1\n");
  EXPECT_THAT(beside.err, is_miss("the directory"));

  const std::string second(trim(instance_.must({"reply", first.id, "--prompt", "stay", "--detach"})));
  ASSERT_TRUE(await_notice(second, "waiting for another run"));
  instance_.must({"cancel", staying});
  ASSERT_TRUE(instance_.await_output(second, "at home 2"));

  worker.process().kill_and_wait();
  worker.start();
  const Ended cut_off = await(second);
  const bool is_kept = instance_.json({"show", second})["result"].is_object() &&
                       instance_.json({"show", second})["result"].value("resumable", false);
  EXPECT_THAT(reply(is_kept ? cut_off : first, "go").out, HasSubstr("at home"));
}

}  // namespace
}  // namespace trimus::test
