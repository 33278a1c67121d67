// Work between two instances in networks of their own, of which the joiner's accepts no connection.
#include "tests/e2e/peering/peer_commands.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

enum class Direction { to_inviter, to_joiner };

class TwoInstances : public testing::TestWithParam<Direction> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    hub_network_.emplace().link("10.77.0.1", lab_network_.emplace(), "10.77.0.2");
    drop_at_lab("nat_like", "tcp flags & (syn | ack) == syn");
    hub_.emplace(InstanceOptions{.listen = "10.77.0.1:7443", .network = &*hub_network_});
    lab_.emplace(InstanceOptions{.listen = "10.77.0.2:7443", .network = &*lab_network_});
    Arguments line = split(trim(hub_->must({"peer", "invite", "--name", "lab"})), ' ');
    line.erase(line.begin());
    line.at(2) = "hub";
    lab_->must(line);
  }

  static bool is_to_joiner() { return GetParam() == Direction::to_joiner; }
  static std::string peer() { return is_to_joiner() ? "lab" : "hub"; }
  static std::string sender_as_peer() { return is_to_joiner() ? "hub" : "lab"; }
  Instance& sender() { return is_to_joiner() ? *hub_ : *lab_; }
  Instance& receiver() { return is_to_joiner() ? *lab_ : *hub_; }

  void add_worker(WorkerOptions options) {
    options.network = is_to_joiner() ? &*lab_network_ : &*hub_network_;
    receiver().add_worker(std::move(options));
  }

  void drop_at_lab(const std::string& table, const std::string& match) const {
    must_run(lab_network_->enter({"nft", "-f", "-"}),
             "table inet " + table +
                 " {\n chain input {\n type filter hook input priority 0\n iifname != \"lo\" " + match +
                 " drop\n }\n}\n");
  }

  // Returns once its first line has come back. It ends when the gate is raised.
  std::string start_gated_task() {
    add_worker(local_worker("worker", "grace_seconds = 1"));
    publish(
        receiver(), "gated",
        "echo run >> " + signals_.path("runs") + "; echo before; " + signals_.await("gate") + "echo after");
    std::string task = submit_to(sender(), peer(), "gated");
    EXPECT_TRUE(sender().await_output(task, "before"));
    return task;
  }

  Json await_received_task() {
    return receiver().await_end(receiver().json({"list"}).at(0)["id"].get<std::string>());
  }

  void expect_one_run_and_one_result(const std::string& task) {
    const Json ended = sender().await_end(task);
    EXPECT_EQ(ended["state"], "succeeded") << ended;
    EXPECT_EQ(ended["runs"].size(), 1U);
    EXPECT_EQ(sender().must({"logs", task}), "before\nafter\n");
    EXPECT_EQ(receiver().json({"list"}).size(), 1U);
    EXPECT_EQ(read_file(signals_.path("runs")), "run\n");
  }

  void revoke_midway(const Instance& revoker, const std::string& name) {
    const std::string task = start_gated_task();
    EXPECT_EQ(revoker.json({"peer", "revoke", name})["state"], "revoked");
    EXPECT_THAT(sender().await_end(task)["failure"]["reason"].get<std::string>(),
                testing::AnyOf("peer_revoked", "peer_auth"));
    EXPECT_EQ(await_received_task()["state"], "cancelled");
    EXPECT_TRUE(peer_comes_to_be(*hub_, "lab", "revoked"));
    EXPECT_TRUE(peer_comes_to_be(*lab_, "hub", "revoked"));
    EXPECT_THAT(sender().trimus({"submit", "--peer", peer(), "--agent", "gated", "--prompt", "go"}).err,
                HasSubstr("has no peer"));
  }

  Signals signals_;
  std::optional<NetworkNamespace> hub_network_;
  std::optional<NetworkNamespace> lab_network_;
  std::optional<Instance> hub_;
  std::optional<Instance> lab_;
};

TEST_P(TwoInstances, AWorkspaceRunsSandboxedOnTheOtherSideAndItsPatchApplies) {
  add_worker({});
  publish(receiver(), "edit", "cat >> notes; echo made > report; pwd; echo \"key=$ANTHROPIC_API_KEY\"",
          {"--adapter", "sandbox"});
  sender().must({"secret", "set", "ANTHROPIC_API_KEY"}, "stays-at-home");
  const TemporaryDirectory project;
  replace_file(project.path() / "notes", "first\n");

  const std::string task =
      submit_to(sender(), peer(), "edit", {"--workspace", project.path(), "--artifact", "report"});
  const Json ended = sender().await_end(task);
  ASSERT_EQ(ended["state"], "succeeded") << ended;
  EXPECT_EQ(sender().must({"logs", task}), "/workspace\nkey=\n");
  EXPECT_EQ(await_received_task()["adapter"], "sandbox");
  must_run({"git", "-C", project.path(), "apply"}, sender().must({"patch", task}));
  EXPECT_EQ(read_file(project.path() / "notes"), "first\ngo");
  sender().must({"artifacts", task, "--out", project.path() / "out"});
  EXPECT_EQ(read_file(project.path() / "out" / "report"), "made\n");
  EXPECT_TRUE(
      eventually([&] { return sender().json({"peer", "show", peer()})["skills"] == Json::array({"edit"}); }));
  EXPECT_EQ(sender().json({"worker", "list"}), Json::array());
}

