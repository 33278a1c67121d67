// The packages, the installer and the units, under a real systemd.

#include "tests/install/guest.h"
#include "tests/install/packages.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kWorkerToml = R"(
egress.hosts."allowed.example:80" = "127.0.0.1:8080"
volumes.results = { path = "/home/results", writable = true, companies = ["default"] }
)";

class Service : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS(can_boot_guest(), "needs root and a cgroup v2 hierarchy");
    guest_ = std::make_unique<Guest>();
    replace_file(guest().shared() / "worker.toml", kWorkerToml, 0644);
    must(R"(mkdir -p /srv/site && install -d -m 0777 /home/results && echo hello >/srv/site/index.html
            systemd-run --quiet busybox httpd -f -p 127.0.0.1:8080 -h /srv/site)");
  }

  Guest& guest() const { return *guest_; }
  std::string must(const std::string& script) const { return guest_->must(script); }

  void start_coordinator() const {
    must("systemctl enable --now trimus-coordinator && trimus egress allow allowed.example");
  }

  // As docs/reference/topics/remote-workers.md has it, from files under /usr/local.
  void set_up_coordinator_by_hand() const {
    must(R"(systemd-sysusers trimus-coordinator.conf
            install -D -m 0644 /usr/local/share/trimus/coordinator.toml /etc/trimus/coordinator.toml
            systemctl daemon-reload)");
    start_coordinator();
  }

  // The worker's files are left in /mnt/worker, for the installer to take.
  void install_from_the_build() const {
    install_component("client", guest().shared() / "server");
    install_component("coordinator", guest().shared() / "server");
    install_component("worker", guest().shared() / "worker");
    must("cp -r /mnt/server/. /usr/local && ln -s /mnt/worker/bin/trimus-install-worker /usr/local/bin/");
    set_up_coordinator_by_hand();
  }

  void expect_the_main_job_to_run() const {
    EXPECT_EQ(must("trimus run -- sh -c 'curl -fsS allowed.example && ! curl -fsS denied.example'"), "hello");
    EXPECT_THAT(must("trimus egress denials"), HasSubstr("denied.example"));
  }

  void expect_to_wait_for_the_drain(const std::string& script) const {
    const std::string task = must(R"(rm -f /srv/site/go
      trimus submit -- sh -c 'echo started; until curl -fs allowed.example/go; do sleep 0.1; done')");
    ASSERT_TRUE(eventually([&] { return must("trimus logs " + task) == "started"; }));
    BackgroundProcess& change = guest().start(script);
    ASSERT_TRUE(eventually([&] { return guest().worker("StatusText").starts_with("draining"); }));
    EXPECT_FALSE(change.has_ended());
    must("echo finished >/srv/site/go");
    EXPECT_EQ(change.wait(), 0);
    EXPECT_EQ(must("trimus wait " + task + " >/dev/null && trimus logs " + task), "started\nfinished");
  }

  std::string of_the_worker(const std::string& command, const std::string& file) const {
    return must(command + " </proc/" + guest().worker("MainPID") + "/" + file);
  }

  std::string refusal_of(const std::string& script) const {
    const CommandResult result = guest().run(script);
    return result.status == 0 ? "(accepted)" : result.out + result.err;
  }

 private:
  std::unique_ptr<Guest> guest_;
};

