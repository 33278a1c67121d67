// A directory goes from the client to a worker, and its patch and artifacts come back.
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/e2e/send/project.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/pseudo_terminal.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string id_in(const CommandResult& run) {
  const std::size_t at = run.err.find("trimus: task ");
  return at == std::string::npos ? run.err : run.err.substr(at + 13, 32);
}

TEST(Transfers, ASubdirectoryGoesUpAndTheHintedCommandBringsTheChangeHome) {
  Instance instance;
  instance.add_worker();
  const Project project(
      "git init -q; mkdir app; echo .env >.gitignore; cd app; echo old >edited; echo x >removed; commit; "
      "echo uncommitted >>edited; echo key >.env; printf '#!/bin/sh\\necho ran' >tool; chmod +x tool");
  const std::string big = random_bytes(9 * kMiB);
  replace_file(project.path() / "app/big", big);

  const CommandResult run = instance.run_script(
      "./tool; test ! -e .env && sha256sum <big; echo new >>edited; rm removed; printf '\\0\\1' >binary",
      {"--workspace", project.path() / "app"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, "ran\n" + sha256_hex(big) + "  -\n");
  const std::string id = id_in(run).substr(0, 8);
  ASSERT_THAT(run.err, HasSubstr("3 files changed: trimus apply " + id + "\n"));

  instance.must({"apply", id});
  EXPECT_EQ(read_file(project.path() / "app/edited"), "old\nuncommitted\nnew\n");
  EXPECT_EQ(read_file(project.path() / "app/binary"), std::string("\0\1", 2));
  EXPECT_FALSE(fs::exists(project.path() / "app/removed"));
}

// The files that a run finds in that workspace, in order, and what the client said.
CommandResult list_upload(const Instance& instance, const fs::path& directory, const Arguments& flags = {}) {
  const CommandResult run =
      instance.run_script("find . -type f ! -path './.git/*' | cut -c3- | sort | tr '\\n' ' '",
                          Arguments{"--workspace", directory} + flags);
  EXPECT_EQ(run.status, 0) << run.err;
  return run;
}

TEST(Transfers, TrimusOwnCredentialsStayHomeWhateverTheirNamesAndTheFlags) {
  Instance instance;
  const WorkerHost& worker = instance.add_worker();
  const Project project("git init -q; state=" + instance.state().string() +
                        "; worker=" + worker.home().string() +
                        R"(/worker; echo x >kept; sha256sum kept | cut -c-64 >kept.sha256; mkdir c w w/journal
      cp $state/client.toml $state/encryption.key $state/trimus.db c; cp $worker/identity.json $worker/lock w
      cp $state/client.toml profile; cp $state/encryption.key backup.txt; cp $worker/identity.json host
      cp $state/trimus.db .; iconv -t utf-16 profile >windows; (head -c 131000 /dev/zero; cat profile) >late
      mkdir trimus.db-blobs c/trimus.db-blobs; echo x | tee trimus.db-blobs/ab >c/trimus.db-blobs/ab
      echo x >migrated-20260131T120000.000Z.db
      commit; cp profile untracked)");
  replace_file(project.path() / "join.sh", instance.must({"worker", "invite"}));
  for (const Arguments& flags : {Arguments{}, Arguments{"--include", ".", "--include", "c/client.toml"}}) {
    const CommandResult run = list_upload(instance, project.path(), flags);
    EXPECT_EQ(run.out, "kept kept.sha256 ");
    for (const std::string name :
         {"c/", "w/", "profile", "backup.txt", "host", "trimus.db", "windows", "late", "untracked", "join.sh",
          "trimus.db-blobs/", "migrated-20260131T120000.000Z.db"}) {
      EXPECT_THAT(run.err, HasSubstr("left out of the workspace: \"" + name + "\""));
    }
  }
  EXPECT_EQ(list_upload(instance, project.path() / "c").out, "") << "the state directory itself";
}

TEST(Transfers, UntrackedCredentialsAreLeftOutAndNamedUnlessIncluded) {
  Instance instance;
  instance.add_worker();
  const Project project(
      "mkdir app; cd app; mkdir sub; for f in .env .env.example sub/.env.local main.c; do echo A=1 >$f; "
      "done; "
      "openssl genpkey -algorithm ed25519 -out deploy; chmod 644 deploy; openssl pkey -in deploy -pubout "
      "-out deploy.pub");
  const fs::path app = project.path() / "app";
  const CommandResult plain = list_upload(instance, app);
  EXPECT_EQ(plain.out, ".env.example deploy.pub main.c ") << "in no repository, nothing is tracked";
  EXPECT_THAT(plain.err, AllOf(HasSubstr("\".env\" may hold"), HasSubstr("\"sub/.env.local\" may hold"),
                               HasSubstr("\"deploy\" may hold"), HasSubstr("--include PATH")));
  EXPECT_EQ(list_upload(instance, app, {"--include", "./deploy", "--include", app / "sub/"}).out,
            ".env.example deploy deploy.pub main.c sub/.env.local ");

  project.sh("git init -q; git add app/deploy; echo '.env*' >.gitignore");
  const CommandResult tracked = list_upload(instance, app);
  EXPECT_EQ(tracked.out, "deploy deploy.pub main.c ");
  EXPECT_THAT(tracked.err, Not(HasSubstr("left out")));
  project.sh("echo \"workspace = { path = 'app', include = ['.env'] }\" >task.toml");
  EXPECT_EQ(instance.run_script("cat .env", {"-f", project.path() / "task.toml"}).out, "A=1\n");
}

TEST(Transfers, OutKeepsAnArtifactThatHasThePatchsNameAndNamesWhatItReplaces) {
  Instance instance;
  instance.add_worker();
  const Project project(
      "mkdir tree out; echo mine >out/notes; echo mine >out/other; echo mine >out/changes.patch");
  const fs::path out = project.path() / "out";
  const auto run = [&](const std::string& script) {
    return instance.run_script("mkdir /outbox/files; echo x >edited; cd /outbox/files; " + script,
                               {"--workspace", project.path() / "tree", "--out", out});
  };
  const CommandResult first = run("echo 1 >changes.patch; echo 2 >changes.patch.artifact; echo 3 >notes");
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_EQ(read_file(out / "changes.patch"), instance.must({"patch", id_in(first)}));
  EXPECT_EQ(project.sh("cd out; cat changes.patch.artifact-2 changes.patch.artifact notes other"),
            "1\n2\n3\nmine\n");
  EXPECT_THAT(first.err, AllOf(HasSubstr("is saved as " + out.string() + "/changes.patch.artifact-2"),
                               HasSubstr("replaced " + out.string() + "/notes\n"),
                               HasSubstr("replaced " + out.string() + "/changes.patch\n")));
  EXPECT_THAT(instance.trimus({"artifacts", id_in(first), "--out", out}).err,
              HasSubstr("replaced " + out.string() + "/notes\n"));
  EXPECT_THAT(instance.run_script("true", {"--out", out}).err, HasSubstr("is not this task's patch"));

  fs::remove_all(out);
  const CommandResult second = run("mkdir changes.patch; echo 4 >changes.patch/a");
  EXPECT_EQ(second.status, 0) << second.err;
  EXPECT_EQ(read_file(out / "changes.patch.artifact/a"), "4\n");
  EXPECT_THAT(second.err, Not(HasSubstr("replaced")));
}

TEST(Transfers, ArtifactsAreListedExtractedAndFetchedWithCurl) {
  Instance instance;
  instance.add_worker();
  const Project project(
      "mkdir source elsewhere; echo input >source/in; echo 'workspace = \"source\"' >task.toml");
  const CommandResult run = instance.run_script(
      "mkdir dist; cp in dist/a; head -c 5000000 /dev/urandom >dist/big; sha256sum <dist/big; "
      "ln -s /etc/passwd dist/link; exit 3",
      {"-f", project.path() / "task.toml", "--artifact", "dist/*", "--out", project.path() / "out"});
  ASSERT_EQ(run.status, 3) << run.err;
  const std::string id = id_in(run);
  EXPECT_EQ(project.sh("sha256sum <out/dist/big"), run.out);
  EXPECT_EQ(fs::read_symlink(project.path() / "out/dist/link"), "/etc/passwd");
  EXPECT_TRUE(read_file(project.path() / "out/changes.patch") == instance.must({"patch", id}));
  EXPECT_THAT(instance.must({"artifacts", id}), HasSubstr("dist/link -> /etc/passwd"));
  EXPECT_EQ(instance.json({"artifacts", id})[0], (Json{{"path", "dist/a"}, {"size", 6}, {"link", nullptr}}));
  EXPECT_EQ(instance.trimus({"wait", id, "--out", project.path() / "again"}).status, 3);
  EXPECT_EQ(read_file(project.path() / "again/dist/a"), "input\n");

  project.sh("mkdir trap; ln -s ../elsewhere trap/dist");
  EXPECT_THAT(instance.trimus({"artifacts", id, "--out", project.path() / "trap"}).err,
              HasSubstr("is a link"));
  EXPECT_TRUE(fs::is_empty(project.path() / "elsewhere"));

  const http::ClientOptions api = instance.api_options();
  replace_file(project.path() / "ca.pem", api.trusted_pem);
  EXPECT_EQ(project.sh("curl -fsS --cacert ca.pem -H @- " + api.url.str() + "/v1/companies/default/tasks/" +
                           id + "/artifacts | tar -xzO dist/big | sha256sum",
                       "Authorization: Bearer " + api.bearer_token),
            run.out);
}

TEST(Transfers, AnEmptyPatchIsNotAMissingOneAndATerminalGetsNoControlCodes) {
  Instance instance;
  instance.add_worker();
  const Project project("true");
  const CommandResult idle = instance.run_script("true", {"--workspace", project.path()});
  EXPECT_THAT(idle.err, HasSubstr("no file changed"));
  const CommandResult empty = instance.trimus({"patch", id_in(idle)});
  EXPECT_EQ(empty.status, 0);
  EXPECT_EQ(empty.out, "");
  EXPECT_THAT(empty.err, HasSubstr("is empty"));

  const CommandResult missing = instance.trimus({"patch", id_in(instance.run_script("true"))});
  EXPECT_EQ(missing.status, 1);
  EXPECT_THAT(missing.err, HasSubstr("has no workspace"));

  const std::string id =
      id_in(instance.run_script("printf '\\t\\033[2Jx\\n' >f", {"--workspace", project.path()}));
  EXPECT_THAT(instance.must({"patch", id}), HasSubstr("+\t\033[2Jx\n"));
  PseudoTerminal terminal;
  ChildProcess client(terminal.attach(instance.trimus_command({"patch", id})));
  EXPECT_EQ(terminal.await_end(client), 0);
  EXPECT_THAT(to_lower(terminal.shown()), AllOf(HasSubstr("downloading ["), HasSubstr("+\t\\x1b[2jx")));
}

TEST(Transfers, ALimitIsNamedAndARefusedFileCostsOnlyANotice) {
  const Project project(
      "printf '[limits]\\nworkspace_size = \"1m\"\\nartifacts_size = \"64k\"' >coordinator.toml; "
      "mkdir -p tree/data; truncate -s 50G tree/data/set; truncate -s 2M tree/model.bin");
  Instance instance({.serve_flags = {"--config", project.path() / "coordinator.toml"}});
  instance.add_worker();
  const CommandResult refused = instance.run_script("true", {"--workspace", project.path() / "tree"});
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err,
              AllOf(HasSubstr("limits.workspace_size"), HasSubstr("data/ (50 GiB), model.bin (2 MiB)")));

  const CommandResult run = instance.run_script("echo big >.gitignore; head -c 5000000 /dev/urandom >big",
                                                {"--workspace", Project("true").path(), "--artifact", "big"});
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.err, AllOf(HasSubstr("artifacts could not be stored"), HasSubstr("limits.artifacts_size"),
                             HasSubstr("1 file changed")));
}

