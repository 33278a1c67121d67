// `trimus-coordinator backup` and `restore`. tests/e2e/operations_test.cpp has them with real workers.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "certs/certificate.h"
#include "coordinator/backup/backup_file.h"
#include "coordinator/store/blobs.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/stored_files.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"

namespace trimus::coordinator {
namespace {

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::set<std::string> names_in(const fs::path& directory) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory)) names.insert(entry.path().filename());
  return names;
}

class SqliteBackups : public testing::Test {
 protected:
  Command command(const std::string& name, const Arguments& words) const {
    return {.argv = Arguments{test::product_program("trimus-coordinator"), name, "--dir", state()} + words,
            .environment = environment_};
  }
  CommandResult call(const std::string& name, const Arguments& words) const {
    return run_command(command(name, words), Clock::now() + test::kPatience);
  }
  void back_up() {
    const CommandResult result = call("backup", {file_});
    ASSERT_EQ(result.status, 0) << result.err;
  }
  // What it says in refusing.
  std::string refusal(const std::string& name, const Arguments& words) const {
    const CommandResult result = call(name, words);
    EXPECT_EQ(result.status, 1) << result.err;
    return result.err;
  }

  // Restores, and starts the coordinator.
  Json restore(const Arguments& flags) {
    coordinator_.stop();
    const CommandResult result = call("restore", Arguments{file_, "--json"} + flags);
    if (result.status != 0) throw std::runtime_error(result.err);
    advice_ = result.err;
    coordinator_.start();
    return parse_json(result.out);
  }

  // Leaves nothing of the old host but the backup and the key, whose file it gives.
  std::string lose_the_host() {
    coordinator_.stop();
    const fs::path key = shelf_.path() / "key";
    fs::copy_file(coordinator_.file("encryption.key"), key, fs::copy_options::overwrite_existing);
    fs::remove_all(state());
    return key;
  }

  int status_of(const Json& token) {
    return verdict_of([&] {
             http::Client(coordinator_.options(token["secret"].get<std::string>())).get("/v1/whoami");
           })
        .status;
  }
  std::string state() const { return coordinator_.settings.directory; }
  http::Client& api() { return coordinator_.as_operator(); }

  TestCoordinator coordinator_;
  TemporaryDirectory shelf_;
  std::string file_ = shelf_.path() / "a backup's file";
  Environment environment_;
  std::string advice_;
};

TEST_F(SqliteBackups, OneMadeUnderLoadHoldsAllThatWasAcknowledgedBeforeIt) {
  std::vector<std::string> acknowledged;
  std::atomic<std::ptrdiff_t> count = 0;
  std::jthread submitter(
      [&, client = coordinator_.options(coordinator_.profile()["token"].get<std::string>())](
          const std::stop_token& stop) {
        http::Client connection(client);
        for (; !stop.stop_requested() && count < 20'000; ++count)
          acknowledged.push_back(id_of(connection.post(kTasks, task_with())));
      });
  ASSERT_TRUE(test::eventually([&] { return count >= 30; }));
  const std::ptrdiff_t before = count;
  back_up();
  submitter = {};

  restore({"--key-file", lose_the_host()});
  auto restored = column(coordinator_.list(kTasks, {}, 1000), "id").get<std::vector<std::string>>();
  std::ranges::reverse(restored);
  EXPECT_GE(std::ssize(restored), before);
  acknowledged.resize(restored.size());
  EXPECT_EQ(restored, acknowledged) << "one moment's tasks, with no gap";
}

TEST_F(SqliteBackups, LargeFilesComeBackAndAnUnfinishedOneBeginsAgain) {
  const std::string first = random_bytes(5 * kMiB + 3);
  const std::string second = std::string(kMiB, 'x') + "confidential";
  const std::string unfinished = random_bytes(2 * kMiB);
  for (const std::string& file : {first, second}) send_upload(api(), file);
  send_upload_part(api(), unfinished, 0, kMiB);
  back_up();
  EXPECT_EQ(read_file(file_).find("confidential"), std::string::npos);

  const std::string profile = read_file(coordinator_.file("client.toml"));
  const std::string key = lose_the_host();
  make_private_directory(state());
  replace_file(coordinator_.file("client.toml"), profile);
  restore({"--key-file", key});
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, first));
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, second));
  EXPECT_EQ(send_upload_part(api(), unfinished, 0, 0), 0);
}

