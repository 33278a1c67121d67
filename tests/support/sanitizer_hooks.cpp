// Part of every program in a sanitized test build. Daemons under test start with an empty environment, and
// may end with nobody reading their output, so settings are built in and reports are copied for run_cases.py.
// The runtimes call these in the middle of their own work: nothing here may allocate or be intercepted.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the runtimes choose these names.
extern "C" {

// With handle_abort, std::terminate and a failed assertion are reports too.
// Giving memory back would read the clock inside malloc, while a preloaded libfaketime is still starting.
const char* __asan_default_options() {
  return "handle_abort=1:check_initialization_order=1:allocator_release_to_os_interval_ms=-1";
}
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
const char* __tsan_default_options() {
  return "handle_abort=1:second_deadlock_stack=1:allocator_release_to_os_interval_ms=-1";
}
// libstdc++ fills a table of characters without a lock, and every thread writes the same byte.
// OpenSSL publishes a certificate's cached extensions with atomics that are not instrumented.
const char* __tsan_default_suppressions() { return "race:std::ctype<char>::narrow\nrace:ASN1_STRING_cmp\n"; }

void __sanitizer_on_print(const char* text) {
  // The file exists only once the runner has made it.
  const long log =
      ::syscall(SYS_openat, AT_FDCWD, TRIMUS_SANITIZER_LOG, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
  if (log < 0) return;
  const volatile char* end = text;  // Or the loop would be compiled to strlen.
  while (*end != '\0') ++end;
  ::syscall(SYS_write, log, text, end - text);
  ::syscall(SYS_close, log);
}
}
// NOLINTEND(bugprone-reserved-identifier)
