#include "worker/workspace/held_workspace.h"

#include <fcntl.h>

#include <algorithm>

#include "shared/archive/archive.h"
#include "shared/log.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/workspace/artifacts.h"
#include "worker/workspace/clone.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

// For the base, and for all that is collected.
constexpr auto kTimeToRead = 10min;
constexpr Clock::duration kShortestPause = 500ms;
constexpr Clock::duration kLongestPause = 30s;
// The pause after a measurement, as a multiple of the time that it took.
constexpr int kRestRatio = 10;
constexpr const char* kOutboxPath = "/outbox";

void check_time(Deadline deadline) {
  if (Clock::now() < deadline) return;
  throw std::runtime_error("reading the workspace took longer than " + format_duration(kTimeToRead));
}

UniqueFd create_file(const fs::path& path) { return open_file(path, O_RDWR | O_CREAT | O_EXCL); }

// An agent that was sent no files still returns those that it writes, as a patch to nothing.
bool wants_base(const TaskSpec& spec) {
  return spec.workspace &&
         (spec.workspace->upload || spec.workspace->git || (spec.interactive && cli_of(spec.adapter)));
}

}  // namespace

HeldWorkspace::HeldWorkspace(const WorkspaceHost& host, Conversations& conversations,
                             const WorkspaceRequest& request)
    : host_(host),
      conversations_(conversations),
      run_(request.run),
      notice_(request.notice),
      key_{run_.journal().company(),
           request.spec.continues ? request.spec.continues->conversation : run_.id()},
      root_(conversations.path_of(key_)),
      has_files_(request.spec.workspace.has_value()),
      has_base_(request.spec.continues ? fs::exists(root_ / "base.git") : wants_base(request.spec)),
      artifacts_(request.spec.artifacts),
      turn_{.run = run_.id(), .task = request.task, .adapter = request.spec.adapter} {
  if (request.spec.continues) {
    previous_ = conversations_.resume(key_, request.spec.continues->previous, wall_now());
  } else {
    conversations_.begin(key_);
  }
}

HeldWorkspace::~HeldWorkspace() {
  watcher_ = {};
  conversations_.release(key_);
}

void HeldWorkspace::prepare(const WorkspaceRequest& request) {
  if (previous_ && previous_->adapter != turn_.adapter) {
    throw RunRefused(
        {reason::kConversationUnavailable,
         fmt::format("this conversation began under {}, and the worker would now run it under {}; "
                     "start a new task",
                     to_string(previous_->adapter), to_string(turn_.adapter))});
  }
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch_size(stop); });
  std::vector<fs::path> the_runs{session_directory()};
  if (has_files_) the_runs.push_back(files());
  if (is_mounted()) the_runs.push_back(home());

  if (previous_) {
    take_up(request);
  } else {
    make_private_directory(private_directory());
    for (const fs::path& directory : the_runs) make_private_directory(directory);
    if (has_base_) fill(request);
  }
  if (has_files_) {
    remove_tree(outbox());
    make_private_directory(outbox());
    the_runs.push_back(outbox());
  }
  if (::geteuid() != 0) return;
  const Account owner = is_confined() ? *sandbox_account(host_.sandbox_user) : Account{0, ::getegid()};
  for (const fs::path& directory : the_runs) {
    struct stat status{};
    checked(::lstat(directory.c_str(), &status), "examine", directory.native());
    if (S_ISDIR(status.st_mode) && status.st_uid != owner.user) give_tree(directory, owner);
  }
}

void HeldWorkspace::check_stop() const {
  if (const auto cause = run_.stop_cause()) throw RunRefused(*cause);
}

void HeldWorkspace::take_up(const WorkspaceRequest& request) {
  if (previous_->unfinished_reply) {
    notice_(
        fmt::format("an earlier reply, task {}, was cut off; the files and the agent's session may hold part "
                    "of its work, so check this turn's patch",
                    previous_->unfinished_reply->str()));
  }
  conversations_.mark_begun(key_, turn_.task);
  turn_.base_commit = previous_->base_commit;
  remove_tree(scratch());  // A worker that was killed may have left it.
  turn_.number = previous_->number + 1;
  if (!has_files_ || !request.spec.workspace->upload || !request.spec.continues->adds_files) return;
  const Directory directory = open_files();
  // The new files will be the worker's. This has prepare() hand over the whole tree again, now or next turn.
  if (::geteuid() == 0) checked(::fchown(directory.fd(), 0, ::getegid()), "take back the workspace");
  unpack(request, [this] { check_stop(); });
}

std::optional<Outbox> HeldWorkspace::open_outbox() const {
  if (!has_files_) return std::nullopt;
  std::optional<Directory> directory = Directory(root_).enter(outbox().filename(), Directory::Access::take);
  if (!directory) return std::nullopt;
  return Outbox(std::move(*directory));
}

