// What crosses between two instances: all of a run's output or word of what is missing, and nothing private.
#include "shared/text/encoding.h"
#include "tests/e2e/peering/peer_commands.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The parameter says whether the receiver is the joiner.
class AcrossPeers : public testing::TestWithParam<bool> {
 protected:
  // Each takes the lines of that coordinator's [limits].
  void connect(const std::string& senders_limits = "", const std::string& receivers_limits = "") {
    sender_.emplace(with_limits("sender.toml", senders_limits));
    receiver_.emplace(with_limits("receiver.toml", receivers_limits));
    make_peers(GetParam() ? *sender_ : *receiver_, GetParam() ? *receiver_ : *sender_);
    receiver_->add_worker(local_worker());
  }

  static std::string peer() { return GetParam() ? "lab" : "hub"; }
  CommandResult run(const std::string& skill) const {
    return sender_->trimus({"run", "--peer", peer(), "--agent", skill});
  }
  static Json latest_task(const Instance& instance) {
    return instance.json({"show", instance.json({"list"}).at(0)["id"].get<std::string>()});
  }

  void expect_a_gap_in_the_middle() {
    publish(*receiver_, "count", "seq 400000");
    const CommandResult counted = run("count");
    EXPECT_TRUE(counted.out.starts_with("1\n2\n") && counted.out.ends_with("\n399999\n400000\n"));
    EXPECT_THAT(counted.err, HasSubstr("bytes of stdout are left out here"));
    const Json task = latest_task(*sender_);
    EXPECT_EQ(task["state"], "succeeded");
    ASSERT_EQ(task["result"]["incomplete"].size(), 1U) << task;
    EXPECT_EQ(task["result"]["incomplete"][0]["part"], "log");
    EXPECT_EQ(task["result"]["incomplete"][0]["reason"], "size_limit");
  }

  TemporaryDirectory settings_;
  std::optional<Instance> sender_;
  std::optional<Instance> receiver_;

 private:
  InstanceOptions with_limits(const char* name, const std::string& limits) const {
    replace_file(settings_.path() / name, "[limits]\n" + limits);
    return {.serve_flags = {"--config", settings_.path() / name}};
  }
};

TEST_P(AcrossPeers, PipedOutputIsExact) {
  connect();
  std::string bytes = "a,b\r\n\x1b[2J";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const std::string file = settings_.path() / "bytes";
  replace_file(file, bytes);
  publish(*receiver_, "export", "cat " + file + "; cat " + file + " >&2");
  const CommandResult exported = run("export");
  EXPECT_EQ(exported.status, 0);
  EXPECT_EQ(exported.out, bytes);
  EXPECT_THAT(exported.err, HasSubstr(bytes));
  EXPECT_EQ(latest_task(*sender_)["result"]["incomplete"], Json::array());
}

TEST_P(AcrossPeers, WhatTheReceiversLogLacksIsListedAtTheSender) {
  connect("", "log_size = '1MiB'");
  expect_a_gap_in_the_middle();
}

TEST_P(AcrossPeers, ALogPastTheSendersLimitKeepsItsStartAndItsEnd) {
  connect("log_size = '1MiB'");
  expect_a_gap_in_the_middle();
}

TEST_P(AcrossPeers, FilesPastTheSendersLimitAreListed) {
  connect("artifacts_size = '1MiB'");
  publish(*receiver_, "make",
          "mkdir -p $TRIMUS_OUTBOX/files; head -c 2M /dev/urandom >$TRIMUS_OUTBOX/files/big");
  const Json task = sender_->await_end(submit_to(*sender_, peer(), "make"));
  ASSERT_EQ(task["result"]["incomplete"].size(), 1U) << task;
  EXPECT_EQ(task["result"]["incomplete"][0]["part"], "artifacts");
}

TEST_P(AcrossPeers, APatchIsWholeThoughTheChangesArePastTheSendersLimit) {
  connect("artifacts_size = '1MiB'");
  publish(*receiver_, "edit", "echo more >>lines");
  const TemporaryDirectory project;
  must_run({"sh", "-c", "head -c 2M /dev/urandom | base64 >" + (project.path() / "lines").string()});
  const std::string id = submit_to(*sender_, peer(), "edit", {"--workspace", project.path()});
  const Json task = sender_->await_end(id);
  ASSERT_EQ(task["result"]["incomplete"].size(), 1U) << task;
  EXPECT_EQ(task["result"]["incomplete"][0]["part"], "commits");
  EXPECT_THAT(sender_->must({"patch", id}), HasSubstr("+more"));
}

