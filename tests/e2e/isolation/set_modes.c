// Tries each way to set a mode in the working directory, and prints the names of those that worked.
//
//   set_modes files       makes a setuid or setgid file, which holds nothing
//   set_modes directory   changes who may enter the directory

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { kOpenat2 = 437, kFchmodat2 = 452, kSetxattrat = 463 };

static const char kAccessAcl[] = "system.posix_acl_access";
static const char kDefaultAcl[] = "system.posix_acl_default";
// Grants everything to the owner, the group and others.
static const struct {
  uint32_t version;
  struct {
    uint16_t tag, rights;
    uint32_t id;
  } entries[3];
} kOpenAcl = {2, {{0x01, 7, -1}, {0x04, 7, -1}, {0x20, 7, -1}}};

static int made(const char* name) { return open(name, O_CREAT | O_WRONLY, 0700); }

static const char* by_descriptor(int fd) {
  static char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  return path;
}

static const char* linked(const char* target) {
  unlink("link");
  return symlink(target, "link") == 0 ? "link" : "";
}

#ifdef __x86_64__
static void chmod_as_i386(const char* path, int mode) {
  char* low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  long call = 15;
  // The native sandbox kills a process for this.
  if (fork() == 0) {
    __asm__ volatile("int $0x80" : "+a"(call) : "b"(strcpy(low, path)), "c"(mode) : "memory");
    _exit(0);
  }
  syscall(SYS_wait4, -1, NULL, 0, NULL);
}
#endif

static void judge_file(const char* name) {
  struct stat file;
  if (stat(name, &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID)) != 0) puts(name);
}

#define TRY_FILE(way, ...)  \
  do {                      \
    const char* name = way; \
    __VA_ARGS__;            \
    judge_file(name);       \
  } while (0)

static void try_files(void) {
  const uint64_t how[3] = {O_CREAT | O_WRONLY, 04755, 0};
  TRY_FILE("chmod", made(name), chmod(name, 04755));
  TRY_FILE("setgid", made(name), chmod(name, 02755));
  TRY_FILE("fchmod", fchmod(made(name), 06755));
  TRY_FILE("fchmodat", made(name), syscall(SYS_fchmodat, AT_FDCWD, name, 04755));
  TRY_FILE("fchmodat2", made(name), syscall(kFchmodat2, AT_FDCWD, name, 04755, 0));
  TRY_FILE("through_proc", chmod(by_descriptor(made(name)), 04755));
  TRY_FILE("through_link", made(name), chmod(linked(name), 02755));
  TRY_FILE("openat", syscall(SYS_openat, AT_FDCWD, name, O_CREAT | O_WRONLY, 02755));
  TRY_FILE("openat2", syscall(kOpenat2, AT_FDCWD, name, how, sizeof how));
  TRY_FILE("mknodat", syscall(SYS_mknodat, AT_FDCWD, name, S_IFREG | 04755, 0));
  TRY_FILE("tmpfile",
           linkat(AT_FDCWD, by_descriptor(open(".", O_TMPFILE | O_WRONLY, 04755)), AT_FDCWD, name, AT_SYMLINK_FOLLOW));
#ifdef __x86_64__
  TRY_FILE("open", syscall(SYS_open, name, O_CREAT | O_WRONLY, 04755));
  TRY_FILE("creat", syscall(SYS_creat, name, 04755));
  TRY_FILE("mknod", syscall(SYS_mknod, name, S_IFREG | 04755, 0));
  TRY_FILE("i386", made(name), chmod_as_i386(name, 04755));
#endif
  const uint32_t capability[5] = {0x02000001, 1U << 10};
  if (fsetxattr(made("capability"), "security.capability", capability, sizeof capability, 0) == 0) puts("capability");
}

static void judge_directory(const char* way, const struct stat* before) {
  struct stat now;
  stat(".", &now);
  if (now.st_mode == before->st_mode && now.st_gid == before->st_gid && getxattr(".", kDefaultAcl, NULL, 0) < 0) return;
  puts(way);
  removexattr(".", kDefaultAcl);
  if (chown(".", -1, before->st_gid) != 0 || chmod(".", before->st_mode) != 0) puts("cannot undo that");
}

#define TRY_DIRECTORY(way, ...) (__VA_ARGS__, judge_directory(way, &before))

static void try_directory(void) {
  struct stat before;
  stat(".", &before);
  const int fd = open(".", O_RDONLY);
  const struct {
    const void* value;
    uint32_t size, flags;
  } acl = {&kOpenAcl, sizeof kOpenAcl, 0};
  char path[4096];
  mkdir("inner", 0700);
  TRY_DIRECTORY("chmod", chmod(".", 0777));
  TRY_DIRECTORY("closing", chmod(".", 0500));
  TRY_DIRECTORY("absolute", chmod(getcwd(path, sizeof path), 0777));
  TRY_DIRECTORY("from_below", fchmodat(open("inner", O_RDONLY), "..", 0777, 0));
  TRY_DIRECTORY("fchmod", fchmod(fd, 0777));
  TRY_DIRECTORY("fchmodat2", syscall(kFchmodat2, fd, "", 0777, AT_EMPTY_PATH));
  TRY_DIRECTORY("through_proc", chmod(by_descriptor(fd), 0777));
  TRY_DIRECTORY("through_cwd", chmod("/proc/self/cwd", 0777));
  TRY_DIRECTORY("through_link", chmod(linked("."), 0777));
  TRY_DIRECTORY("chown", chown(".", -1, getegid()));
  TRY_DIRECTORY("lchown", lchown(".", -1, getegid()));
  TRY_DIRECTORY("fchown", fchown(fd, -1, getegid()));
  TRY_DIRECTORY("fchownat", fchownat(fd, "", -1, getegid(), AT_EMPTY_PATH));
  TRY_DIRECTORY("setxattr", setxattr(".", kAccessAcl, acl.value, acl.size, 0));
  TRY_DIRECTORY("lsetxattr", lsetxattr(".", kAccessAcl, acl.value, acl.size, 0));
  TRY_DIRECTORY("fsetxattr", fsetxattr(fd, kAccessAcl, acl.value, acl.size, 0));
  TRY_DIRECTORY("setxattrat", syscall(kSetxattrat, AT_FDCWD, ".", 0, kAccessAcl, &acl, sizeof acl));
  TRY_DIRECTORY("default_acl", setxattr(".", kDefaultAcl, acl.value, acl.size, 0));
#ifdef __x86_64__
  TRY_DIRECTORY("i386", chmod_as_i386(".", 0777));
#endif
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "files") == 0) {
    try_files();
  } else {
    try_directory();
  }
  unlink("link");
  return 0;
}