TEST_F(Service, PackagesInstallRunUpgradeAndGo) {
  make_packages("DEB", guest().shared());
  EXPECT_THAT(must("dpkg-deb --field /mnt/trimus-worker_*.deb Depends"),
              AllOf(HasSubstr("bubblewrap"), HasSubstr("libseccomp"), HasSubstr("libarchive"),
                    HasSubstr("libnftables"), Not(HasSubstr("sqlite")), Not(HasSubstr("trimus"))));
  must("dpkg --install /mnt/*.deb");
  EXPECT_EQ(must("systemd-analyze verify trimus-worker.service trimus-worker-gpus.service "
                 "trimus-coordinator.service 2>&1"),
            "");
  start_coordinator();

  must("trimus worker invite >/root/line");
  const std::string install = "trimus-install-worker --config /mnt/worker.toml --tag big - </root/line";
  EXPECT_THAT(must(install), AllOf(HasSubstr("root_read_only"), HasSubstr("The worker is online")));
  expect_the_main_job_to_run();
  must("trimus run --tag big --volume results -- touch /volumes/results/made");
  EXPECT_EQ(must("stat -c %U /home/results/made"), "trimus-worker");
  EXPECT_EQ(must("stat -c %U /sys/fs/cgroup" + guest().worker("ControlGroup")), "trimus-worker");
  EXPECT_THAT(of_the_worker("cat", "status"),
              AllOf(HasSubstr("CapBnd:\t0000000000000000"), HasSubstr("NoNewPrivs:\t1")));
  EXPECT_EQ(guest().worker("UnitFileState"), "enabled");

  const std::string first = guest().worker("InvocationID");
  must(install);
  EXPECT_EQ(guest().worker("InvocationID"), first);

  expect_to_wait_for_the_drain("dpkg --install /mnt/*.deb");
  EXPECT_EQ(guest().worker("ActiveState"), "active");
  EXPECT_NE(guest().worker("InvocationID"), first);

  expect_to_wait_for_the_drain("dpkg --remove trimus-worker");
  EXPECT_EQ(guest().worker("ActiveState"), "inactive");
  must("dpkg --install /mnt/trimus-worker_*.deb && trimus-install-worker");
  must("trimus run --tag big -- true");

  must("dpkg --purge trimus trimus-coordinator trimus-worker");
  EXPECT_EQ(must("ls -d /var/lib/trimus* /etc/trimus* /etc/systemd/system/{,*/}trimus* 2>/dev/null || true"),
            "/var/lib/trimus");
  EXPECT_TRUE(guest().holds("test -s /var/lib/trimus/trimus.db"));
}

