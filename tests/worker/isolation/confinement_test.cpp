// What every confining isolation promises, and what is particular to the native sandbox.

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <mutex>

#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"
#include "tests/support/loopback.h"
#include "tests/worker/isolation/test_worker.h"
#include "worker/isolation/sandbox_account.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

class ConfinedContract : public IsolationTest {};
INSTANTIATE_TEST_SUITE_P(, ConfinedContract,
                         testing::ValuesIn(subjects({Kind::sandbox, Kind::docker_sandbox, Kind::docker,
                                                     Kind::image_sandbox})),
                         testing::PrintToStringParamName());

class NativeSandbox : public IsolationTest {
 protected:
  std::string python(const std::string& program) {
    const Ended ended = run(command({"python3", "-c", program}));
    EXPECT_EQ(ended.exit.code, 0) << ended.err << ended.message();
    return ended.out;
  }

  // Why the sandbox is unavailable under the present settings. Such a sandbox must refuse runs too.
  std::string unavailability() {
    restart();
    std::string why = isolation().support().unavailable.value_or("");
    EXPECT_EQ(refusal_of(command({"true"})).message, why);
    return why;
  }

  // An installation that anyone may read, beneath a 0700 directory.
  fs::path install(const char* program, std::string_view content) {
    const fs::path directory = scratch() / "tools";
    fs::create_directory(directory);
    replace_file(directory / program, content);
    for (const fs::path& path : {directory, directory / program}) fs::permissions(path, fs::perms{0755});
    return directory;
  }
};
INSTANTIATE_TEST_SUITE_P(, NativeSandbox, testing::ValuesIn(subjects({Kind::sandbox})),
                         testing::PrintToStringParamName());

TEST_P(ConfinedContract, HasOnlyTheTasksVariablesAndTheDocumentedOnes) {
  context_.environment["HOST_SECRET"] = "x";
  Launch launch = command({"env"});
  launch.environment = {{"OWN", "1"}};
  if (GetParam().kind == Kind::docker) {
    EXPECT_THAT(
        run(std::move(launch)).out,
        testing::MatchesRegex(
            "HOME=/home/app\nHOSTNAME=[0-9a-f]+\nNVIDIA_VISIBLE_DEVICES=void\nOWN=1\nPATH=[a-z/:]+\n"));
    return;
  }
  EXPECT_EQ(run(std::move(launch)).out,
            std::string("HOME=/tmp\nLANG=C.UTF-8\n") +
                (is_container(GetParam().kind) ? "NVIDIA_VISIBLE_DEVICES=void\n" : "") +
                "OWN=1\n"
                "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\nSHELL=" +
                (GetParam().kind == Kind::sandbox ? "/bin/bash" : "/bin/sh") + "\nUSER=sandbox\n");
}

TEST_P(ConfinedContract, StartsInAnEmptyTmpOfItsOwn) {
  replace_file(context_.home / "worker.key", "key");
  EXPECT_EQ(output_of("pwd; echo kept > file; cat /tmp/file; touch /dev/shm/file"), "/tmp\nkept\n");
  EXPECT_EQ(output_of("find /tmp /dev/shm -mindepth 1"), "");
  EXPECT_NE(run(command({"cat", context_.home / "worker.key"})).exit.code, 0);
}

TEST_P(ConfinedContract, CanWriteOnlyToTmpAndShm) {
  EXPECT_EQ(output_of(R"(
    for place in / /tmp /usr /usr/bin /etc /etc/alternatives /dev /dev/shm /dev/pts /proc; do
      if touch $place/trimus-probe; then echo $place; rm $place/trimus-probe; fi
    done
    for file in /etc/passwd /etc/hosts /etc/resolv.conf; do if test -w $file; then echo $file; fi; done)"),
            "/tmp\n/dev/shm\n");
}

TEST_P(ConfinedContract, HasNoPrivileges) {
  EXPECT_EQ(
      output_of("grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs"),
      "0000000000000000 0000000000000000 0000000000000000 0000000000000000 1 2\n");
}

TEST_P(ConfinedContract, HasNamespacesOfItsOwn) {
  for (const std::string kind : {"pid", "mnt", "ipc", "uts", "net"}) {
    const std::string inside = output_of("readlink /proc/self/ns/" + kind);
    EXPECT_TRUE(inside.starts_with(kind)) << inside;
    EXPECT_NE(inside, fs::read_symlink("/proc/self/ns/" + kind).native() + "\n");
  }
}

