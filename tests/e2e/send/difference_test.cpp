// `--workspace` sends only what the coordinator lacks, and the run finds the whole tree.
#include "coordinator/client/submission.h"
#include "shared/http/error_about_task.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/e2e/send/sender.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kLargeTree =
    "mkdir -p tree/data tree/empty; cd tree; echo one >line; ln -s line link; "
    "for n in 1 2 3 4; do head -c 1M /dev/urandom >data/$n; done; ";
// Says the same wherever the files are the same.
constexpr const char* kDescribe =
    "find . -name .git -prune -o -printf '%y %p %l\\n' -type f -executable -print | LC_ALL=C sort; "
    "find . -name .git -prune -o -type f -exec sha1sum {} + | LC_ALL=C sort";

TEST_F(Sending, AChangeCostsWhatItIsAndALargeOneStartsAgain) {
  const Project project(kLargeTree);
  const fs::path tree = project.path() / "tree";
  const auto change = [&](const std::string& script) {
    const std::string local = project.sh("cd tree; " + script + "; " + kDescribe);
    Sent sent = send(tree, kDescribe);
    EXPECT_EQ(sent.out, local) << script;
    return sent;
  };
  const Sent first = change("true");
  ASSERT_EQ(first.layers.size(), 1U);
  EXPECT_EQ(change("touch line data/*").layers, first.layers);
  for (const char* script :
       {"echo two >line", "mv data moved; cp moved/1 copy", "chmod +x moved/2; rmdir empty",
        "rm line moved/3; mkdir -p line/in; ln -sfn moved link"}) {
    const Sent sent = change(script);
    EXPECT_EQ(sent.layers.at(0), first.layers[0]) << script;
    EXPECT_LT(sent.new_bytes, kKiB) << script;
  }
  const Sent grown = change("head -c 3M /dev/urandom >new");
  EXPECT_EQ(grown.layers.size(), 1U);
  EXPECT_EQ(change("echo x >small").layers.at(0), grown.layers[0]);
}

TEST_F(Sending, AFreshCheckoutWithNoCacheSendsOnlyTheDifference) {
  const Project project(std::string(kLargeTree) + "git init -q; commit");
  const Sent first = send(project.path() / "tree", "true");
  project.sh("git clone -q tree other; cd other; echo two >line; touch new; commit");
  fs::remove_all(cache());
  const Sent cloned = send(project.path() / "other", "cat line");
  EXPECT_EQ(cloned.out, "two\n");
  EXPECT_EQ(cloned.layers.at(0), first.layers[0]);
  EXPECT_LT(cloned.new_bytes, kKiB);

  // As in CI, where each job has one commit and its own password.
  const auto job = [&](const std::string& name, const std::string& url) {
    project.sh("(cd tree; echo " + name + " >>line; commit); git clone -q --depth 1 file://$PWD/tree " +
               name + "; git -C " + name + " remote set-url origin " + url);
    fs::remove_all(cache());
    return send(project.path() / name, "true");
  };
  const Sent one = job("one", "https://ci:first@git.example/team/app.git");
  EXPECT_EQ(job("two", "git@git.example:team/app").layers.at(0), one.layers.at(0));
  EXPECT_NE(job("three", "https://git.example/team/other").layers.at(0), one.layers.at(0));
}

TEST_F(Sending, ADirectoryWithTheSameNamesBuildsOnAnotherOnlyIfItIsNearlyTheSame) {
  const Project project(
      std::string(kLargeTree) +
      "cd ..; cp -a tree copy; echo two >copy/line; mkdir a b; echo 1 >a/main; echo 2 >b/main");
  const Sent first = send(project.path() / "tree", "true");
  EXPECT_EQ(send(project.path() / "copy", "true").layers.at(0), first.layers[0]);
  send(project.path() / "a", "true");
  EXPECT_EQ(send(project.path() / "b", "true").layers.size(), 1U);
}

TEST_F(Sending, ItRecoversFromALostLayerAndFromABadCache) {
  const Project project(kLargeTree);
  const fs::path tree = project.path() / "tree";
  instance.must({"delete", send(tree, "true").id});
  ASSERT_EQ(uploaded_bytes(), 0U);
  project.sh("echo two >tree/line");
  const Sent again = send(tree, "cat line");
  EXPECT_EQ(again.out, "two\n");

  project.sh("for f in " + cache().string() + "/*; do truncate -s -9 $f; done; echo three >tree/line");
  const Sent damaged = send(tree, "cat line");
  EXPECT_EQ(damaged.out, "three\n");
  EXPECT_EQ(damaged.layers.at(0), again.layers.at(0));

  fs::remove_all(cache());
  replace_file(cache(), "no directory");
  EXPECT_EQ(send(tree, "true").layers, damaged.layers);
}