TEST_F(SqliteBackups, AReplacedStoreKeepsItsLargeFilesAndTheRestoredOneOnlyItsOwn) {
  const std::string early = random_bytes(kMiB);
  const std::string late = random_bytes(kMiB);
  send_upload(api(), early);
  back_up();
  send_upload(api(), late);
  const fs::path aside = restore({"--replace"})["set_aside"].get<std::string>();
  EXPECT_TRUE(test::eventually(
      [&] { return names_in(blob_directory_of(coordinator_.file(kStoreFile))).size() == 1; }));
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, early));

  coordinator_.stop();
  fs::copy_file(coordinator_.file("client.toml"), aside / "client.toml");
  coordinator_.settings.directory = aside;
  coordinator_.start();
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, early));
  EXPECT_TRUE(upload_reaches_a_worker(coordinator_, late));
}

TEST_F(SqliteBackups, NoneIsMadeOfADamagedBlob) {
  send_upload(api(), random_bytes(kMiB));
  const fs::path blob = fs::directory_iterator(blob_directory_of(coordinator_.file(kStoreFile)))->path();
  replace_file(blob, random_bytes(kMiB));
  EXPECT_THAT(refusal("backup", {file_}),
              AllOf(HasSubstr(blob.filename().string()), HasSubstr("is changed")));
  fs::remove(blob);
  EXPECT_THAT(refusal("backup", {file_}), HasSubstr("is missing"));
  EXPECT_THAT(names_in(shelf_.path()), ElementsAre());
}

TEST_F(SqliteBackups, RootReadsOnlyTheBlobsThatTheirOwnerCan) {
  SKIP_UNLESS_ROOT();
  constexpr uid_t kNobody = 65534;
  send_upload(api(), random_bytes(kMiB));
  back_up();
  const std::string key = lose_the_host();
  fs::permissions(fs::path(state()).parent_path(), fs::perms::others_exec, fs::perm_options::add);
  make_private_directory(state());
  ASSERT_EQ(::chown(state().c_str(), kNobody, kNobody), 0);
  ASSERT_EQ(call("restore", {file_, "--key-file", key}).status, 0);
  back_up();
  const fs::path blob = fs::directory_iterator(blob_directory_of(coordinator_.file(kStoreFile)))->path();
  ASSERT_EQ(::chown(blob.c_str(), 0, 0), 0);
  EXPECT_THAT(refusal("backup", {file_}), HasSubstr("Permission denied"));
}