TEST_P(TwoInstances, ADelegatedTasksFilesCanBeStartedFromAndApplied) {
  add_worker({});
  publish(receiver(), "edit", "cat >> notes", {"--adapter", "sandbox"});
  const TemporaryDirectory project;
  replace_file(project.path() / "notes", "first\n");

  const std::string one = submit_to(sender(), peer(), "edit", {"--workspace", project.path()});
  ASSERT_EQ(sender().await_end(one)["state"], "succeeded");
  const std::string two = submit_to(sender(), peer(), "edit", {"--from", one});
  const Json ended = sender().await_end(two);
  ASSERT_EQ(ended["state"], "succeeded") << ended;
  sender().must({"apply", two, "--dir", project.path()});
  EXPECT_EQ(read_file(project.path() / "notes"), "first\ngogo");
}

TEST_P(TwoInstances, OnlyTheReceiversAllowlistCounts) {
  add_worker({});
  publish(receiver(), "look", "getent hosts allowed.example", {"--adapter", "sandbox"});
  const auto look_up = [&] { return sender().await_end(submit_to(sender(), peer(), "look"))["state"]; };

  sender().must({"egress", "allow", "allowed.example"});
  EXPECT_EQ(look_up(), "failed");
  EXPECT_THAT(receiver().must({"egress", "denials"}), HasSubstr("allowed.example"));

  sender().must({"egress", "remove", "allowed.example"});
  receiver().must({"egress", "allow", "allowed.example"});
  EXPECT_EQ(look_up(), "succeeded");
}

TEST_P(TwoInstances, KillingTheSenderMidwayGivesOneRun) {
  const std::string task = start_gated_task();
  sender().coordinator().kill_and_wait();
  signals_.raise("gate");
  await_received_task();
  sender().start_coordinator();
  expect_one_run_and_one_result(task);
}

TEST_P(TwoInstances, KillingTheReceiverMidwayGivesOneRun) {
  const std::string task = start_gated_task();
  receiver().coordinator().kill_and_wait();
  signals_.raise("gate");
  receiver().start_coordinator();
  expect_one_run_and_one_result(task);
}

TEST_P(TwoInstances, CuttingTheLinkMidwayGivesOneRun) {
  const std::string task = start_gated_task();
  drop_at_lab("cut", "");
  signals_.raise("gate");
  await_received_task();
  EXPECT_TRUE(peer_comes_to_be(*lab_, "hub", "offline"));
  EXPECT_EQ(sender().json({"show", task})["state"], "running");
  must_run(lab_network_->enter({"nft", "delete", "table", "inet", "cut"}));
  expect_one_run_and_one_result(task);
}

TEST_P(TwoInstances, ACancelReachesTheOtherSide) {
  const std::string task = start_gated_task();
  sender().must({"cancel", task});
  EXPECT_EQ(sender().await_end(task)["state"], "cancelled");
  EXPECT_EQ(await_received_task()["state"], "cancelled");
}

TEST_P(TwoInstances, AQuestionIsAnsweredByAReply) {
  add_worker(local_worker());
  publish(receiver(), "ask",
          "if [ $TRIMUS_TURN = 1 ]; then printf Which >$TRIMUS_OUTBOX/question; else cat "
          ">$TRIMUS_OUTBOX/text; fi");
  const std::string task = submit_to(sender(), peer(), "ask");
  EXPECT_EQ(sender().await_end(task)["result"]["question"], "Which");
  const Json reply = sender().json({"reply", task, "--prompt", "blue", "--detach"});
  EXPECT_EQ(sender().await_end(reply["id"].get<std::string>())["result"]["text"], "blue");
}

TEST_P(TwoInstances, RevokingAtTheSenderEndsTheWorkOnBothSides) { revoke_midway(sender(), peer()); }

TEST_P(TwoInstances, RevokingAtTheReceiverEndsTheWorkOnBothSides) {
  revoke_midway(receiver(), sender_as_peer());
}

TEST_P(TwoInstances, ATaskLeavesByATagAndRunsOnlyWhatIsPublished) {
  add_worker(local_worker());
  publish(receiver(), "echo", "cat");
  receiver().must(Arguments{"agent", "create", "private"} + kLocal + Arguments{"--", "true"});
  const std::string untagged(trim(sender().must({"submit", "--prompt", "stay"})));
  const std::string tagged(trim(sender().must({"submit", "--prompt", "leave", "--tag", "far"})));
  sender().must({"peer", "tag", peer(), "far"});

  EXPECT_EQ(sender().await_end(tagged)["worker"], peer());
  EXPECT_EQ(sender().must({"logs", tagged}), "leave");
  EXPECT_EQ(sender().await_end(submit_to(sender(), peer(), "private"))["failure"]["reason"], "peer_rejected");
  EXPECT_EQ(sender().json({"show", untagged})["state"], "queued");
}

TEST_P(TwoInstances, ALoopIsRefused) {
  const auto forward = [](const Instance& instance, const std::string& to) {
    instance.must({"agent", "create", "bounce", "--adapter", "remote", "--set", "adapter_config.peer=" + to,
                   "--set", "adapter_config.skill=bounce"});
    instance.must({"agent", "publish", "bounce"});
  };
  forward(*hub_, "lab");
  forward(*lab_, "hub");
  EXPECT_EQ(sender().await_end(submit_to(sender(), peer(), "bounce"))["failure"]["reason"],
            "delegation_loop");
  EXPECT_EQ(sender().json({"list"}).size(), 1U);
  EXPECT_EQ(receiver().json({"list"}).size(), 1U);
}

INSTANTIATE_TEST_SUITE_P(Peering, TwoInstances, testing::Values(Direction::to_inviter, Direction::to_joiner),
                         [](const testing::TestParamInfo<Direction>& way) {
                           return way.param == Direction::to_joiner ? "ToTheJoiner" : "ToTheInviter";
                         });

}  // namespace
}  // namespace trimus::test