TEST_P(ConfinedContract, TmpAndShmAreSizedApart) {
  const auto writing = [&](const char* place, std::uint64_t bytes) {
    Launch launch = shell(fmt::format("head -c {} /dev/zero > {}/file", bytes, place));
    launch.limits.tmp_size = 2 * kMiB;
    launch.limits.shm_size = 4 * kMiB;
    return run(std::move(launch));
  };
  EXPECT_EQ(writing("/tmp", kMiB).exit.code, 0);
  EXPECT_EQ(writing("/dev/shm", 3 * kMiB).exit.code, 0);
  const Ended tmp = writing("/tmp", 3 * kMiB);
  EXPECT_EQ(tmp.reason(), "tmp_size");
  EXPECT_THAT(tmp.message(), HasSubstr("tmp_size = 2"));
  const Ended shm = writing("/dev/shm", 5 * kMiB);
  EXPECT_EQ(shm.reason(), "shm_size");
  EXPECT_THAT(shm.message(), HasSubstr("shm_size = 4"));
}

TEST_P(ConfinedContract, ALimitIsNamedWhileTheRunGoesOnAndAfterItHasCleanedUp) {
  Launch launch = shell(R"(head -c 3000000 /dev/zero >/tmp/file; echo up
    until test -e /signs/seen; do sleep 0.05; done; rm /tmp/file; exit 1)");
  fs::create_directory(scratch() / "signs");
  fs::permissions(scratch() / "signs", fs::perms::all);
  launch.mounts = {{scratch() / "signs", "/signs"}};
  launch.limits.tmp_size = 2 * kMiB;
  TestRun started(isolation(), std::move(launch));
  ASSERT_EQ(started.line(), "up");
  ASSERT_TRUE(test::eventually([&] { return !started.execution().limits_met().empty(); }));
  EXPECT_THAT(started.execution().limits_met(),
              testing::ElementsAre(testing::Field(&Failure::reason, "tmp_size")));
  replace_file(scratch() / "signs/seen", "");
  EXPECT_EQ(started.finish().reason(), "tmp_size");
}

TEST_P(ConfinedContract, TheLimitOnProcessesIsNamedThoughTheRunHangsAndIsKilled) {
  TestRun roomy(isolation(), shell("echo up; sleep 300"));
  ASSERT_EQ(roomy.line(), "up");
  // Without a cgroup, only a run that stays at its limit can be seen to have met it.
  Launch launch = shell(
      "i=0; while [ $i -lt 6 ]; do sleep 300 & i=$((i+1)); done; (sleep 300 & wait); sleep 300 & echo up; "
      "wait");
  launch.limits.pids_limit = 8;
  TestRun crowded(isolation(), std::move(launch));
  ASSERT_EQ(crowded.line(), "up");
  ASSERT_TRUE(test::eventually([&] { return !crowded.execution().limits_met().empty(); }));
  crowded.execution().kill();
  EXPECT_THAT(crowded.finish().exit.limits_met,
              testing::ElementsAre(testing::Field(&Failure::reason, "pids_limit")));
  EXPECT_TRUE(roomy.execution().limits_met().empty());
}

TEST_P(ConfinedContract, CanRunWhatItBuildsInTmp) {
  EXPECT_EQ(output_of("printf '#!/bin/sh\\necho ran' >/tmp/built; chmod +x /tmp/built; /tmp/built"), "ran\n");
}

TEST_P(ConfinedContract, TmpCountsAsMemory) {
  // The host's copy, already in its page cache. The pages of an image's program count against the run, and
  // the kernel may drop and reread those without end before it kills anything.
  read_file("/bin/busybox");
  Launch launch = command({"/busybox", "dd", "if=/dev/zero", "of=/tmp/file", "bs=1M", "count=60"});
  launch.mounts = {{"/bin/busybox", "/busybox"}};
  launch.limits.memory = 16 * kMiB;
  if (isolation().support().limits_memory) {
    EXPECT_EQ(run(std::move(launch)).reason(), "out_of_memory");
  } else {
    EXPECT_EQ(refusal_of(std::move(launch)).reason, "refused_by_host");
  }
}

