// Where the bytes of stored files are kept, and what becomes of them after a crash or an upgrade.
#include "coordinator/store/blobs.h"

#include "coordinator/store/accounts.h"
#include "coordinator/store/running_digests.h"
#include "coordinator/store/store_meters.h"
#include "coordinator/tasks/file_parts.h"
#include "coordinator/tasks/retention.h"
#include "tests/coordinator/stored_files.h"
#include "tests/support/machine.h"
#include "tests/support/small_disk.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class StoredBytes : public testing::Test {
 protected:
  StoredBytes() {
    reopen();
    store().write([&](Transaction& db) { insert_company(db, company_, wall_now()); });
  }

  Store& store() { return *store_; }
  void reopen() {
    store_.reset();
    store_ = std::make_unique<Store>(place_.connect());
  }

  Part part_of(const std::string& whole, std::size_t offset, std::size_t length) const {
    return {company_, sender_, {sha256_hex(whole), whole.size()}, offset, whole.substr(offset, length)};
  }
  protocol::PartReply send(const std::string& whole, std::size_t offset = 0,
                           std::size_t length = std::string::npos) {
    return receive_part(store(), part_of(whole, offset, length));
  }
  StoredFile record_of(const std::string& whole) {
    return store()
        .read([&](Snapshot& db) { return find_upload(db, company_, sender_, sha256_hex(whole)); })
        .value();
  }
  std::string rest_of(const StoredFile& file, std::uint64_t offset = 0) {
    std::string bytes;
    for (std::string piece; !(piece = next_piece(store(), file, offset)).empty();) bytes += piece;
    return bytes;
  }
  std::int64_t count(const std::string& table) {
    return store().read([&](Snapshot& db) { return db.number("SELECT COUNT(*) FROM " + table); });
  }
  void keep_house(std::chrono::hours later = {}) {
    const Deadline now = Clock::now();
    Retention retention(store(), {}, now);
    for (int i = 0; i < 10; ++i) retention.tick(now, wall_now() + later);
  }

  // As release 0.1.0 stored the first `received` bytes.
  void store_in_rows(const std::string& whole, std::size_t received) {
    store().write([&](Transaction& db) {
      StoredFile file = insert_file(db, company_, sender_, {sha256_hex(whole), whole.size()}, wall_now());
      while (file.received < received) {
        const std::string chunk = whole.substr(file.received, std::min(256 * kKiB, received - file.received));
        file.received += chunk.size();
        db.execute("INSERT INTO file_chunks VALUES ($1, $2, $3, $4)", file.id, file.received, company_,
                   Bytes{chunk});
      }
      file.complete = received == whole.size();
      update_file(db, file, wall_now());
    });
  }

  const CompanyId company_ = CompanyId::initial();
  const TokenId sender_ = TokenId::generate();
  const std::string large_ = random_bytes(3 * kMiB + 7);
  TemporaryDirectory directory_;
  TestStore place_{directory_.path() / kStoreFile};
  const fs::path blob_directory_ = blob_directory_of(directory_.path() / kStoreFile);
  std::unique_ptr<Store> store_;
};

TEST_F(StoredBytes, ASmallFileIsOneCommitAndALargeOneIsNoRowOfTheWriter) {
  const std::string small = random_bytes(kSmallFileBytes);
  const std::uint64_t commits = store().meters().commits.read().count;
  EXPECT_TRUE(send(small).complete);
  EXPECT_EQ(store().meters().commits.read().count, commits + 1);
  EXPECT_THAT(store().blobs().list(), IsEmpty());

  const std::string larger = small + "x";
  EXPECT_TRUE(send(larger).complete);
  EXPECT_EQ(count("file_chunks"), 1);
  EXPECT_THAT(store().blobs().list(), ElementsAre(record_of(larger).id));
  reopen();
  EXPECT_TRUE(rest_of(record_of(small)) == small);
  EXPECT_TRUE(rest_of(record_of(larger), 5) == larger.substr(5));
}

TEST_F(StoredBytes, ABlobIsWrittenAndReadWhileTheWriterIsBusy) {
  store().write([&](Transaction& /*db*/) {
    store().blobs().append("ab", 0, "one ");
    store().blobs().append("ab", 4, "two");
    store().blobs().sync("ab");
    EXPECT_EQ(store().blobs().read("ab", 5, 100), "wo");
    EXPECT_EQ(store().blobs().read("ab", 7, 100), "");
    EXPECT_EQ(store().blobs().read("ab", 70, 100), "");
  });
}

TEST_F(StoredBytes, APartThatWasWrittenAndNotCountedDoesNoHarm) {
  send(large_, 0, kMiB);
  store().blobs().append(record_of(large_).id, kMiB, large_.substr(kMiB, 1000));
  reopen();
  EXPECT_EQ(send(large_, 0, 0).received, kMiB);
  EXPECT_TRUE(send(large_, kMiB).complete);
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);
}

TEST_F(StoredBytes, NoFileIsCompleteWithOtherBytesThanItsHashSays) {
  // They lie where the next part belongs, and PostgreSQL keeps them in its place.
  send(large_, 0, kMiB);
  store().blobs().append(record_of(large_).id, kMiB, std::string(1000, 'x'));
  try {
    send(large_, kMiB);
  } catch (const InvalidInput&) {
    send(large_);
  }
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);

  const std::string other = large_ + "y";
  Part wrong = part_of(other, 0, kMiB);
  wrong.bytes[9] ^= 1;
  receive_part(store(), wrong);
  EXPECT_THAT([&] { send(other, kMiB); }, testing::ThrowsMessage<InvalidInput>(HasSubstr("SHA-256")));
  EXPECT_EQ(send(other, 0, 0).received, 0U);
}

