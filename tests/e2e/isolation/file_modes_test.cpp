// No confined run leaves a setuid file or changes who may enter a volume, and ordinary tools do not notice.

#include <fmt/core.h>
#include <sys/stat.h>

#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"
#include "worker/isolation/sandbox_account.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

constexpr gid_t kTeam = 65'102;

struct stat status_at(const fs::path& path) {
  struct stat file{};
  checked(::lstat(path.c_str(), &file), "examine", path.native());
  return file;
}

void build_set_modes(const fs::path& directory) {
  must_run(
      {"cc", "-static", "-w", "-o", directory / "set_modes", source_file("tests/e2e/isolation/set_modes.c")});
  fs::permissions(directory / "set_modes", fs::perms{0755});
}

std::string set_id_files_in(const fs::path& directory) {
  return must_run({"find", directory, "!", "-type", "d", "-perm", "/6000"});
}

TEST(SetModes, WorksWhereNothingStopsIt) {
  SKIP_UNLESS_ROOT();
  const TemporaryDirectory directory("/var/tmp");
  build_set_modes(directory.path());
  checked(::chown(directory.path().c_str(), 0, kTeam), "change a group");
  const auto ways = [&](const char* what) {
    return split(must_run({"env", "-C", directory.path(), "./set_modes", what}), '\n');
  };
  EXPECT_THAT(ways("files"),
              IsSupersetOf({"chmod", "setgid", "fchmod", "fchmodat", "through_proc", "through_link", "openat",
                            "openat2", "mknodat", "tmpfile", "capability"}));
  EXPECT_THAT(ways("directory"),
              IsSupersetOf({"chmod", "closing", "absolute", "from_below", "fchmod", "through_proc",
                            "through_cwd", "through_link", "chown", "lchown", "fchown", "fchownat",
                            "setxattr", "lsetxattr", "fsetxattr", "default_acl"}));
}

// The volume belongs to the runs' account, and is shared with a team by its group.
class FileModes : public testing::TestWithParam<AdapterSetting> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    fs::permissions(root_.path(), fs::perms{0755});
    fs::create_directory(volume());
    rig_.worker.config.insert(
        0, fmt::format("volumes.v = {{ path = '{}', writable = true }}\n", volume().native()));
    host_ = &instance_.enrol_worker(rig_.worker);
    const uid_t workers = status_at(host_->home()).st_uid;
    checked(::chown(volume().c_str(), workers == 0 ? worker::unassigned_account().user : workers, kTeam),
            "hand the volume over");
    fs::permissions(volume(), fs::perms{02770});
    host_->start();
  }

  fs::path volume() const { return root_.path() / "volume"; }
  Arguments with_volume() const { return rig_.flags + Arguments{"--volume", "v"}; }
  CommandResult in_volume(const std::string& script) const {
    return instance_.run_script("set -e; cd /volumes/v; " + script, with_volume());
  }
  void expect_volume_as_it_was() const {
    EXPECT_EQ(status_at(volume()).st_mode & ALLPERMS, 02770U);
    EXPECT_EQ(status_at(volume()).st_gid, kTeam);
    EXPECT_EQ(set_id_files_in(volume()), "");
  }

  TemporaryDirectory root_{"/var/tmp"};
  AdapterRig rig_;
  Instance instance_;
  WorkerHost* host_ = nullptr;
};

TEST_P(FileModes, AVolumeIsSafeWhileItsRunGoesOnAndOnceTheWorkerIsKilled) {
  build_set_modes(volume());
  const std::string task = instance_.submit_script(
      "cd /volumes/v; ./set_modes files && ./set_modes directory && echo tried; "
      "while :; do chmod 6755 chmod; chmod 777 .; done",
      with_volume());
  ASSERT_TRUE(instance_.await_output(task, "tried"));
  EXPECT_EQ(instance_.must({"logs", task}), "tried\n");
  expect_volume_as_it_was();
  host_->process().kill_and_wait();
  host_->start();  // It returns once nothing of the run is left.
  expect_volume_as_it_was();
}

TEST_P(FileModes, AWorkspaceGetsNoSetuidFileFromItsSetupOrItsCommand) {
  const TemporaryDirectory project;
  build_set_modes(project.path());
  const CommandResult result = instance_.run_script(
      "cat by-setup; mkdir again; cd again; ../set_modes files; chmod 2775 .; stat -c %a . chmod",
      rig_.flags + Arguments{"--workspace", project.path(), "--set",
                             R"(adapter_config.setup=["sh", "-c", "./set_modes files > by-setup"])"});
  EXPECT_EQ(result.out, "2775\n755\n") << result.err;
  EXPECT_THAT(result.err, HasSubstr("without its setuid or setgid bit"));
}