TEST_P(ConfinedContract, PidsLimitCountsExactlyTheRunsOwnProcesses) {
  const auto with_children = [&](int count) {
    Launch launch =
        shell(fmt::format("i=0; while [ $i -lt {} ]; do sleep 300 & i=$((i+1)); done; echo up; wait", count));
    launch.limits.pids_limit = 5;
    return launch;
  };
  TestRun neighbour(isolation(), with_children(4));
  ASSERT_EQ(neighbour.line(), "up");
  EXPECT_EQ(TestRun(isolation(), with_children(4)).line(), "up");
  const Ended ended = run(with_children(5));
  EXPECT_EQ(ended.reason(), "pids_limit");
  EXPECT_THAT(ended.message(), HasSubstr("pids_limit = 5"));
}

TEST_P(ConfinedContract, RefusesToRunWithoutItsLimits) {
  for (const auto limit :
       {&ResourceLimits::pids_limit, &ResourceLimits::tmp_size, &ResourceLimits::shm_size}) {
    Launch launch = command({"true"});
    (launch.limits.*limit).reset();
    EXPECT_EQ(refusal_of(std::move(launch)).reason, "refused_by_host");
  }
}

TEST_P(ConfinedContract, HasTheMountsThatItIsGiven) {
  Launch launch = shell("cat /in/file > /out/copy; touch /in/new || echo refused");
  for (const char* name : {"in", "out"}) {
    fs::create_directory(scratch() / name);
    fs::permissions(scratch() / name, fs::perms::all);
  }
  replace_file(scratch() / "in/file", "text", 0644);
  launch.mounts = {{scratch() / "in", "/in"}, {scratch() / "out", "/out", true}};
  EXPECT_EQ(run(std::move(launch)).out, "refused\n");
  EXPECT_EQ(read_file(scratch() / "out/copy"), "text");
  struct stat copy{};
  ASSERT_EQ(::stat((scratch() / "out/copy").c_str(), &copy), 0);
  EXPECT_EQ(copy.st_uid, GetParam().as_root ? unassigned_account().user : ::geteuid());
}

TEST_P(NativeSandbox, SeesOnlyTheAllowedPartsOfTheHost) {
  EXPECT_EQ(output_of(R"(
    for path in /root /home /var/log /var/lib/docker /opt /run /sys/class /sys/firmware /mnt /etc/shadow /etc/ssh /etc/ssl/private /etc/machine-id \
        /usr/bin/env /bin/sh /etc/ssl/certs /dev/urandom; do
      if test -e $path; then echo $path; fi
    done; echo /proc/[0-9]*; id -un; uname -n)"),
            "/usr/bin/env\n/bin/sh\n/etc/ssl/certs\n/dev/urandom\n/proc/1 /proc/2\nsandbox\nsandbox\n");
}

TEST_P(NativeSandbox, IsEndedWhenItIsSeenToHoldTooMuchMemory) {
  const auto holding = [&](const std::string& program) {
    Launch launch = command({"python3", "-c", "import os, time\n" + program});
    launch.watched_memory = 150 * kMiB;
    return run(std::move(launch));
  };
  // Pages that several processes share count once.
  const Ended shared = holding("kept = b'x' * (70 << 20); os.fork(); os.fork(); time.sleep(0.5)");
  EXPECT_EQ(shared.exit.code, 0) << shared.message();
  // So do those of a child that has not executed its program yet, which here waits for a pipe.
  const Ended spawning = holding(
      "kept = b'x' * (100 << 20); os.mkfifo('pipe'); os.system('(sleep 0.5; : >pipe) &')\n"
      "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'pipe', 0, 0)])");
  EXPECT_EQ(spawning.exit.code, 0) << spawning.message();
  const Ended together = holding("os.fork(); os.fork(); kept = b'x' * (70 << 20); time.sleep(300)");
  EXPECT_EQ(together.reason(), "out_of_memory");
  EXPECT_THAT(together.message(), HasSubstr("memory = 150"));
  for (const char* program :
       {"open('/tmp/a', 'wb').write(bytes(60 << 20)); kept = b'x' * (110 << 20); time.sleep(300)",
        "file = os.memfd_create('a'); [os.write(file, bytes(1 << 20)) for _ in range(200)]; time.sleep(300)",
        "import ctypes, threading\n"
        "def hold(): time.sleep(0.2); kept = b'x' * (200 << 20); time.sleep(300)\n"
        "threading.Thread(target=hold).start(); ctypes.CDLL(None).pthread_exit(0)"})
    EXPECT_EQ(holding(program).reason(), "out_of_memory") << program;
}

