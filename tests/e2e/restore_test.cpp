// What a restore keeps of the time since its backup, with the real programs on both engines.
#include <gmock/gmock.h>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/e2e/peering/peer_commands.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The parameter says whether the store is in PostgreSQL.
class Restoring : public testing::TestWithParam<bool> {
 protected:
  Environment variables() const {
    Environment environment = bare_environment();
    environment["TRIMUS_ENCRYPTION_KEY"] = key_;
    if (database_) environment["DATABASE_URL"] = database_->url();
    return environment;
  }

  CommandResult call(const Arguments& words) const {
    return run_command({.argv = Arguments{product_program("trimus-coordinator")} + words +
                                Arguments{"--dir", instance_.state()},
                        .environment = variables()},
                       Clock::now() + kPatience);
  }
  std::string must_call(const Arguments& words) const {
    const CommandResult result = call(words);
    if (result.status != 0) throw std::runtime_error(result.err);
    return result.err;
  }
  void back_up(const std::string& name) const { must_call({"backup", instance_.directory() / name}); }

  // As the docs say to, on either engine. Returns what it printed.
  std::string restore(const std::string& name, const Arguments& flags = {}) {
    if (!instance_.coordinator().has_ended()) instance_.coordinator().kill_and_wait();
    std::string advice = must_call(Arguments{"restore", "--replace", instance_.directory() / name} + flags);
    if (database_) {
      empty_database();
      must_call({"migrate"});
    }
    instance_.start_coordinator();
    return advice;
  }

