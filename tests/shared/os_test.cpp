#include <fcntl.h>

#include <csignal>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/program/service_manager.h"
#include "tests/support/expectations.h"
#include "tests/support/notify_socket.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

CommandResult run(Command command, std::string_view input = {}) {
  return run_command(std::move(command), Clock::now() + kPatience, input);
}

TEST(ChildProcess, GetsOnlyTheEnvironmentAndDescriptorsThatItIsGiven) {
  const UniqueFd inheritable(::open("/dev/null", O_RDONLY));
  ASSERT_TRUE(inheritable);
  EXPECT_EQ(run({.argv = {"env"}, .environment = {{"ONLY", "this"}}}).out, "ONLY=this\n");
  const UniqueFd given = memory_file("given", "content");
  EXPECT_EQ(
      run({.argv = {"sh", "-c", "ls /proc/$$/fd; cat /proc/$$/fd/7; :"}, .descriptors = {{7, given.get()}}})
          .out,
      "0\n1\n2\n7\ncontent");
}

TEST(ChildProcess, ReportsStatusAsAShellDoes) {
  EXPECT_EQ(run({.argv = {"sh", "-c", "exit 3"}}).status, 3);
  EXPECT_EQ(run({.argv = {"sh", "-c", "kill -9 $$"}}).status, 128 + SIGKILL);
  EXPECT_THAT([] { run({.argv = {"/nonexistent/program"}}); },
              testing::ThrowsMessage<std::system_error>(HasSubstr("/nonexistent/program")));
}

TEST(ChildProcess, PassesMoreThanAPipeHoldsBothWays) {
  const std::string input(1'000'000, 'x');
  EXPECT_TRUE(run({.argv = {"cat"}}, input).out == input);
}

TEST(ChildProcess, DoesNotOutliveItsOwnerOrItsDeadline) {
  pid_t pid = 0;
  {
    const ChildProcess child({.argv = {"sleep", "600"}});
    pid = child.pid();
    EXPECT_EQ(::kill(pid, 0), 0);
  }
  EXPECT_EQ(::kill(pid, 0), -1);
  EXPECT_THROW(run_command({.argv = {"sleep", "600"}}, Clock::now() + 10ms), std::runtime_error);
}

TEST(Files, AreReplacedWholeAndPrivateByDefault) {
  const TemporaryDirectory directory;
  const fs::path file = directory.path() / "file";
  replace_file(file, "old and longer", 0644);
  replace_file(file, "new");
  EXPECT_EQ(read_file(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.path()), fs::directory_iterator()), 1);
  EXPECT_NE(complaint_of([&] { read_file(file, 2); }), "(accepted)");
}

TEST(Files, ALockHasOneHolderAtATime) {
  const TemporaryDirectory directory;
  auto held = try_lock_file(directory.path() / "lock");
  EXPECT_TRUE(held);
  EXPECT_FALSE(try_lock_file(directory.path() / "lock"));
  held.reset();
  EXPECT_TRUE(try_lock_file(directory.path() / "lock"));
}

TEST(ServiceManager, SendsEachStateToAPathOrAnAbstractName) {
  const TemporaryDirectory directory;
  for (const std::string& name : {std::string(), (directory.path() / "notify").native()}) {
    const NotifySocket systemd(name);
    const ServiceManager manager(Environment{{"NOTIFY_SOCKET", systemd.name()}});
    manager.ready("up");
    EXPECT_EQ(systemd.await(""), "READY=1\nSTATUS=up\n");
    manager.set_status("one line\nMAINPID=1");
    EXPECT_EQ(systemd.await(""), "STATUS=one line\\x0aMAINPID=1\n");
    manager.stopping(std::string(10'000, '\n'));
    EXPECT_THAT(systemd.await(""), testing::AllOf(testing::StartsWith("STOPPING=1\nSTATUS="),
                                                  testing::SizeIs(testing::Lt(4096U))));
  }
}

TEST(ServiceManager, GoesOnWithoutAUsableSocket) {
  const TemporaryDirectory directory;
  for (const std::string& name : {std::string(), std::string("relative"), "@" + std::string(200, 'x'),
                                  (directory.path() / "absent").native()}) {
    EXPECT_NO_THROW(ServiceManager(Environment{{"NOTIFY_SOCKET", name}}).ready("up")) << name;
  }
}

TEST(EventFd, StaysSetUntilCleared) {
  const EventFd event;
  EXPECT_FALSE(event.is_set());
  event.set();
  EXPECT_TRUE(event.is_set());
  EXPECT_EQ(wait_readable({-1, event.fd()}), event.fd());
  event.clear();
  EXPECT_FALSE(event.is_set());
}

}  // namespace
}  // namespace trimus::test