TEST(Transfers, MistakenFlagsAreRefusedBeforeAnythingIsQueued) {
  const Instance instance;
  const std::pair<Arguments, const char*> cases[] = {
      {{"--workspace", ".", "--git", "https://git.example/a"}, "not both"},
      {{"--ref", "main"}, "need --git"},
      {{"--depth", "1"}, "--depth needs --git"},
      {{"--push", "fix", "--workspace", "."}, "--push needs --git"},
      {{"--from", "abcd", "--workspace", "."}, "not both"},
      {{"--from", "abcd"}, "abcd"},
      {{"--history", "1"}, "--history needs --workspace"},
      {{"--history", "0", "--workspace", "."}, "neither `all` nor a number"},
      {{"--setup", " "}, "--setup: is empty"},
      {{"--cache-setup", "*.lock"}, "needs a `setup`"},
      {{"--include", ".env"}, "needs --workspace"},
      {{"--workspace", instance.state(), "--include", ".env"}, "is not in the workspace"},
      {{"--workspace", instance.state(), "--include", ".."}, "lies outside"},
      {{"--workspace", ""}, "is empty"},
      {{"--workspace", instance.directory() / "absent"}, "is not a directory"},
      {{"--git", "https://git.example/a", "--ref", "main"}, "trimus egress allow git.example"},
      {{"--git", "/srv/repository"}, "use --workspace"},
      {{"--artifact", "../x"}, "stay in it"},
      {{"--out", "/dev/null/out"}, "--out: cannot make"},
  };
  for (const auto& [flags, complaint] : cases) {
    const CommandResult run = instance.run_script("true", flags);
    EXPECT_EQ(run.status, 125) << complaint;
    EXPECT_THAT(run.err, HasSubstr(complaint));
  }
  EXPECT_EQ(instance.json({"list"}), Json::array());
}