TEST_F(Sending, ALayerThatIsLostJustBeforeTheSubmissionIsSentAgain) {
  const Project project("mkdir tree; echo one >tree/line");
  ::setenv("TRIMUS_HOME", project.path().c_str(), 1);
  cli::Api api(cli::read_profile(instance.state() / "client.toml"));
  cli::Submission submission(api, {{"adapter_config", {{"command", Json::array({"cat", "line"})}}},
                                   {"workspace", {{"path", (project.path() / "tree").string()}}}});
  instance.must({"upload", "remove", submission.request().at("workspace").at("layers").at(0)});
  ASSERT_EQ(uploaded_bytes(), 0U);
  EXPECT_TRUE(instance.await_output(submission.submit().at("id"), "one"));
}

TEST_F(Sending, ClientsShareACacheAtOnceAndAnotherTokenSendsItsOwn) {
  const Project project(kLargeTree);
  const Arguments run{"run", "--workspace", project.path() / "tree", "--", "cat", "line"};
  for (BackgroundProcess* client :
       {&instance.start_trimus(run), &instance.start_trimus(run), &instance.start_trimus(run)}) {
    EXPECT_EQ(client->wait(), 0) << client->err();
    EXPECT_EQ(client->out(), "one\n");
  }
  project.sh("echo two >tree/line");
  Command other = instance.trimus_command(run);
  other.environment["TRIMUS_TOKEN"] = instance.json({"token", "create"}).at("secret").get<std::string>();
  const CommandResult result = run_command(other, Clock::now() + kPatience);
  EXPECT_EQ(result.out, "two\n") << result.err;
}

TEST_F(Sending, TheSameTreeAndKeyGiveTheSameTaskHoweverItIsDivided) {
  const Project project(std::string(kLargeTree) + "git init -q; commit");
  const fs::path tree = project.path() / "tree";
  const Arguments key{"--idempotency-key", "job", "--history", "all"};
  send(tree, "true", {"--history", "all"});
  project.sh("cd tree; echo two >line; commit");
  const Sent keyed = send(tree, "true", key);
  EXPECT_EQ(send(tree, "true", key).id, keyed.id);

  project.sh("head -c 3M /dev/urandom >tree/new");
  EXPECT_THAT(refusal(tree, key), HasSubstr("has other content"));
  project.sh("rm tree/new");
  try {
    http::Client(instance.api_options())
        .post("/v1/companies/default/tasks", {{"prompt", "other"}, {"idempotency_key", "job"}});
    ADD_FAILURE() << "it was accepted";
  } catch (const http::ErrorAboutTask& conflict) {
    EXPECT_EQ(conflict.task(), keyed.id);
  }
  fs::remove_all(cache());
  EXPECT_EQ(send(tree, "true", key).id, keyed.id);
  EXPECT_THAT(refusal(tree, {"--idempotency-key", "job", "--history", "1"}), HasSubstr("has other content"));
}

TEST_F(Sending, WhatIsNowKeptAtHomeIsInNoLayer) {
  const std::string key = to_hex(random_bytes(32));
  const Project project(std::string(kLargeTree) + "git init -q; echo A=1 >.env; echo private >notes; echo " +
                        key + " >digits");
  const fs::path tree = project.path() / "tree";
  EXPECT_EQ(send(tree, "cat .env", {"--include", ".env"}).out, "A=1\n");
  const Sent without = send(tree, "test ! -e .env");
  EXPECT_EQ(without.layers.size(), 1U);
  EXPECT_THAT(without.err, HasSubstr("\".env\" may hold credentials"));

  project.sh("echo notes >tree/.gitignore");
  EXPECT_EQ(send(tree, "test ! -e notes").layers.size(), 1U);

  // Neither file is touched, but their verdicts change.
  project.sh("cd tree; git add .env; echo " + key + " >encryption.key");
  const Sent learnt = send(tree, "test -e .env && test ! -e digits");
  EXPECT_EQ(learnt.layers.size(), 1U);
  EXPECT_THAT(learnt.err, AllOf(HasSubstr("\"digits\" holds a Trimus"), Not(HasSubstr(".env"))));
}