  void empty_database() const { database_->psql("DROP SCHEMA IF EXISTS trimus CASCADE"); }
  void remove_files(std::string_view prefix) const {
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(instance_.state()), {})) {
      if (entry.filename().string().starts_with(prefix)) fs::remove_all(entry);
    }
  }
  void delete_old_stores() const {
    remove_files("replaced-");
    remove_files("migrated-");
  }
  void expire_the_audit() {
    replace_file(instance_.state() / "coordinator.toml", "audit_retention_seconds = 1\n");
    instance_.start_coordinator();
    ASSERT_TRUE(eventually([&] { return instance_.json({"audit"}).empty(); }));
    fs::remove(instance_.state() / "coordinator.toml");
  }
  void lose_every_store() {
    instance_.coordinator().kill_and_wait();
    delete_old_stores();
    remove_files("trimus.db");
    if (database_) empty_database();
  }

  void run_all(const std::vector<Arguments>& commands, std::string_view input = "first value") const {
    for (const Arguments& command : commands) instance_.must(command, input);
  }
  // One member of each item of a list, by another.
  Json listed(const Arguments& command, const char* key, const char* member) const {
    Json values = Json::object();
    for (const Json& item : instance_.json(command))
      values[item.at(key).get<std::string>()] = item.value(member, Json());
    return values;
  }
  CommandResult as(const Json& token, const Arguments& words) const {
    Command command = instance_.trimus_command(words);
    command.environment["TRIMUS_TOKEN"] = token.at("secret").get<std::string>();
    return run_command(command, Clock::now() + kPatience);
  }
  Json show(const std::string& task) const { return instance_.json({"show", task}); }

  void grant() {
    kept_token_ = instance_.json({"token", "create"});
    revoked_token_ = instance_.json({"token", "create", "--role", "admin"});
    for (const char* name : {"kept", "revoked", "removed"}) instance_.enrol_worker(local_worker(name));
    for (const char* name : {"KEPT", "REMOVED", "REPLACED", "NARROWED"})
      instance_.must({"secret", "set", name, "--any-task", "--allow-in-files", "--allow-push"},
                     "first value");
    for (const char* name : {"kept", "removed", "unpublished", "hidden", "narrowed"}) {
      run_all({{"agent", "create", name, "--secret", "KEPT", "--secret", "NARROWED", "--volume", "data",
                "--set", "accepts_workspaces=true", "--", "true"},
               {"agent", "publish", name, "--public"}});
    }
    run_all({{"worker", "tag", "kept", "stays", "goes"},
             {"egress", "allow", "kept.example", "removed.example", "again.example", "narrowed.example",
              "--private"}});
  }

  void revoke() {
    run_all({{"token", "revoke", revoked_token_.at("id")},
             {"worker", "revoke", "revoked"},
             {"worker", "remove", "removed"},
             {"worker", "tag", "kept", "--remove", "goes"},
             {"worker", "invite", "--tag", "zone=prod"},
             {"egress", "remove", "removed.example", "again.example"},
             {"egress", "allow", "again.example", "--private"},
             {"egress", "allow", "narrowed.example"},
             {"secret", "remove", "REMOVED"},
             {"secret", "set", "NARROWED"},
             {"agent", "remove", "removed"},
             {"agent", "unpublish", "unpublished"},
             {"agent", "publish", "hidden"},
             {"agent", "update", "narrowed", "--unset", "secrets.NARROWED", "--unset", "volumes", "--set",
              "accepts_workspaces=false"}});
    instance_.must({"secret", "set", "REPLACED", "--any-task", "--allow-in-files", "--allow-push"},
                   "second value");
  }

  // `replaced` is the secret's any_task, or null if it is gone.
  void expect_revoked(const Json& replaced = true) const {
    EXPECT_EQ(as(kept_token_, {"list"}).status, 0);
    EXPECT_THAT(as(revoked_token_, {"list"}).err, HasSubstr("revoked"));
    EXPECT_EQ(listed({"worker", "list"}, "name", "state"),
              Json({{"kept", "offline"}, {"revoked", "revoked"}, {"removed", "revoked"}}));
    EXPECT_EQ(instance_.json({"worker", "show", "kept"})["granted_tags"], Json::array({"stays"}));
    EXPECT_THAT(instance_.must({"worker", "protected"}), HasSubstr("zone"));
    EXPECT_EQ(listed({"egress", "list"}, "rule", "private"),
              Json({{"kept.example", true}, {"again.example", true}, {"narrowed.example", false}}));
    Json secrets{{"KEPT", true}, {"NARROWED", false}};
    if (!replaced.is_null()) secrets["REPLACED"] = replaced;
    for (const char* flag : {"any_task", "allow_in_files", "allow_push"})
      EXPECT_EQ(listed({"secret", "list"}, "name", flag), secrets) << flag;

    Json cards = listed({"agent", "list"}, "name", "published");
    for (Json& card : cards) card = card.is_null() ? Json() : Json(card.at("card"));
    EXPECT_EQ(
        cards,
        Json({{"kept", "public"}, {"narrowed", "public"}, {"hidden", "extended"}, {"unpublished", nullptr}}));
    const Json held = listed({"agent", "list"}, "name", "secrets");
    EXPECT_EQ(held["kept"], Json::array({"KEPT", "NARROWED"}));
    EXPECT_EQ(held["narrowed"], Json::array({"KEPT"}));
    EXPECT_EQ(instance_.json({"audit", "--action", "token.revoke"}).size(), 1U);
    expect_narrowed_agent();
  }

  void expect_narrowed_agent() const {
    EXPECT_EQ(listed({"agent", "list"}, "name", "accepts_workspaces"),
              Json({{"kept", true}, {"hidden", true}, {"unpublished", true}, {"narrowed", false}}));
    const Json volumes = listed({"agent", "list"}, "name", "volumes");
    EXPECT_EQ(volumes["kept"], Json::array({"data"}));
    EXPECT_EQ(volumes["narrowed"], nullptr);
  }

  void expect_newest_value() {
    instance_.add_worker(local_worker("runner"));
    EXPECT_EQ(instance_
                  .run_script("[ \"$KEPT, $REPLACED\" = 'first value, second value' ]",
                              kLocal + Arguments{"--secret", "KEPT", "--secret", "REPLACED"})
                  .status,
              0);
  }

  void make_agents() const {
    run_all({{"agent", "create", "untouched", "--adapter", "local", "--env", "KEY=kept", "--", "true"},
             {"agent", "create", "described", "--adapter", "local", "--", "true"},
             {"agent", "publish", "described", "--description", "withdrawn words"},
             {"agent", "create", "script", "--adapter", "local", "--env", "KEY=withdrawn-key", "--env",
              "GONE=withdrawn-key", "--", "echo", "withdrawn-key"},
             {"agent", "create", "hook", "--adapter", "lambda", "--set",
              "adapter_config.endpoint_url=https://hook.example/withdrawn-key", "--set",
              "adapter_config.headers.x-key=withdrawn-key"},
             {"agent", "create", "coder", "--adapter", "claude_local"},
             {"agent", "create", "capped", "--", "true"}});
  }

  void replace_settings() const {
    run_all({{"agent", "publish", "described", "--description", "new words"},
             {"agent", "update", "script", "--env", "KEY=new-key", "--unset", "adapter_config.env.GONE", "--",
              "printenv", "KEY"},
             {"agent", "update", "hook", "--set", "adapter_config.endpoint_url=https://hook.example/new-key",
              "--set", "adapter_config.headers.x-key=new-key"},
             {"agent", "update", "coder", "--adapter", "claude_sandbox", "--tag", "zone=safe", "--set",
              "adapter_config.max_budget_usd=1"},
             {"agent", "update", "capped", "--set", "max_timeout_seconds=60"}});
  }

  // Monday's backup lacks the grants, and Tuesday's has them.
  void grant_between_backups() const {
    run_all({{"secret", "set", "S"}, {"agent", "create", "a", "--", "true"}});
    back_up("monday");
    run_all({{"secret", "set", "S", "--any-task"}, {"agent", "update", "a", "--secret", "S", "--gpus", "2"}});
    back_up("tuesday");
  }
  // The agent's secrets and GPUs, and the secret's any_task.
  std::string grants() const {
    const Json agent = instance_.json({"agent", "show", "a"});
    return to_text(Json::array(
        {agent.at("secrets"), agent.value("gpus", 0), listed({"secret", "list"}, "name", "any_task")["S"]}));
  }

  // By name.
  Json agent_settings() const {
    Json agents = Json::object();
    for (Json agent : instance_.json({"agent", "list"})) {
      agent.erase("updated_at");
      agents[agent.at("name").get<std::string>()] = agent;
    }
    return agents;
  }

  const std::string key_ = to_hex(random_bytes(32));
  const std::unique_ptr<PostgresServer> server_ = GetParam() ? std::make_unique<PostgresServer>() : nullptr;
  const std::unique_ptr<Database> database_ = server_ ? std::make_unique<Database>(*server_) : nullptr;
  Instance instance_{{.environment = variables()}};
  Json kept_token_;
  Json revoked_token_;
};