TEST_F(SqliteBackups, OneIsPrivateSealedAndAloneInItsDirectory) {
  coordinator_.submit({{"prompt", "a confidential prompt"}});
  back_up();
  EXPECT_EQ(fs::status(file_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const std::string key = read_file(coordinator_.file("encryption.key")).substr(0, 64);
  EXPECT_THAT(read_file(file_),
              AllOf(testing::StartsWith("trimus-backup 1\n"), Not(HasSubstr("confidential")),
                    Not(HasSubstr(key)), Not(HasSubstr(from_hex(key)))));
  coordinator_.stop();
  back_up();
  EXPECT_THAT(names_in(shelf_.path()), ElementsAre("a backup's file"));

  const CommandResult dated = call("backup", {shelf_.path()});
  EXPECT_THAT(dated.out, testing::MatchesRegex(".*/trimus-[0-9]{8}T[0-9.]+Z.backup\n"));
  EXPECT_THAT(dated.err, HasSubstr(coordinator_.file("encryption.key").string()));
  EXPECT_THAT(call("restore", {"--check", file_}).out, HasSubstr("intact"));
}

TEST_F(SqliteBackups, BackupRefusesAnotherFileAWrongKeyAndNoStore) {
  const std::string key = read_file(coordinator_.file("encryption.key"));
  EXPECT_THAT(refusal("backup", {coordinator_.file("encryption.key")}), HasSubstr("is not a backup"));
  EXPECT_EQ(read_file(coordinator_.file("encryption.key")), key);
  EXPECT_THAT(refusal("backup", {file_ + "/deeper"}), HasSubstr("there is no directory"));
  environment_["TRIMUS_ENCRYPTION_KEY"] = to_hex(random_bytes(32));
  EXPECT_THAT(refusal("backup", {file_}), HasSubstr("TRIMUS_ENCRYPTION_KEY is not the key"));
  EXPECT_THAT(names_in(shelf_.path()), ElementsAre());
  lose_the_host();
  EXPECT_THAT(refusal("backup", {file_}), HasSubstr("there is no store"));
}

TEST_F(SqliteBackups, OneThatDoesNotFitLeavesTheEarlierOne) {
  SKIP_UNLESS_ROOT();
  const test::SmallDisk disk(shelf_.path(), 8 * kMiB);
  back_up();
  const std::string earlier = read_file(file_);
  // Too little for the backup, and then for a copy of the store.
  disk.leave_bytes(earlier.size() / 2);
  for (const Arguments& words : {Arguments{file_}, Arguments{file_, "--scratch-dir", shelf_.path()}}) {
    EXPECT_THAT(refusal("backup", words), testing::AnyOf(HasSubstr("disk is full"), HasSubstr("No space")));
    EXPECT_EQ(read_file(file_), earlier);
    EXPECT_THAT(names_in(shelf_.path()), ElementsAre(".filler", "a backup's file"));
  }

  disk.leave_bytes(earlier.size() * 3 / 2);
  EXPECT_EQ(call("backup", {file_}).status, 0) << "no copy in the clear lies beside it";
}

TEST_F(SqliteBackups, TheCopyDoesNotTakeTheStoresLastRoom) {
  SKIP_UNLESS_ROOT();
  coordinator_.stop();
  const test::SmallDisk disk(state(), 8 * kMiB);
  EXPECT_THAT(refusal("backup", {file_}), HasSubstr("--scratch-dir"));
  EXPECT_EQ(call("backup", {file_, "--scratch-dir", shelf_.path()}).status, 0);
  EXPECT_THAT(names_in(shelf_.path()), ElementsAre("a backup's file"));
}

TEST_F(SqliteBackups, WhatAKilledOneLeftInTheClearIsSweptUnlessItIsInUse) {
  back_up();
  const std::string key = lose_the_host();
  const auto has_scratch = [&] {
    return fs::exists(state()) && std::ranges::any_of(names_in(state()), [](const std::string& name) {
             return name.starts_with(".trimus-scratch-");
           });
  };
  // A restore can be held at that moment: it waits on this pipe for the rest of the backup.
  const auto kill_midway = [&] {
    const Pipe input = make_pipe();
    write_all(input.write.get(), read_file(file_).substr(0, 2000));
    Command stalled = command("restore", {"/dev/stdin", "--key-file", key, "--replace"});
    stalled.descriptors = {{0, input.read.get()}};
    ChildProcess process(stalled);
    ASSERT_TRUE(test::eventually(has_scratch));
    EXPECT_THAT(refusal("serve", {"--listen", "127.0.0.1:0"}), HasSubstr("already running"));
    process.signal(SIGKILL);
    process.wait_until(Clock::now() + test::kPatience);
    EXPECT_TRUE(has_scratch());
  };
  kill_midway();
  restore({"--key-file", key});
  EXPECT_FALSE(has_scratch());

  coordinator_.stop();
  kill_midway();
  back_up();
  EXPECT_FALSE(has_scratch());

  kill_midway();
  BackgroundProcess serving(command("serve", {"--listen", "127.0.0.1:0"}), shelf_.path() / "serve");
  serving.await_line("listening on ");
  EXPECT_FALSE(has_scratch());
}

TEST_F(SqliteBackups, RestoreRefusesARunningCoordinatorAndAnExistingStore) {
  back_up();
  const std::string task = coordinator_.submit();
  EXPECT_THAT(refusal("restore", {file_, "--replace"}), HasSubstr("already running"));
  coordinator_.stop();
  EXPECT_THAT(refusal("restore", {file_}), HasSubstr("--replace"));

  const Json restored = restore({"--replace"});
  EXPECT_EQ(verdict_of([&] { coordinator_.show(task); }).status, 404);
  coordinator_.stop();
  coordinator_.settings.directory = restored["set_aside"].get<std::string>();
  coordinator_.start();
  EXPECT_EQ(coordinator_.show(task)["state"], "queued") << "what was set aside is a whole instance";
}

TEST_F(SqliteBackups, RestoreNeedsTheRightKeyFromAFileOrTheEnvironment) {
  back_up();
  const std::string key_file = lose_the_host();
  const std::string key = read_file(key_file).substr(0, 64);
  EXPECT_THAT(refusal("restore", {file_}),
              AllOf(HasSubstr("does not hold its key"), HasSubstr("--key-file")));
  environment_["TRIMUS_ENCRYPTION_KEY"] = to_hex(random_bytes(32));
  EXPECT_THAT(refusal("restore", {file_}), HasSubstr("TRIMUS_ENCRYPTION_KEY is not the key"));
  EXPECT_FALSE(fs::exists(state()));

  replace_file(key_file, "\xEF\xBB\xBF" + key + "\r\n");
  EXPECT_EQ(call("restore", {file_, "--check", "--key-file", key_file}).status, 0);
  environment_["TRIMUS_ENCRYPTION_KEY"] = key;
  coordinator_.settings.encryption_key = key;
  restore({});
  EXPECT_FALSE(fs::exists(coordinator_.file("encryption.key")));
}

TEST_F(SqliteBackups, RestoreRefusesADamagedOrNewerOneAndChangesNothing) {
  coordinator_.submit({{"prompt", std::string(3 * kMiB, 'x')}});
  back_up();
  coordinator_.stop();
  const std::string good = read_file(file_);
  const auto flipped = [&](std::size_t at) {
    std::string bytes = good;
    bytes.at(at) ^= 1;
    return bytes;
  };
  const std::size_t start = good.find('\n', good.find("}\n") + 2) + 1;
  const std::size_t piece = EncryptionKey::generate().seal(std::string(kMiB, 0), "").size();
  std::string swapped = good;
  swapped.replace(start, 2 * piece, good.substr(start + piece, piece) + good.substr(start, piece));
  const std::string newer = shelf_.path() / "newer";
  write_backup(newer, {.version = "9.0", .schema = 999, .store_bytes = good.size()},
               open_file(file_, O_RDONLY), EncryptionKey::generate());

  const std::pair<std::string, const char*> cases[] = {
      {"", "is not a backup"},
      {read_file(coordinator_.file("trimus.db")), "is not a backup"},
      {"trimus-backup 2\n", "backup format 2"},
      {read_file(newer), "use Trimus 9.0 or newer"},
      {flipped(good.find("key_check") + 20), "is damaged: its manifest"},
      {flipped(good.size() - 1), "is damaged: its piece 4"},
      {swapped, "is damaged: its piece 1"},
      {good.substr(0, 30), "cut short"},
      {good.substr(0, start + piece), "cut short"},
      {good + "\n", "follows its end"},
  };
  const std::set<std::string> names = names_in(state());
  const std::string store = sha256_hex(read_file(coordinator_.file("trimus.db")));
  for (const auto& [bytes, complaint] : cases) {
    replace_file(file_, bytes);
    EXPECT_THAT(refusal("restore", {file_, "--replace"}), HasSubstr(complaint));
    EXPECT_THAT(refusal("restore", {file_, "--check"}), HasSubstr(complaint));
  }
  EXPECT_EQ(names_in(state()), names);
  EXPECT_EQ(sha256_hex(read_file(coordinator_.file("trimus.db"))), store);
}

TEST_F(SqliteBackups, AnInterruptedRestoreLeavesNothingInTheClear) {
  back_up();
  const std::string key = lose_the_host();
  // It waits on this pipe for the rest of the backup.
  const Pipe input = make_pipe();
  write_all(input.write.get(), read_file(file_).substr(0, 2000));
  Command stalled = command("restore", {"/dev/stdin", "--key-file", key});
  stalled.descriptors = {{0, input.read.get()}};
  ChildProcess process(stalled);
  ASSERT_TRUE(test::eventually([&] { return fs::exists(state()) && names_in(state()).size() == 2; }));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait_until(Clock::now() + test::kPatience), 128 + SIGINT);
  EXPECT_THAT(names_in(state()), ElementsAre("coordinator.lock"));
}

TEST_F(SqliteBackups, WithNoOldStoreARestoreSaysWhatItRevivesAndStartsNoTask) {
  const Json token = coordinator_.make_token("admin");
  const TestWorker worker(coordinator_, "host");
  const std::string running = coordinator_.submit();
  worker.start_next();
  const std::string queued = coordinator_.submit();
  const Json invitation = api().post("/v1/invitations", Json::object());
  back_up();
  api().remove("/v1/tokens/" + id_of(token));

  EXPECT_EQ(restore({"--key-file", lose_the_host()})["carried_over"], nullptr);
  EXPECT_THAT(advice_, AllOf(HasSubstr("valid again"), HasSubstr("--resume-unfinished")));
  EXPECT_EQ(status_of(token), 200);
  EXPECT_EQ(coordinator_.show(queued)["state"], "lost");
  const protocol::Join join{invitation["secret"].get<std::string>(), "late",
                            certs::make_request(certs::generate_key())};
  EXPECT_THAT(verdict_of([&] { api().post(protocol::Join::kPath, join.to_json()); }).message,
              HasSubstr("expired"));
  const Json record = coordinator_.list("/v1/audit", {{"company", "default"}})[0];
  EXPECT_EQ(record["action"], "instance.restore");
  EXPECT_EQ(record["actor"]["role"], "host");

  EXPECT_EQ(restore({"--replace", "--cancel-unfinished"})["cancelled_tasks"], 2);
  EXPECT_EQ(coordinator_.show(queued)["state"], "cancelled");
  EXPECT_EQ(coordinator_.show(running)["cancel_requested"], true);
}

TEST_F(SqliteBackups, WhatTheReplacedStoreRevokedOrRanStaysSo) {
  const Json revoked = coordinator_.make_token("admin");
  const Json kept = coordinator_.make_token("admin");
  TestWorker worker(coordinator_, "host", sandbox_host({}, 4));
  const std::string goes_on = coordinator_.submit();
  worker.start_next();
  const std::string ends = coordinator_.submit();
  const RunId ending = worker.start_next();
  const std::string starts = coordinator_.submit();
  const std::string cancelled = coordinator_.submit();
  const std::string waits = coordinator_.submit({{"tags", "absent"}});
  back_up();
  api().remove("/v1/tokens/" + id_of(revoked));
  api().post(kTasks + "/" + cancelled + "/cancel", Json::object());
  worker.report(ending, {}, exited(0));
  worker.start_next();
  api().post("/v1/companies", {{"id", "later"}});

  for (int round = 0; round < 2; ++round) {
    restore({"--replace"});
    EXPECT_EQ(status_of(revoked), 401);
    EXPECT_EQ(status_of(kept), 200);
    for (const auto& [task, state] :
         {std::pair(goes_on, "running"), std::pair(ends, "lost"), std::pair(starts, "lost"),
          std::pair(cancelled, "cancelled"), std::pair(waits, "queued")}) {
      EXPECT_EQ(coordinator_.show(task)["state"], state);
    }
    EXPECT_EQ(coordinator_.show(ends)["failure"]["reason"], "restored");
    EXPECT_EQ(coordinator_.list("/v1/audit", {{"target", "later"}}).size(), 1U);
    EXPECT_EQ(coordinator_.list("/v1/companies").size(), 1U);
    worker.hello();
    EXPECT_FALSE(worker.claim());
  }
}

TEST_F(SqliteBackups, ARunThatMayHaveEndedCanFinishAndIsNotRetried) {
  TestWorker worker(coordinator_, "host");
  const std::string task = coordinator_.submit({{"max_attempts", 3}});
  const RunId run = worker.start_next();
  back_up();
  const auto state_after_a_failure = [&] {
    worker.hello();
    worker.report(run, {}, exited(1));
    return coordinator_.show(task)["state"];
  };
  EXPECT_EQ(restore({"--key-file", lose_the_host()})["held_back_tasks"], 1);
  EXPECT_EQ(restore({"--replace"})["held_back_tasks"], 1) << "the first restore knew no more";
  EXPECT_EQ(state_after_a_failure(), "failed");

  restore({"--key-file", lose_the_host(), "--resume-unfinished"});
  EXPECT_EQ(state_after_a_failure(), "queued");
}

TEST_F(SqliteBackups, AStoreThatIsOlderThanTheBackupDoesNotVouchForATask) {
  const std::string task = coordinator_.submit();
  coordinator_.stop();
  const std::string old_copy = read_file(coordinator_.file("trimus.db"));
  coordinator_.start();
  coordinator_.make_token("member");
  back_up();
  coordinator_.stop();
  replace_file(coordinator_.file("trimus.db"), old_copy);
  restore({"--replace"});
  EXPECT_EQ(coordinator_.show(task)["state"], "lost");
}

TEST_F(SqliteBackups, AWorkerThatEnrolledAgainKeepsItsNewKeyAndNotItsOldGrants) {
  TestWorker stolen(coordinator_, "host");
  api().post("/v1/workers/host/tags", {{"add", "trusted"}});
  back_up();
  api().post("/v1/workers/host/revoke", Json::object());
  // So the new certificate expires before the old one.
  coordinator_.settings.certificates.lifetime = std::chrono::hours(1);
  coordinator_.restart();
  TestWorker renewed = stolen;
  renewed.identity.key_pem = certs::generate_key();
  const protocol::Join join{api().post("/v1/invitations", Json::object())["secret"].get<std::string>(),
                            "host", certs::make_request(renewed.identity.key_pem)};
  renewed.identity.certificate_pem =
      protocol::JoinReply::read(Field(stolen.post(protocol::Join::kPath, join.to_json()))).certificate_pem;

  for (int round = 0; round < 2; ++round) {
    restore({"--replace"});
    EXPECT_EQ(verdict_of([&] { stolen.hello(); }).code, "worker_revoked");
    EXPECT_EQ(verdict_of([&] { renewed.hello(); }).code, "");
    EXPECT_EQ(api().get("/v1/workers/host")["granted_tags"], Json::array());
  }
}

TEST_F(SqliteBackups, ADamagedStoreDoesNotHideWhatAnEarlierOneKnows) {
  const Json token = coordinator_.make_token("admin");
  back_up();
  api().remove("/v1/tokens/" + id_of(token));
  restore({"--replace"});
  coordinator_.stop();
  replace_file(coordinator_.file("trimus.db"), std::string(8192, 'x'));
  const Json restored = restore({"--replace"});
  EXPECT_EQ(restored["stores_unreadable"], Json::array({coordinator_.file("trimus.db").string()}));
  EXPECT_THAT(advice_, AllOf(HasSubstr(id_of(token) + ": revoked"), HasSubstr("may be valid again")));
  EXPECT_EQ(status_of(token), 401);
}

TEST_F(SqliteBackups, ADamagedStoreOrAnotherInstanceIsSetAsideWithItsKey) {
  const std::string task = coordinator_.submit();
  back_up();
  const std::string key = lose_the_host();
  coordinator_.start();  // As a package's first start does.
  const std::string other_key = read_file(coordinator_.file("encryption.key"));
  Json restored = restore({"--replace", "--key-file", key});
  EXPECT_EQ(restored["carried_over"], nullptr);
  EXPECT_EQ(read_file(restored["set_aside"].get<std::string>() + "/encryption.key"), other_key);
  EXPECT_EQ(coordinator_.show(task)["state"], "lost");

  coordinator_.stop();
  replace_file(coordinator_.file("trimus.db"), std::string(8192, 'x'));
  restored = restore({"--replace"});
  EXPECT_THAT(advice_, AllOf(HasSubstr("cannot learn from"), HasSubstr("valid again")));
  EXPECT_EQ(read_file(restored["set_aside"].get<std::string>() + "/trimus.db"), std::string(8192, 'x'));
  EXPECT_EQ(coordinator_.show(task)["state"], "lost");
}

TEST_F(SqliteBackups, RootRestoresAndBacksUpAsTheOwnerOfTheDirectory) {
  SKIP_UNLESS_ROOT();
  constexpr uid_t kNobody = 65534;
  back_up();
  const std::string key = lose_the_host();
  fs::permissions(fs::path(state()).parent_path(), fs::perms::others_exec, fs::perm_options::add);
  make_private_directory(state());
  ASSERT_EQ(::chown(state().c_str(), kNobody, kNobody), 0);
  ASSERT_EQ(call("restore", {file_, "--key-file", key}).status, 0);
  back_up();
  EXPECT_THAT(names_in(state()), ElementsAre("coordinator.lock", "encryption.key", "trimus.db"));
  for (const auto& entry : fs::directory_iterator(state())) {
    struct stat status{};
    ASSERT_EQ(::stat(entry.path().c_str(), &status), 0);
    EXPECT_EQ(status.st_uid, kNobody) << entry.path();
    EXPECT_EQ(status.st_mode & 0777U, 0600U) << entry.path();
  }
}

}  // namespace
}  // namespace trimus::coordinator
