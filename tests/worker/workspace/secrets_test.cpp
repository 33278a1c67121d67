#include "shared/model/history_key.h"
#include "shared/os/files.h"
#include "tests/support/expectations.h"
#include "worker/isolation/isolation.h"
#include "worker/workspace/conversation_secrets.h"
#include "worker/workspace/results/secret_scanner.h"

namespace trimus::worker {
namespace {

TEST(SecretScanner, PassesOverWhatInnocentFilesHold) {
  const char* account = R"({"type": "service_account", "project_id": "blue-lagoon-123456",
    "token_uri": "https://oauth.example/token", "db_url": "pg://me:swordfish@db/x", "pw": "sesame",
    "key_id": "9f86d081884c7d659a2f", "note": "a long phrase that says nothing", "tier": "premium"})";
  const char* pem = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIHh0\n-----END PRIVATE KEY-----";
  const struct {
    const char* value;
    const char* text;
    bool is_found;
  } cases[] = {
      {"hunter2", "mysql -phunter2", true},
      {"867530", "pin=867530", true},
      {"true", "true", false},
      {"8080", "port = 8080", false},
      {"production", "mode = production", false},
      {account, account, true},
      {account, R"("type": "service_account", premium)", false},
      {account, "blue-lagoon-123456 at https://oauth.example/token", false},
      {account, "pg://me:swordfish@db/x", true},
      {account, "sesame", true},
      {account, "9f86d081884c7d659a2f", true},
      {account, "a long phrase that says nothing", true},
      {pem, "if line == '-----BEGIN PRIVATE KEY-----':", false},
      {pem, "MC4CAQAwBQYDK2VwBCIEIHh0", true},
      {"kind: Config\ntoken: sesame", "kind: Config", false},
      {"kind: Config\ntoken: sesame", "token: sesame", true},
  };
  for (const auto& c : cases)
    EXPECT_EQ(!SecretScanner({NamedValue{"KEY", c.value}}).scan(c.text).empty(), c.is_found) << c.text;
}

class SecretHistory : public testing::Test {
 protected:
  ConversationSecrets turn(RunSecrets secrets, char key_digit = 'a') const {
    secrets.for_worker[kHistoryKeyName] = std::string(64, key_digit);
    ConversationSecrets known(secrets);
    EXPECT_FALSE(secrets.for_worker.contains(kHistoryKeyName));
    known.add_workers_own({{"HOST", std::string("the worker's ") + key_digit}});
    known.recall(file_);
    known.save(file_);
    return known;
  }

  static std::string kept_from_files(const ConversationSecrets& known) {
    std::string values;
    for (const NamedValue& secret : known.kept_from_files())
      values += secret.name == "HOST" ? "" : secret.value + ";";
    return values;
  }

  const TemporaryDirectory directory_;
  const fs::path file_ = directory_.path() / "sealed";
};

TEST_F(SecretHistory, OpensOnlyWithItsKey) {
  turn({});
  EXPECT_FALSE(fs::exists(file_)) << "the worker's own are not saved";
  turn({.for_run = {{"KEY", "first-value"}}});
  EXPECT_THAT(read_file(file_), testing::Not(testing::HasSubstr("first-value")));
  EXPECT_EQ(turn({}).redactor().redact("first-value"), "[redacted KEY]");
  EXPECT_THROW(turn({}, 'b'), RunRefused);
}

TEST_F(SecretHistory, ThePermissionForFilesIsASecretsLatest) {
  EXPECT_EQ(kept_from_files(turn({.for_run = {{"A", "a1"}, {"B", "b1"}}, .allowed_in_files = {"B"}})), "a1;");
  EXPECT_EQ(kept_from_files(turn({.for_run = {{"A", "a2"}}})), "a2;a1;");
  EXPECT_EQ(kept_from_files(turn({.for_run = {{"A", "a2"}, {"B", "b2"}}, .allowed_in_files = {"A"}})),
            "b2;b1;");
}

}  // namespace
}  // namespace trimus::worker