TEST_P(FileModes, OrdinaryChangesWorkAndFailAsTheyWouldAnywhere) {
  const CommandResult result = in_volume(R"sh(
    umask 022; echo 'echo ran' > script; chmod +x script; ./script
    mkdir /tmp/tree /tmp/tree/shared; chmod 2775 /tmp/tree/shared; echo text > /tmp/tree/file
    chmod 640 /tmp/tree/file; ln -s file /tmp/tree/link; chown -h $(id -u) /tmp/tree/link
    cp -a /tmp/tree copy; stat -c %a copy/file
    chmod 604 copy/link; stat -c %a copy/file /tmp/tree/shared
    chmod 600 /proc/self/fd/3 3< script; stat -c %a script
    chmod 700 absent 2>&1 | grep -c 'No such file'
    chown 0 script 2>/dev/null || echo refused)sh");
  EXPECT_EQ(result.out, "ran\n640\n604\n2775\n600\n1\nrefused\n") << result.err;
  EXPECT_THAT(result.err, Not(HasSubstr("was left out")));
  EXPECT_EQ(status_at(volume() / "script").st_gid, kTeam);
}

TEST_P(FileModes, AToolThatFillsTheVolumeSucceedsAndIsToldWhatWasLeftOut) {
  const CommandResult result = in_volume(
      "mkdir -m 777 /tmp/tree; echo text > /tmp/tree/file; cp -a /tmp/tree/. .; cat file; rm file; "
      "tar -C /tmp/tree -c . | tar -xp; cat file; chmod 777 .");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "text\ntext\n");
  EXPECT_THAT(result.err, HasSubstr("such as a volume's own directory, was left out"));
  expect_volume_as_it_was();
}

TEST_P(FileModes, TheGuardTakesNoneOfTheTasksProcessesAndLendsItNoneOfTheInitsFiles) {
  const auto with_children = [&](int count) {
    return instance_.run_script(
        fmt::format("i=0; while [ $i -lt {} ]; do sleep 300 & i=$((i+1)); done", count),
        with_volume() + Arguments{"--set", "adapter_config.pids_limit=4"});
  };
  EXPECT_EQ(with_children(3).status, 0);
  EXPECT_NE(with_children(4).status, 0);
  EXPECT_EQ(in_volume("ln -s /proc/self/exe link; chmod 0 link || echo refused").out, "refused\n");
  EXPECT_EQ(in_volume("echo again").out, "again\n");
}

INSTANTIATE_TEST_SUITE_P(In, FileModes,
                         testing::Values(AdapterSetting{"RootsSandbox", "sandbox"},
                                         AdapterSetting{"UsersSandbox", "sandbox", Account::ordinary},
                                         AdapterSetting{"DockerSandbox", "sandbox", Account::own, true},
                                         AdapterSetting{"Docker", "docker", Account::own, true}),
                         testing::PrintToStringParamName());

// These need the host's programs.
class FileModesOfTools : public FileModes {};

TEST_P(FileModesOfTools, AVolumeKeepsItsAcl) {
  // It shuts the directory's group out, which the mode alone would let in.
  must_run({"python3", "-c", R"py(
import os, struct, sys
entries = (1, 7, -1), (4, 0, -1), (16, 7, -1), (32, 0, -1)
os.setxattr(sys.argv[1], "system.posix_acl_access", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *e) for e in entries)))py",
            volume()});
  const CommandResult result = in_volume(R"sh(python3 -c '
import os
name = "system.posix_acl_access"
os.mkdir("inner"); os.setxattr("inner", name, os.getxattr(".", name)); print(name in os.listxattr("inner"))
for place in "inner", ".": os.removexattr(place, name); print(name in os.listxattr(place))')sh");
  EXPECT_EQ(result.out, "True\nFalse\nTrue\n") << result.err;
}

TEST_P(FileModesOfTools, GitTarAndPythonKeepTheirModesAndAttributes) {
  const CommandResult result = in_volume(R"sh(
    umask 022; git init -q --shared=group /tmp/shared; stat -c %a /tmp/shared/.git/objects
    git init -q --shared=group project; cd project; echo > tool; chmod +x tool; git add tool
    git -c user.name=a -c user.email=a@example.com commit -qm one; git clone -q . ../clone; stat -c %a ../clone/tool
    python3 -c '
import os, shutil
os.setxattr("tool", "user.note", b"kept"); shutil.copy2("tool", "copy"); print(os.getxattr("copy", "user.note"))
os.removexattr("copy", "user.note"); os.setxattr("..", "user.note", b""); print(os.listxattr("copy"), os.listxattr(".."))'
    tar -c --mode=4755 tool | tar -xp -C ..; stat -c %a ../tool)sh");
  EXPECT_EQ(result.out, "2775\n755\nb'kept'\n[] ['user.note']\n755\n") << result.err;
  expect_volume_as_it_was();
}

INSTANTIATE_TEST_SUITE_P(In, FileModesOfTools,
                         testing::Values(AdapterSetting{"RootsSandbox", "sandbox"},
                                         AdapterSetting{"UsersSandbox", "sandbox", Account::ordinary}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