TEST(Transfers, AnUploadResumesWhenItsCoordinatorComesBack) {
  Instance instance;
  instance.add_worker();
  const Project project("head -c 48M /dev/urandom >big");
  BackgroundProcess& client =
      instance.start_trimus({"run", "--workspace", project.path(), "--", "sha256sum", "big"});
  // It is made for the first part, so the upload is then under way.
  const fs::path blobs = instance.directory() / "coordinator/trimus.db-blobs";
  ASSERT_TRUE(eventually([&] { return fs::exists(blobs); }));
  instance.coordinator().kill_and_wait();
  ASSERT_TRUE(eventually([&] { return client.err().find("trying again") != std::string::npos; }));
  instance.start_coordinator();
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.out(), project.sh("sha256sum big"));
}

std::size_t count_files(const fs::path& directory, const std::string& extension) {
  return static_cast<std::size_t>(
      std::ranges::count_if(fs::directory_iterator(directory),
                            [&](const auto& entry) { return entry.path().extension() == extension; }));
}

TEST(Transfers, FilesOutlastACoordinatorsOutageAndAWorkersDeath) {
  Instance instance;
  WorkerHost& worker = instance.add_worker(
      {.config = "adapters = ['local']", .environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}});
  const Project project("mkdir tree; touch hold");
  const std::string id = instance.submit_script(
      "echo started; while [ -e " + (project.path() / "hold").string() +
          " ]; do sleep 0.02; done; echo kept | tee f >artifact",
      {"--adapter", "local", "--workspace", project.path() / "tree", "--artifact", "artifact"});
  ASSERT_TRUE(instance.await_output(id, "started"));
  instance.coordinator().kill_and_wait();
  project.sh("rm hold");
  const fs::path journal = worker.home() / "worker/journal";
  const auto waiting = [&] {
    return count_files(journal, ".patch") + count_files(journal, ".artifacts") +
           count_files(journal, ".changes");
  };
  ASSERT_TRUE(eventually([&] { return waiting() == 3; }));
  worker.process().kill_and_wait();

  instance.start_coordinator();
  worker.start();
  EXPECT_EQ(instance.await_end(id)["files"].size(), 3U);
  project.sh("cd tree; git apply", instance.must({"patch", id}));
  EXPECT_EQ(read_file(project.path() / "tree/f"), "kept\n");
  EXPECT_EQ(waiting(), 0U);
}

}  // namespace
}  // namespace trimus::test
