#include "worker/workspace/git/process.h"

#include <array>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kKeptComplaint = 1024;
constexpr std::size_t kMostDenials = 20;
constexpr std::size_t kLongestRecord = 64 * kKiB;
constexpr std::chrono::milliseconds kCheckInterval{50};

// Runs of any account read what a script stores.
constexpr const char* kPrelude = R"(set -ef
umask 022
command -v git >/dev/null || { echo "the sandbox has no git; add it to sandbox.image or /usr/bin" >&2; exit 1; }
)";

Environment plain_git_environment() {
  return {{"GIT_ALLOW_PROTOCOL", ""},
          {"GIT_CONFIG_GLOBAL", "/dev/null"},
          {"GIT_CONFIG_NOSYSTEM", "1"},
          {"GIT_CONFIG_PARAMETERS",
           "'core.commitGraph=false' 'core.fsync=none' 'core.hooksPath=/dev/null' 'gc.auto=0' "
           "'maintenance.auto=false' 'pack.threads=4' 'transfer.unpackLimit=1'"},
          {"GIT_NO_REPLACE_OBJECTS", "1"},
          {"GIT_TERMINAL_PROMPT", "0"},
          {"LC_ALL", "C"}};
}

UniqueFd open_stream(UniqueFd& theirs) {
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.read.get());
  theirs = std::move(pipe.write);
  return std::move(pipe.read);
}

Isolation& isolation_for(const GitContext& context, const GitPlace& place) {
  if (place.host != nullptr) return *place.host;
  if (context.sandbox != nullptr) return *context.sandbox;
  throw std::runtime_error("git runs in a sandbox, and this worker has none (" + context.no_sandbox + ")");
}

// The local isolation refuses a limit that the host cannot enforce.
ResourceLimits enforceable(const ResourceLimits& limits, const AdapterSupport& support) {
  return {.memory = support.limits_memory ? limits.memory : std::nullopt,
          .cpus = support.limits_cpus ? limits.cpus : std::nullopt};
}

[[noreturn]] void throw_cut_short() { throw std::runtime_error("git's output ends too soon"); }

}  // namespace

GitPlace GitPlace::with(const Environment& more) const {
  GitPlace place = *this;
  for (const auto& [name, value] : more) place.environment[name] = value;
  return place;
}

GitProcess::GitProcess(const GitContext& context, const GitPlace& place, std::string_view script,
                       std::string_view input)
    : context_(context), denials_(kMostDenials), buffer_(64 * kKiB, '\0') {
  check_progress(context);
  Isolation& isolation = isolation_for(context, place);
  Launch launch{
      .run = RunId::generate(),
      .company = context.company(),
      .command = {"sh", "-c", kPrelude + std::string(script)},
      .environment = place.environment,
      .limits = place.host != nullptr ? enforceable(context.limits, isolation.support()) : context.limits,
      .mounts = place.mounts,
      .directory = "/",
      .in = memory_file("trimus-input", input),
      .on_denial = [this](const Denial& denial) { denials_.count(denial, wall_now()); },
      .on_progress = context.notice,
      // What a stopped run left is still collected.
      .stop_fd = context.run.stop_cause() ? -1 : context.run.stop_fd(),
      .start_by = context.deadline};
  launch.environment.merge(plain_git_environment());
  out_ = open_stream(launch.out);
  err_ = open_stream(launch.err);
  execution_ = isolation.start(std::move(launch));
}

std::optional<std::string> GitProcess::next(char end) {
  std::string record;
  while (!unread_.empty() || fill()) {
    const std::size_t found = unread_.find(end);
    record += unread_.substr(0, found);
    if (record.size() > kLongestRecord) throw std::runtime_error("git gave a name that is far too long");
    unread_.remove_prefix(found == std::string_view::npos ? unread_.size() : found + 1);
    if (found != std::string_view::npos) return record;
  }
  if (!record.empty()) throw_cut_short();
  return std::nullopt;
}

std::string GitProcess::expect(char end) {
  std::optional<std::string> record = next(end);
  if (!record) throw_cut_short();
  return std::move(*record);
}

void GitProcess::read(std::uint64_t size, const layer::Sink& take) {
  while (size > 0) {
    if (unread_.empty() && !fill()) throw_cut_short();
    const std::string_view piece = unread_.substr(0, size);
    unread_.remove_prefix(piece.size());
    size -= piece.size();
    take(piece);
  }
}

void GitProcess::finish(const layer::Sink& take) {
  while (!unread_.empty() || fill()) take(std::exchange(unread_, {}));
}

// False at the end of the output, if the script has ended well.
bool GitProcess::fill() {
  for (;;) {
    check_progress(context_);
    const std::optional<std::size_t> count = out_ ? read_some(out_.get(), buffer_) : std::nullopt;
    if (count > 0U) {
      unread_ = std::string_view(buffer_).substr(0, *count);
      return true;
    }
    if (count == 0U) out_.reset();
    if (exit_) {
      check_exit(*exit_);
      return false;
    }
    const auto ready =
        wait_readable({execution_->ended_fd(), out_.get(), err_.get()}, Clock::now() + kCheckInterval);
    if (ready == err_.get()) read_complaint();
    if (ready == execution_->ended_fd()) exit_ = execution_->finish();
  }
}

// A server can make git say any amount, so only the end is kept. False if there was nothing.
bool GitProcess::read_complaint() {
  if (!err_) return false;
  std::array<char, 4096> buffer{};
  const auto count = read_some(err_.get(), buffer);
  if (count == 0U) err_.reset();
  complaint_.append(buffer.data(), count.value_or(0));
  if (complaint_.size() > kKeptComplaint) {
    // From the start of a line, so that no secret is cut to where the redactor would miss it.
    complaint_.erase(0, complaint_.find('\n', complaint_.size() - kKeptComplaint));
  }
  return count > 0U;
}

void GitProcess::check_exit(const Exit& exit) {
  const DenialCounter::Changes denied = denials_.take_changes();
  for (const DenialTally& tally : denied.tallies) context_.run.journal().update_denial(tally);
  if (exit.code == 0) return;
  if (!denied.notices.empty()) throw std::runtime_error(denied.notices.front());
  if (exit.failure) throw std::runtime_error(exit.failure->message);
  while (read_complaint()) {
  }
  std::vector<std::string> lines;
  for (const std::string& line : split(complaint_, '\n')) {
    if (!trim(line).empty() && !line.starts_with("hint:")) lines.push_back(printable(trim(line)));
  }
  throw std::runtime_error(lines.empty() ? "git failed, and gave no reason" : join(lines, "; "));
}

void check_progress(const GitContext& context) {
  context.checkpoint();
  if (Clock::now() >= context.deadline) throw std::runtime_error("git took longer than the time allowed");
}

void refuse_on_failure(const std::string& lead, const std::function<void()>& step) {
  try {
    step();
  } catch (const RunRefused&) {
    throw;
  } catch (const Oversize&) {
    throw;
  } catch (const std::exception& error) {
    throw RunRefused({reason::kWorkspaceUnavailable, lead + ": " + error.what()});
  }
}

}  // namespace trimus::worker