TEST_F(StoredBytes, AnUploadWhoseStartIsGoneBeginsAgain) {
  send(large_, 0, kMiB);
  store().blobs().remove(record_of(large_).id);
  reopen();
  EXPECT_EQ(send(large_, kMiB).received, 0U);
  EXPECT_TRUE(send(large_).complete);
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);
}

TEST_F(StoredBytes, ABlobGoesWithItsRecordOrForLackOfOne) {
  for (std::size_t offset = 0; offset < large_.size(); offset += 300 * kKiB) send(large_, offset, 300 * kKiB);
  store().blobs().append("dead", 0, "stray");
  keep_house();
  EXPECT_THAT(store().blobs().list(), ElementsAre(record_of(large_).id));
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);
  keep_house(25h);
  EXPECT_THAT(store().blobs().list(), IsEmpty());
  EXPECT_EQ(count("files"), 0);
}

TEST_F(StoredBytes, SqliteBlobsStayWhileABackupHoldsThem) {
  send(large_);
  const StoredFile file = record_of(large_);
  {
    const BlobHold hold(blob_directory_);
    keep_house(25h);
    EXPECT_TRUE(rest_of(file) == large_);
  }
  keep_house(25h);
  EXPECT_THAT(store().blobs().list(), IsEmpty());
}

TEST_F(StoredBytes, LargeFilesOfAnEarlierReleaseMoveOutOfRowsUnderTheirReaders) {
  const std::string first = random_bytes(9 * kMiB + 1);
  const std::string unfinished = large_ + "z";
  store_in_rows(first, first.size());
  store_in_rows(large_, large_.size());
  store_in_rows("small", 5);
  const StoredFile before = record_of(first);
  // A restart may come at any step.
  for (int steps = 1; steps <= 4; ++steps) {
    LargeFileMover mover(store());
    for (int i = 0; i < steps; ++i) mover.move_some();
    EXPECT_TRUE(rest_of(before) == first);
    EXPECT_TRUE(rest_of(record_of(large_)) == large_);
  }
  keep_house();
  EXPECT_EQ(count("file_chunks"), 1);
  EXPECT_TRUE(rest_of(before, kMiB + 1) == first.substr(kMiB + 1));
  EXPECT_TRUE(rest_of(record_of(first)) == first);
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);

  store_in_rows(unfinished, kMiB);
  EXPECT_EQ(send(unfinished, kMiB).received, 0U);
  EXPECT_TRUE(send(unfinished).complete);
  EXPECT_TRUE(rest_of(record_of(unfinished)) == unfinished);
}

TEST_F(StoredBytes, OnAFullSqliteDiskAPartIsRefusedAndAFileStaysInRows) {
  SKIP_UNLESS_ROOT();
  store_.reset();
  const test::SmallDisk disk(directory_.path(), 100 * kMiB);
  reopen();
  const std::string old = random_bytes(kMiB);
  store_in_rows(old, old.size());
  send(large_, 0, kMiB);

  disk.leave_bytes(kMiB);
  EXPECT_THROW(send(large_, kMiB), http::Error) << "the last of the disk is kept";
  // As when another program takes the room just after that check.
  EXPECT_THROW(store().blobs().append(record_of(large_).id, kMiB, random_bytes(2 * kMiB)), StoreFull);
  EXPECT_GT(store().blobs().available_bytes().value(), kMiB / 2) << "what was written is given back";
  EXPECT_FALSE(LargeFileMover(store()).move_some());
  disk.empty();
  EXPECT_TRUE(send(large_, kMiB).complete);
  keep_house();
  EXPECT_TRUE(rest_of(record_of(large_)) == large_);
  EXPECT_TRUE(record_of(old).in_blob);
  store_.reset();
}

TEST(SqliteBlobs, NoNewInstanceStartsOverThoseOfAnother) {
  TestCoordinator coordinator;
  const std::string large = random_bytes(kMiB);
  send_upload(coordinator.as_operator(), large);
  coordinator.stop();
  fs::rename(coordinator.file(kStoreFile), coordinator.file("elsewhere"));
  EXPECT_THAT([&] { coordinator.start(); },
              testing::ThrowsMessage<InvalidInput>(HasSubstr("put trimus.db back")));
  fs::rename(coordinator.file("elsewhere"), coordinator.file(kStoreFile));
  coordinator.start();
  EXPECT_TRUE(upload_reaches_a_worker(coordinator, large));
}

TEST(FileDigests, CountAPatchsFilesWhereverItIsCut) {
  const std::string patch = "diff --git a/a b/a\n+diff --git no\ndiff --git a/b b/b\ndiff --git a/c b/c\n";
  for (std::size_t length = 1; length <= patch.size(); ++length) {
    FileDigest digest(true);
    for (std::size_t at = 0; at < patch.size(); at += length) digest.add(patch.substr(at, length));
    EXPECT_EQ(digest.files_changed(), 3U) << length;
    EXPECT_EQ(digest.finish_sha256(), sha256_hex(patch));
  }
}

}  // namespace
}  // namespace trimus::coordinator
