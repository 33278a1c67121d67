#include "worker/isolation/init/mode_filter.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <bit>
#include <cerrno>
#include <cstddef>
#include <initializer_list>

namespace trimus::worker::init {
namespace {

using Program = std::vector<sock_filter>;
using Change = AccessCall::Change;
using Naming = AccessCall::Naming;

#if defined(__x86_64__)
constexpr std::uint32_t kArchitectures[] = {AUDIT_ARCH_X86_64, AUDIT_ARCH_I386};
#elif defined(__aarch64__)
constexpr std::uint32_t kArchitectures[] = {AUDIT_ARCH_AARCH64};
#elif defined(__riscv) && __riscv_xlen == 64
constexpr std::uint32_t kArchitectures[] = {AUDIT_ARCH_RISCV64};
#elif defined(__powerpc64__)
constexpr std::uint32_t kArchitectures[] = {AUDIT_ARCH_PPC64LE};
#else
#error "List this architecture, and check its calls against the tables below."
#endif

// Calls this recent have one number everywhere, which older headers lack.
constexpr int kIoUringSetup = 425;
constexpr int kOpenat2 = 437;
constexpr int kFchmodat2 = 452;
// setxattrat is next. It, whatever a later kernel adds, and the x32 calls appear not to exist.
constexpr std::uint32_t kLastKnownCall = 462;
constexpr int kI386ShortOwnerCalls[] = {16, 95, 182};  // They take 16-bit ids, and no C library uses them.

// A container may run i386 programs on x86-64.
struct CallNumber {
  int native;
  int i386_number;

  int on(std::uint32_t architecture) const { return architecture == AUDIT_ARCH_I386 ? i386_number : native; }
};

constexpr CallNumber kSeccompCall{SYS_seccomp, 354};

constexpr struct {
  CallNumber number;
  AccessCall call;
} kAccessCalls[] = {
#ifdef SYS_chmod
    {{SYS_chmod, 15}, {Change::mode, Naming::path}},
    {{SYS_chown, 212}, {Change::owner, Naming::path}},
    {{SYS_lchown, 198}, {Change::owner, Naming::unfollowed_path}},
#endif
    {{SYS_fchmod, 94}, {Change::mode, Naming::descriptor}},
    {{SYS_fchmodat, 306}, {Change::mode, Naming::directory_and_path}},
    {{kFchmodat2, kFchmodat2}, {Change::mode, Naming::directory_and_path, 3}},
    {{SYS_fchown, 207}, {Change::owner, Naming::descriptor}},
    {{SYS_fchownat, 298}, {Change::owner, Naming::directory_and_path, 4}},
    {{SYS_setxattr, 226}, {Change::set_attribute, Naming::path}},
    {{SYS_lsetxattr, 227}, {Change::set_attribute, Naming::unfollowed_path}},
    {{SYS_fsetxattr, 228}, {Change::set_attribute, Naming::descriptor}},
    {{SYS_removexattr, 235}, {Change::remove_attribute, Naming::path}},
    {{SYS_lremovexattr, 236}, {Change::remove_attribute, Naming::unfollowed_path}},
    {{SYS_fremovexattr, 237}, {Change::remove_attribute, Naming::descriptor}},
};

// mkdir is missing because the kernel ignores both bits in its mode.
constexpr struct {
  CallNumber number;
  unsigned mode_at;
  bool follows_open_flags;  // The mode then means nothing unless they ask for a new file.
} kCreatingCalls[] = {
#ifdef SYS_open
    {{SYS_open, 5}, 2, true},     {{SYS_creat, 8}, 1, false},     {{SYS_mknod, 14}, 1, false},
#endif
    {{SYS_openat, 295}, 3, true}, {{SYS_mknodat, 297}, 2, false},
};

constexpr std::uint32_t kSetIdBits = S_ISUID | S_ISGID;
constexpr std::uint32_t kCreatingFlags = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);

// That an argument has any of these bits.
struct Condition {
  unsigned argument;
  std::uint32_t bits;
};

constexpr std::uint32_t failing_with(std::uint32_t error) { return SECCOMP_RET_ERRNO | error; }

sock_filter load(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

sock_filter answer(std::uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

// `body` runs if what was last loaded equals `value`, and must end in an answer.
void add_case(Program& program, std::uint32_t value, const Program& body) {
  program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0));
  program.push_back(BPF_STMT(BPF_JMP | BPF_JA, static_cast<std::uint32_t>(body.size())));
  program.insert(program.end(), body.begin(), body.end());
}

void add_rule(Program& program, int call, std::uint32_t action,
              std::initializer_list<Condition> conditions = {}) {
  static_assert(std::endian::native == std::endian::little, "an argument's low half is taken to come first");
  Program body;
  for (const Condition& condition : conditions) {
    body.push_back(load(offsetof(seccomp_data, args) + condition.argument * sizeof(std::uint64_t)));
    body.push_back(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, condition.bits, 1, 0));
    body.push_back(answer(SECCOMP_RET_ALLOW));
  }
  body.push_back(answer(action));
  add_case(program, static_cast<std::uint32_t>(call), body);
}

Program rules_for(std::uint32_t architecture, ModeGuard guard, std::uint32_t action) {
  Program rules{load(offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, kLastKnownCall, 0, 1),
                answer(failing_with(ENOSYS))};
  for (const auto& [number, mode_at, follows_open_flags] : kCreatingCalls) {
    const Condition set_id{mode_at, kSetIdBits};
    if (follows_open_flags) {
      add_rule(rules, number.on(architecture), failing_with(EPERM), {{mode_at - 1, kCreatingFlags}, set_id});
    } else {
      add_rule(rules, number.on(architecture), failing_with(EPERM), {set_id});
    }
  }
  for (const auto& [number, call] : kAccessCalls) {
    if (guard == ModeGuard::files_and_volumes) {
      add_rule(rules, number.on(architecture), action);
    } else if (call.change == Change::mode) {
      add_rule(rules, number.on(architecture), action, {{call.values_at(), kSetIdBits}});
    }
  }
  // Both keep a mode in memory, where a filter cannot see it. Programs fall back to the plain calls.
  add_rule(rules, kOpenat2, failing_with(ENOSYS));
  add_rule(rules, kIoUringSetup, failing_with(EPERM));
  // Once the init's listener had closed, one of the run's own could let any of those calls through.
  add_rule(rules, kSeccompCall.on(architecture), failing_with(EBUSY),
           {{1, SECCOMP_FILTER_FLAG_NEW_LISTENER}});
  if (architecture == AUDIT_ARCH_I386) {
    for (const int call : kI386ShortOwnerCalls) add_rule(rules, call, failing_with(ENOSYS));
  }
  rules.push_back(answer(SECCOMP_RET_ALLOW));
  return rules;
}

}  // namespace

std::optional<AccessCall> find_access_call(const seccomp_data& call) {
  for (const auto& entry : kAccessCalls) {
    if (entry.number.on(call.arch) == call.nr) return entry.call;
  }
  return std::nullopt;
}

std::vector<sock_filter> mode_filter(ModeGuard guard, std::uint32_t action) {
  Program program{load(offsetof(seccomp_data, arch))};
  for (const std::uint32_t architecture : kArchitectures) {
    add_case(program, architecture, rules_for(architecture, guard, action));
  }
  program.push_back(answer(SECCOMP_RET_KILL_PROCESS));
  return program;
}

}  // namespace trimus::worker::init