TEST_P(NativeSandbox, IsNeverTheHostsRoot) {
  const std::string word = RunId::generate().str();
  TestRun started(isolation(), command({"sh", "-c", "id -u; while :; do :; done", word}));
  ASSERT_EQ(started.line(), "1000");
  struct stat process{};
  ASSERT_EQ(::stat(fmt::format("/proc/{}", processes_showing(word).at(0)).c_str(), &process), 0);
  EXPECT_EQ(process.st_uid, GetParam().as_root ? unassigned_account().user : ::geteuid());
  EXPECT_NE(process.st_gid, 0U);

  if (!GetParam().as_root) return;
  started.execution().kill();
  started.finish();
  for (const char* user : {"root", "no-such-user"}) {
    config_.user = user;
    EXPECT_THAT(unavailability(), HasSubstr("sandbox.user"));
  }
}

TEST_P(NativeSandbox, FiltersSystemCalls) {
  const struct {
    const char* why;
    long call;
    std::string arguments;
    const char* result;
  } cases[] = {
      {"an ordinary call", SYS_getpid, "0", "ok"},
      {"a nested user namespace", SYS_unshare, std::to_string(CLONE_NEWUSER), "EPERM"},
      {"the same by clone", SYS_clone, fmt::format("{}, 0", CLONE_NEWUSER | SIGCHLD), "ENOSYS"},
      {"flags that a filter cannot see", SYS_clone3, "0, 0", "ENOSYS"},
      {"the kernel's keyrings", SYS_keyctl, "-1", "EPERM"},
      {"io_uring", SYS_io_uring_setup, "0, 0", "EPERM"},
      {"an internet socket", SYS_socket, fmt::format("{}, 1, 0", AF_INET), "ok"},
      {"a family that no namespace confines", SYS_socket, fmt::format("{}, 1, 0", AF_VSOCK), "ENOSYS"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(
        python(fmt::format("import ctypes, errno\n"
                           "result = ctypes.CDLL(None, use_errno=True).syscall({}, {})\n"
                           "print('ok' if result >= 0 else errno.errorcode[ctypes.get_errno()], end='')",
                           c.call, c.arguments)),
        c.result)
        << c.why;
  }
}

TEST_P(NativeSandbox, RunsThreadsProcessPoolsTerminalsAndItsOwnPrograms) {
  EXPECT_EQ(
      python("import multiprocessing, os; os.openpty(); print(multiprocessing.Pool(2).map(abs, [-1, -2]))"),
      "[1, 2]\n");
  EXPECT_EQ(output_of("cp /bin/echo . && ./echo built; git init -q repo && echo cloned"), "built\ncloned\n");
}

TEST_P(ConfinedContract, TheTaskCannotReachItsInit) {
  EXPECT_EQ(
      output_of("kill -TERM 1; kill -KILL 1; readlink /proc/1/fd/4; cat /proc/1/environ; echo still here"),
      "still here\n");
}

TEST_P(NativeSandbox, HasAPrivateLoopbackNamedLocalhost) {
  const auto on_host = test::LoopbackPort::listening();
  EXPECT_EQ(python(fmt::format(R"(
import socket
print(socket.socket().connect_ex(('127.0.0.1', {0})) == 0)
server = socket.create_server(('127.0.0.1', {0}))
print(socket.create_connection(('localhost', {0})).getpeername()[0], socket.if_nameindex()[0][1]))",
                               on_host.port)),
            "False\n127.0.0.1 lo\n");
  EXPECT_FALSE(wait_readable({on_host.socket.get()}, Deadline::min()));
}