TEST_P(Restoring, KeepsAnAgentsFewerGpusAndShorterTimeout) {
  instance_.must({"agent", "create", "a", "--gpus", "4", "--", "true"});
  back_up("tuesday");
  instance_.must({"agent", "update", "a", "--gpus", "1", "--set", "max_timeout_seconds=60"});
  restore("tuesday");
  const Json agent = instance_.json({"agent", "show", "a"});
  EXPECT_EQ(agent.at("gpus"), 1);
  EXPECT_EQ(agent.at("max_timeout_seconds"), 60);
}

TEST_P(Restoring, KeepsEveryKindOfRevocationAndSaysWhich) {
  grant();
  back_up("tuesday");
  revoke();
  EXPECT_THAT(restore("tuesday"), AllOf(HasSubstr("worker removed of default: revoked"),
                                        HasSubstr("secret REMOVED of default: removed"),
                                        Not(HasSubstr(" kept.example")), Not(HasSubstr("valid again"))));
  expect_revoked();
  restore("tuesday");
  expect_revoked();
  expect_newest_value();
}

TEST_P(Restoring, KeepsThemAfterARestoreOfABackupThatLacksWhatWasRevoked) {
  back_up("monday");
  grant();
  back_up("tuesday");
  revoke();
  restore("monday");
  restore("tuesday");
  // The old database has been dropped, and with it the only copy of the new value.
  expect_revoked(database_ ? Json() : Json(true));
  if (!database_) expect_newest_value();
}

