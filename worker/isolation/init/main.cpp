// The parent of a run's `setup` and `command`, and process 1 of a sandbox or container. It is linked
// statically, so it needs nothing from the files around it, and the task's variables reach it as data, so
// they cannot change how it or anything before it behaves.

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <string_view>

#include "worker/isolation/init/attached.h"
#include "worker/isolation/init/protocol/channel.h"
#include "worker/isolation/init/supervisor.h"

namespace trimus::worker::init {
namespace {

Job receive_job() {
  auto request = receive_message<char>(kChannelFd);
  if (!request || request->descriptors.size() != 4) ::_exit(1);  // The worker gave the run up.
  struct stat file{};
  require(::fstat(request->descriptors[0].get(), &file) == 0, "measure its request");
  void* bytes = ::mmap(nullptr, static_cast<std::size_t>(file.st_size), PROT_READ, MAP_PRIVATE,
                       request->descriptors[0].get(), 0);
  require(bytes != MAP_FAILED, "read its request");

  Job job = Job::read({static_cast<char*>(bytes), static_cast<std::size_t>(file.st_size)});
  job.in = std::move(request->descriptors[1]);
  job.out = std::move(request->descriptors[2]);
  job.err = std::move(request->descriptors[3]);
  return job;
}

void watch_channel(int fd, const timespec* timeout) {
  std::array<pollfd, 2> watched{{{fd, POLLIN}, {kChannelFd, POLLIN}}};
  require(TEMP_FAILURE_RETRY(::ppoll(watched.data(), watched.size(), timeout, nullptr)) >= 0, "wait");
  if (watched[1].revents != 0) ::_exit(1);  // The worker has gone, and its runs go with it.
}

int serve_channel() {
  require(::fcntl(kChannelFd, F_SETFD, FD_CLOEXEC) == 0, "find its channel");
  Supervisor supervisor(
      {.serve = watch_channel, .tell = [](const Report& report) { send_message(kChannelFd, report); }});
  const UniqueFd self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  require(self && send_message(kChannelFd, char{}, {self.get()}), "reach the worker");
  Job job = receive_job();
  return send_message(kChannelFd, supervisor.run(job)) ? 0 : 1;
}

int serve(bool attached) {
  // The task runs as the same user. This keeps it from tracing the init or opening its descriptors in /proc.
  require(::prctl(PR_SET_DUMPABLE, 0) == 0, "protect itself");
  ::prctl(PR_SET_NAME, "trimus-init");
  ::close(STDERR_FILENO + 1);
  ::closefrom(kProgramFd);
  return attached ? serve_attached() : serve_channel();
}

}  // namespace
}  // namespace trimus::worker::init

int main(int argc, char** argv) {
  namespace init = trimus::worker::init;
  return init::serve(argc > 1 && std::string_view(argv[1]) == init::kAttachedFlag);
}