TEST_P(AcrossPeers, APeerGetsNothingThatWasTakenOutBeforeItsTask) {
  connect();
  sender_->add_worker(local_worker());
  publish(*receiver_, "read", "cat kept settings");
  const TemporaryDirectory project;
  const Arguments directory{"--workspace", project.path()};
  const auto run_at_home = [&] {
    sender_->must(Arguments{"run"} + kLocal + directory + Arguments{"--", "sh", "-c", "echo run >>kept"});
    return latest_task(*sender_);
  };
  replace_file(project.path() / "kept", "kept\n");
  replace_file(project.path() / "settings", to_hex(random_bytes(100'000)));
  run_at_home();
  replace_file(project.path() / "settings", "harmless\n");
  const Json earlier = run_at_home();
  ASSERT_EQ(earlier["spec"]["workspace"]["layers"].size(), 2U);

  const Arguments to_peer{"run", "--peer", peer(), "--agent", "read"};
  EXPECT_EQ(sender_->must(to_peer + directory), "kept\nharmless\n");
  const CommandResult next = sender_->trimus(to_peer + Arguments{"--from", earlier["id"]});
  if (GetParam()) {
    EXPECT_THAT(next.err, HasSubstr("hold older files too")) << "a joiner would fetch them as they are";
  } else {
    EXPECT_EQ(next.out, "kept\nrun\nharmless\n") << next.err;
  }
  const Json uploads = receiver_->json({"upload", "list"});
  ASSERT_FALSE(uploads.empty());
  for (const Json& upload : uploads) EXPECT_LT(upload["size"], 10'000);
}

TEST_P(AcrossPeers, AnAgentThatIsPointedAtAnotherPeerGivesItNoOlderFiles) {
  connect();
  publish(*receiver_, "read", "cat settings");
  const Instance other;
  other.must({"peer", "add", "hub", "-"}, sender_->must({"peer", "invite", "--name", "other"}));
  publish(other, "read", "true");
  const TemporaryDirectory project;
  const auto point_at = [&](const char* verb, const std::string& name) {
    sender_->must({"agent", verb, "relay", "--adapter", "remote", "--set", "adapter_config.peer=" + name,
                   "--set", "adapter_config.skill=read"});
  };
  const auto layers_for = [&](const std::string& settings) {
    replace_file(project.path() / "settings", settings);
    sender_->must({"submit", "--agent", "relay", "--prompt", "go", "--workspace", project.path()});
    return latest_task(*sender_)["spec"]["workspace"]["layers"].size();
  };
  point_at("create", "other");
  EXPECT_EQ(layers_for(to_hex(random_bytes(100'000))), 1U);
  ASSERT_TRUE(eventually([&] { return !other.json({"list"}).empty(); }));
  EXPECT_EQ(layers_for("harmless\n"), 2U);

  point_at("update", peer());
  EXPECT_EQ(layers_for("harmless\n"), 1U);
  EXPECT_EQ(sender_->await_end(latest_task(*sender_)["id"])["state"], "succeeded");
  const Json uploads = receiver_->json({"upload", "list"});
  ASSERT_EQ(uploads.size(), 1U);
  EXPECT_LT(uploads[0]["size"], 10'000);
  EXPECT_EQ(layers_for("as harmless\n"), 2U) << "from then on, only what differs";
}

TEST_P(AcrossPeers, AFailureCrossesWithItsReasonAndWithoutTheHostsDetails) {
  connect();
  receiver_->must(Arguments{"agent", "create", "gone"} + kLocal + Arguments{"--", "/srv/hush/tool"});
  receiver_->must({"agent", "publish", "gone"});
  receiver_->must({"secret", "set", "HUSH_KEY"}, "a-dummy-value");
  publish(*receiver_, "keyed", "true", kLocal + Arguments{"--secret", "HUSH_KEY"});
  receiver_->must({"secret", "remove", "HUSH_KEY"});

  for (const auto& [skill, why] :
       {std::pair("gone", "command_not_found"), std::pair("keyed", "peer_rejected")}) {
    const CommandResult failed = run(skill);
    EXPECT_NE(failed.status, 0);
    EXPECT_THAT(failed.err + to_text(latest_task(*sender_)),
                AllOf(HasSubstr(why), Not(HasSubstr("hush")), Not(HasSubstr("HUSH"))));
  }
  EXPECT_THAT(to_text(latest_task(*receiver_)["failure"]), HasSubstr("/srv/hush/tool"));
}

TEST_P(AcrossPeers, AnAgentThatPassesTasksOnGivesItsCallerTheAnswerAndEachTurnItsIssue) {
  connect();
  publish(*receiver_, "ticket", "echo \"[$TRIMUS_ISSUE_ID]\"");
  sender_->must({"agent", "create", "relay", "--adapter", "remote", "--set", "adapter_config.peer=" + peer(),
                 "--set", "adapter_config.skill=ticket"});
  sender_->must({"agent", "publish", "relay"});
  int messages = 0;
  const auto answer_to = [&](const Json& issue) {
    const Json message{{"messageId", std::to_string(++messages)},
                       {"contextId", "one"},
                       {"role", "ROLE_USER"},
                       {"parts", Json::array({Json{{"text", "go"}}})},
                       {"metadata", {{"trimus", {{"issue", issue}}}}}};
    const Json reply = http::Client(sender_->api_options())
                           .post("/a2a/message:send?A2A-Version=1.0", {{"message", message}});
    return reply.value("/task/artifacts/0/parts/0/text"_json_pointer, to_text(reply));
  };
  EXPECT_EQ(answer_to({{"id", "ENG-1"}}), "[ENG-1]\n");
  EXPECT_EQ(answer_to({{"id", "ENG-2"}}), "[ENG-2]\n");
  EXPECT_EQ(answer_to(nullptr), "[ENG-2]\n");
  EXPECT_EQ(answer_to(Json::object()), "[]\n");
}

INSTANTIATE_TEST_SUITE_P(Peering, AcrossPeers, testing::Bool(), [](const testing::TestParamInfo<bool>& way) {
  return way.param ? "ToTheJoiner" : "ToTheInviter";
});

}  // namespace
}  // namespace trimus::test