TEST_P(Restoring, KeepsThemWhenOnlyTheAuditIsLeft) {
  back_up("monday");
  grant();
  back_up("tuesday");
  revoke();
  restore("monday");
  delete_old_stores();
  EXPECT_THAT(restore("tuesday"), HasSubstr("secret REPLACED of default: removed, since it was replaced"));
  expect_revoked(nullptr);
}

TEST_P(Restoring, KeepsRemovalsWhoseAuditRecordsHaveExpired) {
  grant();
  back_up("tuesday");
  revoke();
  expire_the_audit();
  restore("tuesday");

  EXPECT_NE(as(revoked_token_, {"list"}).status, 0);
  EXPECT_EQ(listed({"worker", "list"}, "name", "state"),
            Json({{"kept", "offline"}, {"revoked", "revoked"}, {"removed", "revoked"}}));
  EXPECT_EQ(instance_.json({"worker", "show", "kept"})["granted_tags"], Json::array({"stays"}));
  EXPECT_EQ(listed({"egress", "list"}, "rule", "private"),
            Json({{"kept.example", true}, {"again.example", true}, {"narrowed.example", false}}));
  EXPECT_EQ(listed({"secret", "list"}, "name", "any_task"),
            Json({{"KEPT", true}, {"NARROWED", false}, {"REPLACED", true}}));
  EXPECT_EQ(listed({"agent", "list"}, "name", "published")["unpublished"], nullptr);
  expect_narrowed_agent();
  expect_newest_value();
}

TEST_P(Restoring, RepeatsNoRevocationThatWasTakenBack) {
  grant();
  back_up("tuesday");
  revoke();
  restore("tuesday");
  run_all({{"egress", "allow", "removed.example"},
           {"secret", "set", "REMOVED"},
           {"worker", "unprotect", "zone"},
           {"agent", "publish", "unpublished"}});
  back_up("thursday");
  for (const char* backup : {"thursday", "tuesday"}) {
    SCOPED_TRACE(backup);
    restore(backup);
    EXPECT_EQ(listed({"egress", "list"}, "rule", "private")["removed.example"], false);
    EXPECT_EQ(listed({"secret", "list"}, "name", "any_task")["REMOVED"], false);
    EXPECT_EQ(instance_.json({"worker", "protected"}), Json::array());
    EXPECT_EQ(instance_.json({"agent", "show", "unpublished"})["published"]["card"], "extended");
  }
}

TEST_P(Restoring, KeepsAPeersWithdrawnTagAndItsRemoval) {
  const Instance lab;
  back_up("monday");
  make_peers(instance_, lab);
  instance_.must({"peer", "tag", "lab", "stays", "goes"});
  back_up("tuesday");
  const auto peer_after_two_restores = [&] {
    restore("monday");
    delete_old_stores();
    restore("tuesday");
    return instance_.json({"peer", "show", "lab"});
  };
  instance_.must({"peer", "tag", "lab", "--remove", "goes"});
  const Json peer = peer_after_two_restores();
  EXPECT_EQ(peer["tags"], Json::array({"stays"}));
  EXPECT_NE(peer["state"], "revoked");

  // Or it would revoke its own side, and tell this one.
  lab.coordinator().kill_and_wait();
  instance_.must({"peer", "remove", "lab"});
  EXPECT_EQ(peer_after_two_restores()["state"], "revoked");
}

