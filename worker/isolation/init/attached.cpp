#include "worker/isolation/init/attached.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <string_view>

#include "worker/isolation/init/supervisor.h"

namespace trimus::worker::init {
namespace {

// These two end the init if the worker has gone, and its runs go with it.
void receive(void* bytes, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(STDIN_FILENO, static_cast<char*>(bytes) + done, size - done));
    if (count <= 0) ::_exit(1);
    done += static_cast<std::size_t>(count);
  }
}

void send(FrameKind kind, std::string_view payload = {}) {
  const FrameHeader header{kind, static_cast<std::uint32_t>(payload.size())};
  std::string frame(reinterpret_cast<const char*>(&header), sizeof header);
  for (std::string_view rest = frame.append(payload); !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(STDOUT_FILENO, rest.data(), rest.size()));
    if (count <= 0) ::_exit(1);
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

FrameKind receive_frame(std::string& payload) {
  FrameHeader header;
  receive(&header, sizeof header);
  payload.resize(header.size);
  receive(payload.data(), payload.size());
  return header.kind;
}

// Gives the task one end of a pipe, and returns the other, which does not block.
UniqueFd share_pipe(UniqueFd& theirs, bool they_read) {
  std::array<int, 2> ends{};
  require(::pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  theirs.reset(ends[they_read ? 0 : 1]);
  UniqueFd ours(ends[they_read ? 1 : 0]);
  require(::fcntl(ours.get(), F_SETFL, O_NONBLOCK) == 0, "set up a pipe");
  return ours;
}

// The image's variables, which the engine gave to the init, with the task's on top.
Words overlaid(Words task) {
  const auto name = [](std::string_view variable) { return variable.substr(0, variable.find('=')); };
  task.pop_back();
  for (char** inherited = environ; *inherited != nullptr; ++inherited) task.push_back(*inherited);
  std::ranges::stable_sort(task, {}, name);
  task.erase(std::ranges::unique(task, {}, name).begin(), task.end());
  task.push_back(nullptr);
  return task;
}

void send_report(const Report& report) {
  send(FrameKind::report, {reinterpret_cast<const char*>(&report), sizeof report});
}

class Relay {
 public:
  void serve() {
    send(FrameKind::ready);
    std::string request;
    require(receive_frame(request) == FrameKind::request, "read its request");
    Job job = Job::read(request);
    job.environment = overlaid(std::move(job.environment));
    in_ = share_pipe(job.in, true);
    out_ = share_pipe(job.out, false);
    err_ = share_pipe(job.err, false);

    Report report = supervisor_.run(job);
    ::kill(-1, SIGKILL);
    while (::waitpid(-1, nullptr, __WALL) > 0) {
    }
    while (pass_on(out_, FrameKind::out) || pass_on(err_, FrameKind::err)) {
    }
    const CgroupEvents events = container_events();
    report.met = report.met.with(events);
    report.throttled = events.throttled;
    send_report(report);
    // Staying leaves the container's removal to the worker, which can then tell when it is complete.
    for (;;) receive_frame(request);
  }

 private:
  void serve_once(int fd, const timespec* timeout) {
    std::array<pollfd, 5> watched{{{fd, POLLIN},
                                   {STDIN_FILENO, POLLIN},
                                   {input_.empty() ? -1 : in_.get(), POLLOUT},
                                   {out_.get(), POLLIN},
                                   {err_.get(), POLLIN}}};
    require(TEMP_FAILURE_RETRY(::ppoll(watched.data(), watched.size(), timeout, nullptr)) >= 0, "wait");
    if (watched[2].revents != 0) feed();
    if (watched[1].revents != 0) obey();
    if (watched[3].revents != 0) pass_on(out_, FrameKind::out);
    if (watched[4].revents != 0) pass_on(err_, FrameKind::err);
  }

  void obey() {
    std::string payload;
    const FrameKind kind = receive_frame(payload);
    if (kind == FrameKind::input) input_ = std::move(payload);
    if (kind == FrameKind::input_end) in_.reset();
    if (kind == FrameKind::terminate) supervisor_.terminate();
  }

  // Process 1 gets no SIGPIPE.
  void feed() {
    const ssize_t count = ::write(in_.get(), input_.data(), input_.size());
    if (count < 0 && errno == EAGAIN) return;
    input_.erase(0, count < 0 ? input_.size() : static_cast<std::size_t>(count));
    if (input_.empty()) send(count < 0 ? FrameKind::input_closed : FrameKind::input_taken);
  }

  bool pass_on(const UniqueFd& pipe, FrameKind kind) {
    const ssize_t count = ::read(pipe.get(), buffer_.data(), buffer_.size());
    if (count > 0) send(kind, {buffer_.data(), static_cast<std::size_t>(count)});
    return count > 0;
  }

  Supervisor supervisor_{{.serve = [this](int fd, const timespec* timeout) { serve_once(fd, timeout); },
                          .tell = send_report,
                          .is_attached = true}};
  UniqueFd in_;
  UniqueFd out_;
  UniqueFd err_;
  std::string input_;
  std::array<char, kLargestFrame> buffer_{};
};

}  // namespace

int serve_attached() {
  // Anywhere else, it would signal every process of its user.
  require(::getpid() == 1, "run unless it is process 1");
  Relay().serve();
  return 1;
}

}  // namespace trimus::worker::init