TEST_F(Sending, NoCheckoutBuildsOnASensitiveFileThatItLacks) {
  const Project project(std::string(kLargeTree) + R"(git init -q; printf '*.pem\nnotes\n' >.gitignore; commit
      printf -- '-----BEGIN %s KEY-----\nAAAA\n' PRIVATE >deploy.pem; echo private >notes; echo A=1 >.env
      git clone -q . ../other)");
  const fs::path tree = project.path() / "tree";
  for (const std::string name : {"deploy.pem", "notes", ".env"}) {
    fs::remove_all(cache());
    project.sh("head -c 3M /dev/urandom >tree/large");  // So that it sends a first layer.
    send(tree, "true", {"--include", name});
    project.sh("cp tree/large other");
    EXPECT_EQ(send(project.path() / "other", "test ! -e " + name).layers.size(), 1U) << name;
  }

  project.sh("echo two >tree/line");
  EXPECT_EQ(send(tree, "true", {"--include", ".env"}).layers.size(), 2U) << "it still has that one";
  project.sh("echo A=2 >tree/.env");
  EXPECT_EQ(send(tree, "true", {"--include", ".env"}).layers.size(), 1U);
}

TEST_F(Sending, TasksThatMayGoToOtherPeersShareNoLayer) {
  const Project project(std::string(kLargeTree) + "git init -q; commit");
  ::setenv("TRIMUS_HOME", project.path().c_str(), 1);
  cli::Api api(cli::read_profile(instance.state() / "client.toml"));
  const auto layers_for = [&](const char* fields) {
    project.sh("echo more >>tree/line");
    Json request = parse_json(fields);
    request["workspace"]["path"] = (project.path() / "tree").string();
    return cli::Submission(api, request).request().at("workspace").at("layers").size();
  };
  send(project.path() / "tree", "true");
  for (const char* fields : {R"({"adapter_config": {"command": ["true"]}, "tags": ["gpu"]})",
                             R"({"adapter": "claude_sandbox", "tags": ["gpu"]})", R"({"prompt": "go"})"})
    EXPECT_EQ(layers_for(fields), 2U) << fields;
  for (const char* fields :
       {R"({"adapter_config": {"peer": "lab"}})", R"({"adapter_config": {"peer": "hub"}})",
        R"({"adapter_config": {"peer": "lab", "skill": "review"}})", R"({"agent": "review"})",
        R"({"prompt": "go", "tags": ["lab"]})", R"({"adapter": "remote", "tags": ["hub"]})"}) {
    EXPECT_EQ(layers_for(fields), 1U) << fields;
    EXPECT_EQ(layers_for(fields), 2U) << fields;
  }
}

TEST_F(Sending, TheRulesFromOutsideAndTheHashServeTheWayBack) {
  const Project project(
      "git init -q --object-format=sha256; printf '/app/out\\n*.tmp\\n' >.gitignore; mkdir app; echo 1 "
      ">app/a; commit");
  const Sent sent =
      send(project.path() / "app", "git rev-parse --show-object-format; echo 2 | tee a out x.tmp >new");
  EXPECT_EQ(sent.out, "sha256\n");
  EXPECT_EQ(project.sh("git apply --numstat | cut -f3", instance.must({"patch", sent.id})), "a\nnew\n");
}

TEST_F(Sending, TheOtherFlagsSetTheirFields) {
  const Project project("echo 1 >a");
  const Sent first =
      send(project.path(), "echo 2 >>a",
           {"--setup", "echo s >>a", "--cache-setup", "a", "--cache-setup", "*.{x,y}", "--check", "true"});
  const Json config = instance.json({"show", first.id}).at("spec").at("adapter_config");
  EXPECT_EQ(config.at("setup"), Json::array({"sh", "-c", "echo s >>a"}));
  EXPECT_EQ(config.at("cache_setup"), Json::array({"a", "*.{x,y}"}));
  EXPECT_EQ(config.at("check"), Json::array({"sh", "-c", "true"}));
  EXPECT_EQ(instance.run_script("cat a", {"--from", first.id.substr(0, 6)}).out, "1\ns\n2\n");
}

}  // namespace
}  // namespace trimus::test