Directory HeldWorkspace::open_files() const {
  std::optional<Directory> directory = Directory(root_).enter(files().filename(), Directory::Access::take);
  if (!directory) throw std::runtime_error("the run removed its workspace");
  return std::move(*directory);
}

Base HeldWorkspace::base(Deadline deadline, const Checkpoint& checkpoint) const {
  return {host_.git, root_ / "base.git", {host_.config.max_result_size, deadline, checkpoint}};
}

void HeldWorkspace::fill(const WorkspaceRequest& request) {
  const Checkpoint until_stopped = [this] { check_stop(); };
  const bool is_upload = request.spec.workspace->upload.has_value();
  if (is_upload) {
    unpack(request, until_stopped);
  } else if (request.spec.workspace->git) {
    clone(request);
  }
  const Deadline deadline = Clock::now() + kTimeToRead;
  const Base first = base(deadline, [&] {
    check_stop();
    check_time(deadline);
  });
  first.record(open_files(), Repository::hash_of(turn_.base_commit.value_or("")));
  if (is_upload) first.make_repository_of(files());
  measure_tree(root_, host_.config.max_size, Directory::Access::borrow, until_stopped);
}

void HeldWorkspace::unpack(const WorkspaceRequest& request, const Checkpoint& checkpoint) const {
  const UniqueFd upload = create_file(root_ / "upload");
  fs::remove(root_ / "upload");
  request.download(*request.spec.workspace->upload, upload.get());
  checked(::lseek(upload.get(), 0, SEEK_SET), "rewind the upload");
  try {
    archive::unpack(upload.get(), files(),
                    {.limits = {.bytes = host_.config.max_size}, .progress = [&](auto) { checkpoint(); }});
  } catch (const archive::TooLarge& error) {
    throw Oversize(
        fmt::format("the upload does not fit: {} (workspaces.max_size in worker.toml)", error.what()));
  }
}

void HeldWorkspace::clone(const WorkspaceRequest& request) {
  const GitSource& source = *request.spec.workspace->git;
  try {
    if (host_.no_sandbox) {
      throw std::runtime_error("git runs in a sandbox, and this worker has none (" + *host_.no_sandbox +
                               "); mend that, or use --workspace");
    }
    notice_("cloning " + source.url);
    if (const auto account = sandbox_account(host_.sandbox_user)) give_tree(files(), *account);
    turn_.base_commit = clone_repository(request, host_.sandbox, host_.clone_limits, files());
  } catch (const RunRefused&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw RunRefused(
        {reason::kWorkspaceUnavailable, fmt::format("cannot clone {}: {}", source.url, error.what())});
  }
  if (!turn_.base_commit)
    notice_("the repository has no default branch, so the workspace is empty; try --ref");
}

void HeldWorkspace::watch_size(const std::stop_token& stop) const {
  const Event stopped;
  const std::stop_callback wake(stop, [&] { stopped.set(); });
  for (Clock::duration pause = kShortestPause; !stopped.wait_until(Clock::now() + pause);) {
    const Deadline started = Clock::now();
    try {
      measure_tree(root_, host_.config.max_size, Directory::Access::borrow, [&] {
        if (stop.stop_requested()) throw std::runtime_error("the run has ended");
      });
    } catch (const Oversize& excess) {
      run_.request_stop({reason::kWorkspaceSize, excess.what()});
      return;
    } catch (const std::exception& error) {
      // The run changes the tree meanwhile, so one measurement may fail where the next does not.
      log::debug("cannot measure the workspace of run {}: {}", run_.id().str(), error.what());
    }
    pause = std::clamp((Clock::now() - started) * kRestRatio, kShortestPause, kLongestPause);
  }
}

std::vector<Mount> HeldWorkspace::mounts() const {
  if (!is_mounted()) return {};
  return {{files(), kWorkspacePath, true}, {home(), kWorkspaceHome, true}, {outbox(), kOutboxPath, true}};
}

fs::path HeldWorkspace::directory() const {
  if (!has_files_) return {};
  return is_confined() ? kWorkspacePath : files();
}

Environment HeldWorkspace::environment() const {
  if (!has_files_) return {};
  const std::string turn = std::to_string(turn_.number);
  if (!is_confined()) return {{"TRIMUS_OUTBOX", outbox()}, {"TRIMUS_TURN", turn}};
  return {{"TRIMUS_OUTBOX", kOutboxPath},
          {"TRIMUS_TURN", turn},
          {"HOME", kWorkspaceHome},
          // The system is read-only, so these send `pip install` and `npm install --global` to HOME.
          {"PIP_BREAK_SYSTEM_PACKAGES", "1"},
          {"NPM_CONFIG_PREFIX", fmt::format("{}/.local", kWorkspaceHome)}};
}