TEST_P(Restoring, SendsNoNewCredentialToAnAgentsOldEndpoint) {
  const auto at = [](const std::string& host) { return "adapter_config.endpoint_url=https://" + host + "/"; };
  instance_.must({"secret", "set", "AUTH"}, "Bearer old");
  for (const char* name : {"stays", "moves"}) {
    instance_.must({"agent", "create", name, "--adapter", "lambda", "--set", at("old.example"), "--set",
                    "adapter_config.auth_header=AUTH"});
  }
  back_up("tuesday");
  instance_.must({"agent", "update", "moves", "--set", at("new.example")});
  restore("tuesday");
  const Json configs = listed({"agent", "list"}, "name", "adapter_config");
  EXPECT_EQ(configs["stays"].value("auth_header", ""), "AUTH");
  EXPECT_EQ(configs["stays"].at("endpoint_url"), "https://old.example/");
  EXPECT_EQ(configs["moves"].at("endpoint_url"), "https://new.example/");
}

TEST_P(Restoring, BringsBackNoSettingThatWasReplacedOnAnAgent) {
  make_agents();
  back_up("tuesday");
  replace_settings();
  const Json newest = agent_settings();
  ASSERT_THAT(to_text(newest), Not(HasSubstr("withdrawn")));
  EXPECT_THAT(restore("tuesday"),
              AllOf(HasSubstr("agent script of default: has the settings that were given"),
                    Not(HasSubstr("agent untouched")), Not(HasSubstr("-key"))));
  EXPECT_EQ(agent_settings(), newest);

  // The restored store alone hands them on.
  delete_old_stores();
  restore("tuesday");
  EXPECT_EQ(agent_settings(), newest);
  instance_.add_worker(local_worker("runner"));
  EXPECT_EQ(instance_.must({"run", "--agent", "script"}), "new-key\n");
}

TEST_P(Restoring, RemovesAChangedAgentWhoseNewSettingsNoStoreHas) {
  back_up("monday");
  make_agents();
  back_up("tuesday");
  replace_settings();
  const Json newest = agent_settings();
  restore("monday");
  // On PostgreSQL, the only copy has been dropped with the old database.
  if (!database_) {
    restore("tuesday");
    EXPECT_EQ(agent_settings(), newest);
    restore("monday");
  }
  delete_old_stores();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(restore("tuesday"), HasSubstr("agent script of default: removed, since it was changed"));
    EXPECT_EQ(listed({"agent", "list"}, "name", "adapter"),
              Json({{"untouched", "local"}, {"described", "local"}}));
    EXPECT_THAT(to_text(agent_settings()), Not(HasSubstr("withdrawn")));
  }
}

TEST_P(Restoring, RepeatsNoGrantThatAnAgentGotLater) {
  run_all({{"secret", "set", "LATER"},
           {"agent", "create", "a", "--set", "max_timeout_seconds=60", "--env", "KEY=old", "--", "true"}});
  back_up("tuesday");
  Json expected = agent_settings();
  instance_.must({"agent", "update", "a", "--secret", "LATER", "--volume", "data", "--gpus", "2", "--env",
                  "KEY=new", "--set", "max_timeout_seconds=600", "--set", "accepts_workspaces=true"});
  restore("tuesday");
  expected["a"]["adapter_config"]["env"]["KEY"] = "new";
  EXPECT_EQ(agent_settings(), expected);
}

TEST_P(Restoring, LosesNoGrantToACopyThatAnEarlierRestoreNarrowed) {
  grant_between_backups();
  run_all({{"secret", "set", "S", "--any-task"}, {"agent", "update", "a", "--env", "KEY=new"}}, "new value");
  back_up("wednesday");
  restore("monday");
  EXPECT_EQ(grants(), "[[],0,false]");
  delete_old_stores();
  for (const char* backup : {"wednesday", "tuesday"}) {
    restore(backup);
    EXPECT_EQ(grants(), R"([["S"],2,true])") << backup;
  }
}

TEST_P(Restoring, HandsOnAWithdrawalThatItKnewByTheAuditAlone) {
  back_up("sunday");
  grant_between_backups();
  run_all({{"secret", "set", "S"}, {"agent", "update", "a", "--unset", "secrets.S", "--gpus", "1"}});
  back_up("wednesday");
  restore("sunday");
  delete_old_stores();
  restore("tuesday");
  EXPECT_EQ(grants(), "[[],0,false]");
  delete_old_stores();
  expire_the_audit();
  restore("tuesday");
  EXPECT_EQ(grants(), "[[],0,false]");
  for (const char* backup : {"wednesday", "tuesday"}) {
    restore(backup);
    EXPECT_EQ(grants(), "[[],1,false]") << backup;
  }
}

