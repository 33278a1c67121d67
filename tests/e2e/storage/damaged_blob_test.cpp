#include "shared/text/strings.h"
#include "tests/e2e/storage/storage_fixture.h"

namespace trimus::test {
namespace {

class DamagedSqliteBlob : public StorageFixture {
 protected:
  CommandResult back_up() const {
    return run_command(
        {.argv = {product_program("trimus-coordinator"), "backup", shelf_.path(), "--dir", instance_.state()},
         .environment = bare_environment()},
        Clock::now() + kPatience);
  }

  void expect_remedy(const Arguments& words) const {
    for (const auto& entry : fs::recursive_directory_iterator(instance_.state())) {
      if (entry.is_regular_file() && entry.path().filename().native().size() == 32)
        replace_file(entry.path(), "damage");
    }
    const Arguments command = words + Arguments{"--company", "default"};
    EXPECT_THAT(back_up().err, HasSubstr("`trimus " + join(command, " ") + "` removes it"));
    instance_.must(command);
    const CommandResult mended = back_up();
    EXPECT_EQ(mended.status, 0) << mended.err;
  }

  const TemporaryDirectory shelf_;
};

TEST_F(DamagedSqliteBlob, ABackupNamesTheCommandThatRemovesIt) {
  instance_.add_worker(local_worker());
  ASSERT_EQ(upload(member_, kMiB), kAccepted);
  expect_remedy({"upload", "remove", instance_.json({"upload", "list"}).at(0).at("sha256")});
  expect_remedy(
      {"delete", run_as(member_, "true", {"--workspace", directory_with("a", random_bytes(kMiB))}).at("id")});
  expect_remedy({"delete", run_as(member_, "head -c 1M /dev/urandom >out", {"--artifact", "out"}).at("id")});
}

}  // namespace
}  // namespace trimus::test