TEST_P(NativeSandbox, ReachesAllowedNamesAndNoOthers) {
  const auto server = test::LoopbackPort::listening();
  egress_config_.resolvers = {SocketAddress::parse(fmt::format("127.0.0.1:{}", server.port))};
  egress_config_.hosts[{Hostname::parse("allowed.test"), 80}] = egress_config_.resolvers[0];
  isolation();
  egress_->set_rules(CompanyId::initial(), RuleSet({EgressRule::parse("allowed.test")}));

  std::mutex mutex;
  std::set<std::string> denied;
  Launch launch = shell("curl -s http://denied.test/; echo $?; curl -s http://allowed.test/");
  launch.on_denial = [&](const Denial& denial) {
    const std::lock_guard lock(mutex);
    denied.insert(denial.name);
  };
  TestRun started(isolation(), std::move(launch));
  EXPECT_EQ(started.line(), "6");
  ASSERT_TRUE(wait_readable({server.socket.get()}, Clock::now() + test::kPatience));
  const UniqueFd connection(::accept4(server.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  write_all(connection.get(), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello");
  EXPECT_EQ(started.finish().out, "hello");
  EXPECT_EQ(denied, std::set<std::string>{"denied.test"});
}

TEST_P(NativeSandbox, RecordsADialToAClosedPort) {
  egress_config_.hosts[{Hostname::parse("allowed.test"), 80}] = SocketAddress::parse("127.0.0.1:1");
  isolation();
  egress_->set_rules(CompanyId::initial(), RuleSet({EgressRule::parse("allowed.test")}));
  const EventFd recorded;
  Launch launch = shell("curl -s http://allowed.test:8080/; echo $?; sleep 300");
  launch.on_denial = [&](const Denial& denial) {
    if (denial == Denial{"allowed.test", 8080, denial_reason::kPortNotAllowed}) recorded.set();
  };
  TestRun started(isolation(), std::move(launch));
  EXPECT_EQ(started.line(), "7");
  EXPECT_TRUE(recorded.wait_until(Clock::now() + test::kPatience));
}

TEST_P(NativeSandbox, OffersToolsFromBeneathAPrivateDirectoryReadOnly) {
  const fs::path tools = install("tool", "#!/bin/sh\necho tool\n");
  EXPECT_THAT(run(command({tools / "tool"})).message(), HasSubstr("sandbox.read_only_paths"));

  fs::permissions(tools, fs::perms::all);
  config_ = {.read_only_paths = {tools}, .path = {tools}};
  restart();
  EXPECT_EQ(run(command({"tool"})).out, "tool\n");
  EXPECT_THAT(run(command({"touch", tools / "new"})).err, HasSubstr("Read-only"));
  EXPECT_EQ(output_of("ls " + scratch().native()), "tools\n");
}

TEST_P(NativeSandbox, UsesABubblewrapFromBeneathAPrivateDirectory) {
  context_.environment["PATH"] =
      install("bwrap", read_file(find_program("bwrap", context_.environment).value()));
  EXPECT_EQ(unavailability(), "");
}

TEST_P(NativeSandbox, RefusesPathsThatWouldUndoIt) {
  fs::create_directory(context_.home / "journal");
  fs::create_directory_symlink(context_.home, scratch() / "link");
  const fs::path tools = install("tool", "");
  ASSERT_EQ(::mkfifo((tools / "control").c_str(), 0600), 0);
  const std::pair<fs::path, const char*> cases[] = {
      {context_.home, "TRIMUS_HOME"},      {scratch(), "TRIMUS_HOME"},
      {scratch() / "link", "TRIMUS_HOME"}, {context_.home / "journal", "TRIMUS_HOME"},
      {tools, "socket or pipe"},           {scratch() / "absent", "cannot be opened"},
  };
  for (const auto& [path, why] : cases) {
    config_.read_only_paths = {path};
    EXPECT_THAT(unavailability(), HasSubstr(why)) << path;
  }
  config_.read_only_paths = {tools / "tool"};
  EXPECT_EQ(unavailability(), "");
  context_.home = "/usr/local/trimus";
  EXPECT_THAT(unavailability(), HasSubstr("TRIMUS_HOME"));
}

TEST_P(NativeSandbox, SaysWhyBubblewrapCannotBeUsed) {
  context_.environment["PATH"] = scratch();
  EXPECT_THAT(unavailability(), HasSubstr("apt-get install bubblewrap"));

  // A script is read by path, so sandbox.user must be able to reach it.
  fs::permissions(scratch(), fs::perms{0755});
  context_.environment["PATH"] =
      install("bwrap", "#!/bin/sh\necho 'bwrap: Unknown option --size' >&2; exit 1\n");
  EXPECT_THAT(unavailability(), HasSubstr("Unknown option --size; install bubblewrap 0.8 or newer"));
}

}  // namespace
}  // namespace trimus::worker