TEST_P(Restoring, TakesNoRecordThatItsBackupHasExpiredForALaterChange) {
  make_agents();
  instance_.must({"secret", "set", "KEPT"}, "value");
  const Json settings = agent_settings();
  back_up("monday");
  restore("monday");  // The store that this sets aside keeps its records.
  expire_the_audit();
  back_up("tuesday");
  restore("tuesday");
  EXPECT_EQ(agent_settings(), settings);
  EXPECT_EQ(listed({"secret", "list"}, "name", "any_task"), Json({{"KEPT", false}}));
}

TEST_P(Restoring, StartsNoTaskThatMayHaveRunUnlessAsked) {
  const fs::path ledger = instance_.directory() / "ledger";
  WorkerHost& host = instance_.enrol_worker(local_worker("worker", "slots = 1\n"));
  const std::string task = instance_.submit_script("echo paid >>" + ledger.string(), kLocal);
  back_up("tuesday");
  host.start();
  ASSERT_EQ(instance_.await_end(task)["state"], "succeeded");
  // With one slot, a later task runs only after any that the restore left queued.
  const auto payments = [&] {
    EXPECT_EQ(instance_.run_script("true", kLocal).status, 0);
    return read_file(ledger);
  };

  restore("tuesday", {"--resume-unfinished"});
  EXPECT_EQ(payments(), "paid\n") << "the replaced store knows that it ran";

  lose_every_store();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(restore("tuesday"), AllOf(HasSubstr("will not start (1)"), HasSubstr("--resume-unfinished")));
    EXPECT_EQ(show(task)["state"], "lost");
    EXPECT_EQ(show(task)["failure"]["reason"], "restored");
    EXPECT_EQ(payments(), "paid\n");
  }

  EXPECT_THAT(restore("tuesday", {"--resume-unfinished"}), HasSubstr("can start again (1)"));
  EXPECT_EQ(payments(), "paid\npaid\n");
}

TEST_P(Restoring, DoesNotTakeAResumedTaskForOneThatNeverRan) {
  const std::string task = instance_.submit_script("true");
  back_up("tuesday");
  restore("tuesday");
  EXPECT_EQ(show(task)["state"], "queued") << "the replaced store shows that it never ran";

  lose_every_store();
  restore("tuesday", {"--resume-unfinished"});
  EXPECT_EQ(show(task)["state"], "queued");
  restore("tuesday");
  EXPECT_EQ(show(task)["state"], "lost");
  EXPECT_EQ(call({"restore", "tuesday", "--resume-unfinished", "--cancel-unfinished"}).status, 2);
}

TEST_P(Restoring, CancelsARevokedTokensTasksUnlessTheyWereKept) {
  back_up("monday");
  const Json stolen = instance_.json({"token", "create"});
  const Json retired = instance_.json({"token", "create"});
  const auto submit = [&](const Json& token) {
    return std::string(trim(as(token, {"submit", "--", "true"}).out));
  };
  const std::string stolen_task = submit(stolen);
  const std::string retired_task = submit(retired);
  back_up("tuesday");
  run_all({{"token", "revoke", stolen.at("id")}, {"token", "revoke", retired.at("id"), "--keep-tasks"}});
  restore("monday");
  delete_old_stores();

  restore("tuesday", {"--resume-unfinished"});
  EXPECT_EQ(show(stolen_task)["state"], "cancelled");
  EXPECT_EQ(show(retired_task)["state"], "queued");
}

INSTANTIATE_TEST_SUITE_P(, Restoring, testing::Bool(),
                         [](const auto& engine) { return engine.param ? "Postgres" : "Sqlite"; });

}  // namespace
}  // namespace trimus::test
