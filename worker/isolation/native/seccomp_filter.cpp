#include "worker/isolation/native/seccomp_filter.h"

#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

// What ordinary programs need. A name that this architecture or libseccomp lacks is skipped.
constexpr const char* kAllowed[] = {
    // Descriptors.
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup "
    "dup2 "
    "dup3 fcntl ioctl flock pipe pipe2 sendfile splice tee vmsplice copy_file_range io_setup io_destroy "
    "io_submit io_cancel io_getevents io_pgetevents",
    // Files. Making a device node takes a capability that the task lacks.
    "open openat openat2 creat access faccessat faccessat2 stat fstat lstat newfstatat statx statfs fstatfs "
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat "
    "readlink readlinkat unlink unlinkat rename renameat renameat2 chmod fchmod fchmodat fchmodat2 chown "
    "fchown "
    "fchownat lchown umask utime utimes utimensat futimesat truncate ftruncate fallocate fadvise64 readahead "
    "fsync fdatasync sync syncfs sync_file_range getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr "
    "listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr",
    // Waiting and time.
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    "eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex futex_waitv "
    "nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm pause getitimer "
    "setitimer timer_create timer_delete timer_settime timer_gettime timer_getoverrun timerfd_create "
    "timerfd_settime timerfd_gettime restart_syscall",
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 mlockall munlock munlockall "
    "membarrier "
    "memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy map_shadow_stack mseal",
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid pidfd_open getpid getppid gettid getpgid "
    "getpgrp "
    "setpgid getsid setsid prctl arch_prctl set_tid_address set_robust_list get_robust_list rseq getrlimit "
    "setrlimit prlimit64 getrusage getpriority setpriority ioprio_get ioprio_set getcpu sched_yield "
    "sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler sched_setscheduler "
    "sched_getattr sched_setattr sched_get_priority_min sched_get_priority_max sched_rr_get_interval uname "
    "sysinfo getrandom riscv_flush_icache riscv_hwprobe",
    // Signals.
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend "
    "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4",
    // Identity. Only one user and one group exist inside.
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid setfsuid setgid "
    "setregid setresgid setfsgid setgroups capget capset",
    // Sockets, once made, and the run's own IPC namespace.
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto "
    "sendmsg "
    "sendmmsg recvfrom recvmsg recvmmsg shmget shmat shmdt shmctl semget semop semtimedop semctl msgget "
    "msgsnd "
    "msgrcv msgctl mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
    // Debuggers and sanitizers, which reach only the task's own processes, and further confinement.
    "ptrace kcmp process_vm_readv process_vm_writev seccomp landlock_create_ruleset landlock_add_rule "
    "landlock_restrict_self",
};

// Refused as not permitted, which is what a person who tries one should read. Any other call appears not to
// exist, so that a C library falls back to an older one. That matters for clone3, whose flags a filter cannot
// see.
constexpr const char* kForbidden =
    "unshare setns mount umount2 pivot_root chroot bpf perf_event_open userfaultfd keyctl add_key "
    "request_key "
    "io_uring_setup open_by_handle_at init_module finit_module delete_module kexec_load reboot swapon "
    "swapoff "
    "syslog acct sethostname setdomainname settimeofday clock_settime";

constexpr scmp_datum_t kNamespaceFlags =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
constexpr scmp_datum_t kQueryPersonality = 0xffffffff;

void check(int result) {
  if (result < 0)
    throw std::system_error(-result, std::generic_category(), "cannot build the seccomp filter");
}

scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value) { return {index, SCMP_CMP_EQ, value, 0}; }

void add_named(scmp_filter_ctx filter, std::uint32_t action, const char* names) {
  for (const std::string& name : split(names, ' ')) {
    const int call = ::seccomp_syscall_resolve_name(name.c_str());
    if (call >= 0) check(::seccomp_rule_add_array(filter, action, call, 0, nullptr));
  }
}

void allow_if(scmp_filter_ctx filter, int call, std::initializer_list<scmp_arg_cmp> conditions) {
  check(::seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, static_cast<unsigned>(conditions.size()),
                                 conditions.begin()));
}

}  // namespace

std::string compile_seccomp_filter() {
  const std::unique_ptr<void, void (*)(void*)> owner(::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                     ::seccomp_release);
  scmp_filter_ctx filter = owner.get();
  if (filter == nullptr) check(-ENOMEM);
  // Another architecture's numbering, such as i386 on x86-64, would be a way around every rule.
  check(::seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  check(::seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2));  // A search tree in place of a list.

  for (const char* names : kAllowed) add_named(filter, SCMP_ACT_ALLOW, names);
  add_named(filter, SCMP_ACT_ERRNO(EPERM), kForbidden);
  allow_if(filter, SCMP_SYS(clone), {{0, SCMP_CMP_MASKED_EQ, kNamespaceFlags, 0}});
  // A network namespace does not confine every family: AF_VSOCK reaches a virtual machine's host.
  for (const scmp_datum_t family : std::initializer_list<scmp_datum_t>{AF_UNIX, AF_INET, AF_INET6}) {
    allow_if(filter, SCMP_SYS(socket), {argument_is(0, family)});
  }
  allow_if(filter, SCMP_SYS(socket), {argument_is(0, AF_NETLINK), argument_is(2, NETLINK_ROUTE)});
  allow_if(filter, SCMP_SYS(socketpair), {argument_is(0, AF_UNIX)});
  for (const scmp_datum_t persona :
       std::initializer_list<scmp_datum_t>{PER_LINUX, ADDR_NO_RANDOMIZE, kQueryPersonality}) {
    allow_if(filter, SCMP_SYS(personality), {argument_is(0, persona)});
  }

  const UniqueFd program = memory_file("trimus-seccomp", "");
  check(::seccomp_export_bpf(filter, program.get()));
  checked(::lseek(program.get(), 0, SEEK_SET), "rewind the seccomp filter");
  return read_all(program.get(), kMiB, "the seccomp filter");
}

}  // namespace trimus::worker