void HeldWorkspace::collect(Outcome& outcome) {
  watcher_ = {};
  const Deadline deadline = Clock::now() + kTimeToRead;
  const Checkpoint checkpoint = [deadline] { check_time(deadline); };
  const auto attempt = [&](const std::string& lead, const auto& step) {
    Failure failure;
    try {
      step();
      return true;
    } catch (const BadResult& error) {
      failure = {reason::kBadResult, lead + error.what()};
    } catch (const Oversize& error) {
      failure = {reason::kWorkspaceSize, lead + error.what()};
    } catch (const std::exception& error) {
      failure = {reason::kWorkspaceUnavailable, lead + printable(error.what())};
    }
    if (outcome.state == State::succeeded) {
      outcome.state = State::failed;
      outcome.failure = failure;
    } else if (outcome.failure != failure) {
      notice_(failure.message);
    }
    return false;
  };

  may_be_kept_ = attempt("", [&] {
    turn_.size = measure_tree(root_, host_.config.max_size, Directory::Access::take, checkpoint);
  });
  if (!may_be_kept_) conversations_.forget(key_);
  if (has_base_) attempt("there is no patch: ", [&] { collect_patch(deadline, checkpoint); });
  if (has_files_) attempt("there are no artifacts: ", [&] { collect_artifacts(checkpoint); });
  attempt("", [&] { collect_outbox(outcome); });
  if (!turn_.base_commit) return;
  if (!outcome.result) outcome.result.emplace();
  outcome.result->base_commit = turn_.base_commit;
}

void HeldWorkspace::collect_patch(Deadline deadline, const Checkpoint& checkpoint) {
  make_private_directory(scratch());
  const TemporaryDirectory work(scratch());
  const fs::path patch = work.path() / "patch";
  const Base first = base(deadline, checkpoint);
  for (const std::string& omitted : first.write_patch(open_files(), work.path(), create_file(patch).get())) {
    notice_("the patch leaves out " + omitted);
  }
  turn_.had_changes = fs::file_size(patch) > 0;
  run_.journal().attach_file(FileKind::patch, patch);
  // It names no task, since a peer that copies this log knows that task by another id.
  if (previous_ && previous_->had_changes) notice_("this patch holds every turn");
}

void HeldWorkspace::collect_artifacts(const Checkpoint& checkpoint) const {
  Artifacts found = artifacts_.empty() ? Artifacts() : find_artifacts(open_files(), artifacts_, checkpoint);
  for (const std::string& pattern : found.unmatched)
    notice_("no file matches the artifact " + quote(pattern));
  const std::optional<Outbox> box = open_outbox();
  std::vector<std::string> sent = box ? box->files(checkpoint) : std::vector<std::string>();
  if (const std::vector<std::string> lost = remove_clashes(found.paths, sent); !lost.empty()) {
    notice_(fmt::format("the outbox's files take the place of {} of the workspace's artifacts, such as {}",
                        lost.size(), quote(lost.front())));
  }
  std::vector<archive::Selection> selections;
  if (!found.paths.empty()) selections.push_back({files(), std::move(found.paths)});
  if (!sent.empty()) selections.push_back({outbox() / Outbox::kFiles, std::move(sent)});
  if (selections.empty()) return;
  make_private_directory(scratch());
  const TemporaryDirectory work(scratch());
  const fs::path packed = work.path() / "artifacts";
  try {
    archive::pack(
        std::move(selections), create_file(packed).get(),
        {.limits = {.bytes = host_.config.max_result_size}, .progress = [&](auto) { checkpoint(); }});
  } catch (const archive::TooLarge&) {
    throw Oversize(fmt::format("together they are larger than {} (workspaces.max_result_size in worker.toml)",
                               format_size(host_.config.max_result_size)));
  }
  run_.journal().attach_file(FileKind::artifacts, packed);
}

void HeldWorkspace::collect_outbox(Outcome& outcome) const {
  const std::optional<Outbox> box = open_outbox();
  if (!box) return;
  if (const auto stray = box->stray_entry()) notice_(*stray);
  Outbox::Messages left = box->messages();
  if (!left.question && !left.text && !left.data) return;
  RunResult& result = outcome.result ? *outcome.result : outcome.result.emplace();
  if (left.question) result.question = std::move(left.question);
  if (left.text) result.text = std::move(left.text);
  result.data = std::move(left.data);
}

bool HeldWorkspace::keep() {
  if (!may_be_kept_) return false;
  turn_.ended_at = wall_now();
  try {
    if (conversations_.keep(key_, turn_)) return true;
  } catch (const std::exception& error) {
    log::warn("cannot keep the conversation of run {}: {}", run_.id().str(), error.what());
  }
  conversations_.forget(key_);
  return false;
}

}  // namespace trimus::worker
