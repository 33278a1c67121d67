#include "worker/doctor/probe_run.h"

#include <fmt/core.h>

#include <array>
#include <system_error>

#include "shared/log/log.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/embedded_program.h"

TRIMUS_EMBED_PROGRAM(trimus_probe)

namespace trimus::worker {
namespace {

// Only for a probe that hangs. No verdict rests on how long an answer took.
constexpr std::chrono::seconds kProbeTimeout{120};
constexpr std::size_t kLongestReply = 2 * kMiB;

}  // namespace

EmbeddedProgram probe_program() { return trimus_probe(); }

std::string describe_error(int error) { return std::generic_category().message(error); }

ProbeRun::ProbeRun(Isolation& isolation, Launch launch) {
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  launch.in = std::move(in.read);
  launch.out = std::move(out.write);
  launch.err = std::move(err.write);
  requests_ = std::move(in.write);
  replies_ = std::move(out.read);
  complaints_ = std::move(err.read);
  set_nonblocking(complaints_.get());
  launch.on_denial = [this](const Denial& denial) {
    const std::lock_guard lock(mutex_);
    denials_.push_back(denial);
  };
  execution_ = isolation.start(std::move(launch));
  must({"identify", "/"});
}

ProbeRun::~ProbeRun() {
  if (!execution_) return;
  try {
    requests_.reset();
    if (wait_readable({execution_->ended_fd()}, Clock::now() + kProbeTimeout)) execution_->finish();
  } catch (const std::exception& error) {
    log::warn("cannot end doctor's probe: {}", error.what());
  }
}

ProbeRun::Answer ProbeRun::ask(const probe::Words& request) {
  if (!execution_) throw std::runtime_error(silence_);
  try {
    write_all(requests_.get(), probe::encode(request));
  } catch (const std::system_error&) {
    explain_silence(true);
  }
  const Deadline deadline = Clock::now() + kProbeTimeout;
  for (std::array<char, 4096> buffer{}; received_.size() < kLongestReply;) {
    if (const auto reply = probe::take_message(received_); reply && !reply->empty()) {
      return {std::stoi(reply->front()), {reply->begin() + 1, reply->end()}};
    }
    const auto ready = wait_readable({replies_.get(), execution_->ended_fd()}, deadline);
    const std::size_t size = ready == replies_.get() ? read_some(replies_.get(), buffer).value_or(0) : 0;
    if (size == 0) explain_silence(ready.has_value());
    received_.append(buffer.data(), size);
  }
  explain_silence(false);
}

probe::Words ProbeRun::must(const probe::Words& request) {
  Answer answer = ask(request);
  if (answer.ok()) return std::move(answer.words);
  throw std::runtime_error(
      fmt::format("the probe's `{}` failed: {}", join(request, " "), describe_error(answer.error)));
}

std::vector<Denial> ProbeRun::take_denials() {
  const std::lock_guard lock(mutex_);
  return std::exchange(denials_, {});
}

void ProbeRun::explain_silence(bool has_ended) {
  const std::unique_ptr<Execution> execution = std::move(execution_);
  silence_ = "the probe did not answer";
  if (has_ended && wait_readable({execution->ended_fd()}, Clock::now() + kProbeTimeout)) {
    const Exit exit = execution->finish();
    failure_ = exit.failure;
    silence_ = failure_ ? failure_->message : fmt::format("the probe exited with {}", exit.code.value_or(-1));
  }
  std::array<char, 512> buffer{};
  const std::string_view said = trim({buffer.data(), read_some(complaints_.get(), buffer).value_or(0)});
  if (!said.empty()) silence_ += ": " + printable(said);
  throw std::runtime_error(silence_);
}

}  // namespace trimus::worker