TEST_F(Service, TheTarballServesAnExistingUserAndUninstalls) {
  make_packages("TGZ", guest().shared());
  must(R"(mkdir /opt/unpacked && tar -xf /mnt/*.tar.gz -C /opt/unpacked --strip-components 1
          tar -xf /mnt/*.tar.gz -C /usr/local --strip-components 1 --exclude 'trimus-worker*'
          useradd --create-home tester && echo 'a login' >/home/tester/login)");
  set_up_coordinator_by_hand();
  const std::string installer = "/opt/unpacked/bin/trimus-install-worker ";
  // It answers once, so the worker itself finds a host without GPUs.
  must(R"(printf '#!/bin/sh\n{ id -un; env; } >/root/gpu-setup; rm "$0"\n' >/usr/local/bin/nvidia-smi
          chmod +x /usr/local/bin/nvidia-smi)");

  must("HTTPS_PROXY='http://me:a%20$b@127.0.0.1:9' NO_PROXY='*' " + installer +
       R"sh($(trimus worker invite) --user tester --name lab-1 --config /mnt/worker.toml \
            --env TRIMUS_LOCAL_ADAPTERS=allow --env 'ODD= "a" \n $HOME %h `b` #c\')sh");
  expect_the_main_job_to_run();
  EXPECT_EQ(must(R"(trimus run --adapter local -- sh -c 'id -un; cat ~tester/login; touch ~tester/new')"),
            "tester\na login");
  EXPECT_THAT(
      of_the_worker("tr '\\0' '\\n'", "environ"),
      AllOf(HasSubstr("HTTPS_PROXY=http://me:a%20$b@127.0.0.1:9\n"), HasSubstr("HOME=/home/tester\n"),
            HasSubstr("PATH=/home/tester/.local/bin:"), HasSubstr("ODD= \"a\" \\n $HOME %h `b` #c\\")));
  EXPECT_EQ(must("stat -c '%U %a' /etc/trimus/worker.env"), "root 600");
  EXPECT_THAT(must("cat /root/gpu-setup"), AllOf(::testing::StartsWith("root\n"), Not(HasSubstr("ODD="))));
  EXPECT_THAT(must("trimus worker list"), HasSubstr("lab-1"));

  expect_to_wait_for_the_drain(installer + "--env ODD=");
  EXPECT_EQ(guest().worker("User"), "tester");
  EXPECT_THAT(of_the_worker("tr '\\0' '\\n'", "environ"),
              AllOf(HasSubstr("HTTPS_PROXY="), Not(HasSubstr("ODD="))));

  expect_to_wait_for_the_drain(installer + "--uninstall");
  EXPECT_EQ(guest().worker("LoadState"), "not-found");
  EXPECT_EQ(must("ls /usr/local/{bin,lib/systemd/system}/trimus-worker* 2>/dev/null || true"), "");

  must(installer + "--user trimus-worker");
  EXPECT_EQ(must("trimus run --adapter local -- id -un"), "trimus-worker");

  must(installer + "--uninstall --purge && " + installer + "--uninstall --purge");
  EXPECT_FALSE(guest().holds("getent passwd trimus-worker"));
  EXPECT_EQ(must("ls -d /{var/lib,etc/systemd/system}/trimus-w* /etc/trimus/w* 2>/dev/null || true"), "");
  EXPECT_EQ(must("cat ~tester/login"), "a login");
}

TEST_F(Service, OnlyContainersGetTheCapabilityAndTheGroup) {
  install_from_the_build();
  must("groupdel docker 2>/dev/null || true");
  EXPECT_THAT(refusal_of("trimus-install-worker --containers"), HasSubstr("no group docker"));

  must("groupadd --gid 61234 docker");
  must("trimus worker invite | trimus-install-worker --containers --config /mnt/worker.toml");
  EXPECT_THAT(of_the_worker("grep -E 'CapEff|Groups'", "status"),
              AllOf(HasSubstr("CapEff:\t0000000000001000"), HasSubstr("61234")));
  EXPECT_EQ(must("trimus run -- grep -c '^Cap...:.0000000000000000' /proc/self/status"), "5");

  must("trimus-install-worker --no-containers");
  EXPECT_THAT(of_the_worker("grep -E 'CapEff|Groups'", "status"),
              AllOf(HasSubstr("CapEff:\t0000000000000000"), Not(HasSubstr("61234"))));
}

TEST_F(Service, MistakesAreNamedAndLeaveAWorkerRunning) {
  install_from_the_build();
  const std::pair<std::string, const char*> mistakes[] = {
      {"", "there is no join line"},
      {"--tags gpu", "unknown flag --tags"},
      {"--user", "--user needs a value"},
      {"--user nobody-here", "there is no user nobody-here"},
      {"--user root", "does not run as root"},
      {"--env $'A=1\\nB=2'", "line break"},
      {"--env $'A=\\xff'", "not UTF-8"},
      {"--tag gpu linux", "a --tag of its own"},
      {"--env 'A B=1'", "--env needs NAME=VALUE"},
      {"--config /mnt/missing.toml", "cannot read /mnt/missing.toml"},
      {"--purge", "goes with --uninstall"},
  };
  for (const auto& [arguments, complaint] : mistakes)
    EXPECT_THAT(refusal_of("trimus-install-worker " + arguments), HasSubstr(complaint)) << arguments;
  EXPECT_EQ(guest().worker("LoadState"), "not-found");

  // Doctor runs with the owner's drop-ins, and this one takes /proc from the sandbox.
  must(R"(mkdir /etc/systemd/system/trimus-worker.service.d
          printf '[Service]\nProtectKernelTunables=yes\n' >/etc/systemd/system/trimus-worker.service.d/own.conf)");
  EXPECT_THAT(refusal_of(R"sh(trimus-install-worker "$(trimus worker invite)")sh"), HasSubstr("BROKEN"));
  EXPECT_EQ(guest().worker("ActiveState"), "inactive");
  must("rm /etc/systemd/system/trimus-worker.service.d/own.conf");
  must("trimus-worker sized-config | cmp - /etc/trimus/worker.toml");
  must("trimus-install-worker --config /mnt/worker.toml");

  const std::string first = guest().worker("InvocationID");
  EXPECT_THAT(refusal_of("echo 'slotz = 2' >/root/typo.toml; trimus-install-worker --config /root/typo.toml"),
              HasSubstr("slots"));
  EXPECT_TRUE(guest().holds("cmp /mnt/worker.toml /etc/trimus/worker.toml"));
  EXPECT_THAT(refusal_of("trimus-install-worker --tag 'gpu linux'"), HasSubstr("comma"));
  EXPECT_FALSE(guest().holds("grep linux /etc/trimus/worker.env"));
  EXPECT_EQ(guest().worker("InvocationID"), first);

  EXPECT_THAT(refusal_of("trimus worker invite | trimus-install-worker -"), HasSubstr("enrolled already"));
  EXPECT_THAT(must("trimus-install-worker --name other"), HasSubstr("--name counts only"));

  // An upgrade whose doctor fails leaves the program that works.
  must(R"(printf '#!/bin/sh\n[ $1 = --version ] && echo trimus-worker 9' >/root/new && chmod +x /root/new)");
  EXPECT_THAT(refusal_of("trimus-install-worker --program /root/new"), HasSubstr("doctor found a fault"));
  EXPECT_TRUE(guest().holds("cmp /mnt/worker/bin/trimus-worker /usr/local/bin/trimus-worker"));

  // systemd would skip the whole file.
  EXPECT_NE(refusal_of(R"(printf 'A=\xff\n' >>/etc/trimus/worker.env; trimus-install-worker)"), "(accepted)");
  must("trimus-install-worker --env A=");
  EXPECT_EQ(guest().worker("InvocationID"), first);

  // Doctor has no use for the proxy, so only the start fails.
  EXPECT_THAT(refusal_of("trimus-install-worker --env 'HTTPS_PROXY=me:pa55word@no host'"),
              AllOf(HasSubstr("did not start"), Not(HasSubstr("pa55word"))));
  EXPECT_FALSE(guest().holds("grep PROXY /etc/trimus/worker.env"));
  expect_the_main_job_to_run();

  EXPECT_THAT(refusal_of("echo not a join line | trimus-install-worker --force"), HasSubstr("not enrolled"));
  expect_the_main_job_to_run();
  EXPECT_EQ(must("ls -d /run/systemd/system/trimus* /run/trimus*/ 2>/dev/null || true"), "");
}

TEST_F(Service, ARevokedWorkerStaysDownUntilItEnrolsAgain) {
  install_from_the_build();
  must("trimus worker invite | trimus-install-worker --config /mnt/worker.toml");
  const std::string crashed = guest().worker("InvocationID");
  must("systemctl kill --kill-whom=main --signal=KILL trimus-worker");
  ASSERT_TRUE(eventually([&] {
    return guest().worker("InvocationID") != crashed && guest().worker("StatusText").starts_with("online");
  }));

  must("trimus worker revoke guest");
  ASSERT_TRUE(eventually([&] { return guest().worker("ActiveState") == "failed"; }));
  EXPECT_THAT(refusal_of("trimus-install-worker"), HasSubstr("revoked"));
  must("trimus worker invite | trimus-install-worker");
  expect_the_main_job_to_run();
}

TEST_F(Service, APurgeTakesNothingOfAnybodyElses) {
  make_packages("DEB", guest().shared());
  must("useradd trimus-worker && mkdir /home/data && touch /home/data/theirs");
  const std::string state = "/var/lib/trimus-worker";
  for (const char* purge : {"trimus-install-worker --uninstall --purge", "dpkg --purge trimus-worker"}) {
    SCOPED_TRACE(purge);
    const auto purge_after = [&](const std::string& preparation) {
      must("dpkg --install /mnt/trimus-worker_*.deb && cd /var/lib && " + preparation);
      return refusal_of(purge);
    };
    EXPECT_EQ(purge_after("mkdir /home/data/worker && ln -s /home/data trimus-worker"), "(accepted)");
    EXPECT_EQ(must("ls /home/data"), "theirs");

    EXPECT_EQ(purge_after("mount --mkdir -t tmpfs disk trimus-worker && mkdir trimus-worker/worker"),
              "(accepted)");
    EXPECT_EQ(must("ls -A " + state), "");

    purge_after("umount trimus-worker && mount --mkdir --bind /home/data trimus-worker/data");
    EXPECT_EQ(must("ls /home/data"), "theirs");
    must("umount " + state + "/data");
    must("rm -r " + state);
  }
  EXPECT_TRUE(guest().holds("getent passwd trimus-worker"));
}

}  // namespace
}  // namespace trimus::test
