#include "worker/workspace/workspace.h"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "shared/archive/archive.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/time/sleep.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/run/run_log.h"
#include "worker/workspace/artifacts.h"
#include "worker/workspace/clone.h"
#include "worker/workspace/tree_reader.h"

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

[[noreturn]] void refuse_artifacts(std::uint64_t limit) {
  throw Oversize(fmt::format("together they are larger than {} (workspaces.max_result_size in worker.toml)",
                             format_size(limit)));
}

// A sparse file can be of any size, so this comes before any is read.
void check_total_size(const std::vector<archive::Selection>& selections, std::uint64_t limit) {
  std::uint64_t total = 0;
  for (const archive::Selection& selection : selections) {
    const Directory root(selection.root);
    TreeReader tree(root);
    for (const std::string& path : selection.paths) {
      const std::optional<Directory::Entry> entry = tree.find(path);
      if (entry && entry->is_file()) total += static_cast<std::uint64_t>(entry->status.st_size);
      if (total > limit) refuse_artifacts(limit);
    }
  }
}

// Returns the paths that could not be packed.
std::vector<std::string> pack_artifacts(std::vector<archive::Selection> selections, const fs::path& file,
                                        std::uint64_t limit, const Checkpoint& checkpoint) {
  try {
    return archive::pack(std::move(selections), create_file(file).get(),
                         {.limits = {.bytes = limit}, .progress = [&](auto) { checkpoint(); }})
        .skipped;
  } catch (const archive::TooLarge&) {
    refuse_artifacts(limit);
  }
}

// An artifact with the very name of one that was `sent` is replaced on purpose. The others that clash are
// lost.
std::vector<LeftOut> give_way_to_outbox(std::vector<std::string>& paths, const std::vector<std::string>& sent,
                                        RunLog& log) {
  const std::vector<std::string> clashes = remove_clashes(paths, sent);
  if (clashes.empty()) return {};
  log.notice(fmt::format("the outbox's files take the place of {} of the workspace's artifacts, such as {}",
                         clashes.size(), quote(log.redactor().redact(clashes.front()))));
  const std::set<std::string_view> replaced(sent.begin(), sent.end());
  std::vector<LeftOut> lost;
  for (const std::string& path : clashes) {
    if (!replaced.contains(path))
      lost.push_back({path, Omission::kUnsupported, "a file or directory of the outbox is in its way"});
  }
  return lost;
}

}  // namespace

// What the steps of collect() share.
struct Workspace::Collection {
  RunLog& log;
  SecretScanner scanner;
  Deadline deadline;
  Checkpoint checkpoint;
};

Workspace::Workspace(const WorkspaceHost& host, Conversations& conversations, const WorkspaceRequest& request)
    : host_(host),
      conversations_(conversations),
      run_(request.run),
      secrets_(request.conversation_secrets),
      notice_(request.notice),
      key_{run_.journal().company(),
           request.spec.continues ? request.spec.continues->conversation : run_.id()},
      root_(conversations.path_of(key_)),
      has_files_(request.spec.workspace.has_value()),
      has_base_(request.spec.continues ? fs::exists(base_path()) : wants_base(request.spec)),
      artifacts_(request.spec.artifacts),
      turn_{.run = run_.id(), .task = request.task, .adapter = request.spec.adapter} {
  if (request.spec.continues) {
    previous_ = conversations_.resume(key_, request.spec.continues->previous, wall_now());
  } else {
    conversations_.begin(key_);
  }
}

Workspace::~Workspace() {
  watcher_ = {};
  conversations_.release(key_);
}

void Workspace::prepare(const WorkspaceRequest& request) {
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

void Workspace::check_stop() const {
  if (const auto cause = run_.stop_cause()) throw RunRefused(*cause);
}

void Workspace::take_up(const WorkspaceRequest& request) {
  // Saved before the run starts, since the conversation outlives a reply that is cut off.
  secrets_.recall(secrets_file());
  secrets_.save(secrets_file());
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
  if (has_files_ && request.spec.workspace->upload && request.spec.continues->adds_files) add_files(request);
}

void Workspace::add_files(const WorkspaceRequest& request) {
  const Directory directory = open_files();
  // The new files will be the worker's. This has prepare() hand over the whole tree again, now or next turn.
  if (::geteuid() == 0) checked(::fchown(directory.fd(), 0, ::getegid()), "take back the workspace");
  const UniqueFd upload = download(request);
  unpack(upload, files());
  if (has_base_ && (turn_.base_commit || !base_until_stopped(base_path()).is_empty())) return;

  // These are the conversation's first files, so its patches must apply to them. They are recorded apart from
  // what earlier turns wrote, which the sender does not have.
  make_private_directory(scratch());
  const TemporaryDirectory work(scratch());
  make_private_directory(work.path() / "files");
  unpack(upload, work.path() / "files");
  base_until_stopped(work.path() / "base.git")
      .record(Directory(work.path() / "files"), Repository::Hash::sha1);
  remove_tree(base_path());
  fs::rename(work.path() / "base.git", base_path());
  has_base_ = true;
}

std::optional<Outbox> Workspace::open_outbox() const {
  if (!has_files_) return std::nullopt;
  std::optional<Directory> directory = Directory(root_).enter(outbox().filename(), Directory::Access::take);
  if (!directory) return std::nullopt;
  return Outbox(std::move(*directory));
}

Directory Workspace::open_files() const {
  std::optional<Directory> directory = Directory(root_).enter(files().filename(), Directory::Access::take);
  if (!directory) throw std::runtime_error("the run removed its workspace");
  return std::move(*directory);
}

Base Workspace::base_at(const fs::path& path, Deadline deadline, const Checkpoint& checkpoint) const {
  return {host_.git, path, {host_.config.max_result_size, deadline, checkpoint}};
}

Base Workspace::base_until_stopped(const fs::path& path) const {
  const Deadline deadline = Clock::now() + kTimeToRead;
  return base_at(path, deadline, [this, deadline] {
    check_stop();
    check_time(deadline);
  });
}

void Workspace::fill(const WorkspaceRequest& request) {
  const bool is_upload = request.spec.workspace->upload.has_value();
  if (is_upload) {
    unpack(download(request), files());
  } else if (request.spec.workspace->git) {
    clone(request);
  }
  const Base first = base_until_stopped(base_path());
  first.record(open_files(), Repository::hash_of(turn_.base_commit.value_or("")));
  if (is_upload) first.make_repository_of(files());
  measure_tree(root_, host_.config.max_size, Directory::Access::borrow, [this] { check_stop(); });
}

UniqueFd Workspace::download(const WorkspaceRequest& request) const {
  UniqueFd upload = create_file(root_ / "upload");
  fs::remove(root_ / "upload");
  request.download(*request.spec.workspace->upload, upload.get());
  return upload;
}

void Workspace::unpack(const UniqueFd& upload, const fs::path& target) const {
  checked(::lseek(upload.get(), 0, SEEK_SET), "rewind the upload");
  try {
    archive::unpack(upload.get(), target,
                    {.limits = {.bytes = host_.config.max_size}, .progress = [this](auto) { check_stop(); }});
  } catch (const archive::TooLarge& error) {
    throw Oversize(
        fmt::format("the upload does not fit: {} (workspaces.max_size in worker.toml)", error.what()));
  }
}

void Workspace::clone(const WorkspaceRequest& request) {
  const GitSource& source = *request.spec.workspace->git;
  try {
    if (host_.no_sandbox) {
      throw std::runtime_error("git runs in a sandbox, and this worker has none (" + *host_.no_sandbox +
                               "); mend that, or use --workspace");
    }
    notice_("cloning " + source.url);
    if (const auto account = sandbox_account(host_.sandbox_user)) give_tree(files(), *account);
    turn_.base_commit = clone_repository(request, host_.config, host_.sandbox, host_.clone_limits, files());
  } catch (const RunRefused&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw RunRefused(
        {reason::kWorkspaceUnavailable, fmt::format("cannot clone {}: {}", source.url, error.what())});
  }
  if (!turn_.base_commit)
    notice_("the repository has no default branch, so the workspace is empty; try --ref");
}

void Workspace::watch_size(const std::stop_token& stop) const {
  for (Clock::duration pause = kShortestPause; sleep_for(stop, pause);) {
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

std::vector<Mount> Workspace::mounts() const {
  if (!is_mounted()) return {};
  return {{files(), kWorkspacePath, true}, {home(), kWorkspaceHome, true}, {outbox(), kOutboxPath, true}};
}

fs::path Workspace::directory() const {
  if (!has_files_) return {};
  return is_confined() ? kWorkspacePath : files();
}

Environment Workspace::environment() const {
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

void Workspace::collect(Outcome& outcome, RunLog& log) {
  watcher_ = {};
  const Deadline deadline = Clock::now() + kTimeToRead;
  const Collection collection{log, SecretScanner(secrets_.kept_from_files()), deadline,
                              [deadline] { check_time(deadline); }};
  may_be_kept_ = try_to_collect(std::nullopt, outcome, log, [&] {
    turn_.size = measure_tree(root_, host_.config.max_size, Directory::Access::take, collection.checkpoint);
  });
  if (!may_be_kept_) conversations_.forget(key_);
  if (has_base_) try_to_collect(Omission::Part::patch, outcome, log, [&] { collect_patch(collection); });
  if (has_files_)
    try_to_collect(Omission::Part::artifacts, outcome, log, [&] { collect_artifacts(collection); });
  try_to_collect(Omission::Part::result, outcome, log, [&] { collect_outbox(outcome); });
  if (!turn_.base_commit) return;
  if (!outcome.result) outcome.result.emplace();
  outcome.result->base_commit = turn_.base_commit;
}

void Workspace::collect_patch(const Collection& collection) {
  make_private_directory(scratch());
  const TemporaryDirectory work(scratch());
  const fs::path patch = work.path() / "patch";
  const Base first = base_at(base_path(), collection.deadline, collection.checkpoint);
  std::vector<LeftOut> left_out =
      first.write_patch(open_files(), collection.scanner, work.path(), create_file(patch).get());
  turn_.had_changes = fs::file_size(patch) > 0;
  // A patch holds every turn, and lacks what was left out.
  if (left_out.empty() && !(previous_ && previous_->had_changes)) changed_files_ = turn_.had_changes;
  report_left_out(Omission::Part::patch, std::move(left_out), collection.log);
  run_.journal().attach_file(FileKind::patch, patch);
  // It names no task, since a peer that copies this log knows that task by another id.
  if (previous_ && previous_->had_changes) collection.log.notice("this patch holds every turn");
}

void Workspace::collect_artifacts(const Collection& collection) const {
  const Checkpoint& checkpoint = collection.checkpoint;
  Artifacts found = artifacts_.empty() ? Artifacts() : find_artifacts(open_files(), artifacts_, checkpoint);
  for (const std::string& pattern : found.unmatched)
    collection.log.notice("no file matches the artifact " + quote(pattern));
  const std::optional<Outbox> box = open_outbox();
  Artifacts in_outbox = box ? box->files(checkpoint) : Artifacts();
  std::vector<std::string>& sent = in_outbox.paths;
  std::vector<LeftOut> left_out = give_way_to_outbox(found.paths, sent, collection.log);
  for (std::string& path : in_outbox.repositories)
    left_out.push_back({std::move(path), Omission::kUnsupported, "artifacts never hold a .git"});
  for (std::string& name : box ? box->stray_entries() : std::vector<std::string>()) {
    left_out.push_back({std::move(name), Omission::kUnsupported,
                        "in $TRIMUS_OUTBOX, only question, text, data.json and files/ are read"});
  }
  std::vector<archive::Selection> selections;
  if (!found.paths.empty()) selections.push_back({files(), std::move(found.paths)});
  if (!sent.empty()) selections.push_back({outbox() / Outbox::kFiles, std::move(sent)});

  if (collection.scanner.has_secrets()) {
    check_total_size(selections, host_.config.max_result_size);
    const Base first = base_at(base_path(), collection.deadline, checkpoint);
    for (archive::Selection& selection : selections) {
      const Directory root(selection.root);
      const bool has_originals = has_base_ && selection.root == files();
      Withholding withholding(collection.scanner, root,
                              has_originals ? first.originals() : Withholding::Originals(), checkpoint);
      std::ranges::move(withholding.from_list(selection.paths), std::back_inserter(left_out));
    }
    std::erase_if(selections, [](const archive::Selection& selection) { return selection.paths.empty(); });
  }
  if (!selections.empty()) {
    make_private_directory(scratch());
    const TemporaryDirectory work(scratch());
    const fs::path packed = work.path() / "artifacts";
    for (std::string& path :
         pack_artifacts(std::move(selections), packed, host_.config.max_result_size, checkpoint))
      left_out.push_back(
          {std::move(path), Omission::kUnsupported, "its path is too long, or it cannot be read"});
    run_.journal().attach_file(FileKind::artifacts, packed);
  }
  report_left_out(Omission::Part::artifacts, std::move(left_out), collection.log);
}

void Workspace::collect_outbox(Outcome& outcome) const {
  const std::optional<Outbox> box = open_outbox();
  if (!box) return;
  Outbox::Messages left = box->messages();
  if (!left.question && !left.text && !left.data) return;
  RunResult& result = outcome.result ? *outcome.result : outcome.result.emplace();
  if (left.question) result.question = std::move(left.question);
  if (left.text) result.text = std::move(left.text);
  result.data = std::move(left.data);
}

bool Workspace::keep() {
  if (!may_be_kept_) return false;
  turn_.ended_at = wall_now();
  try {
    secrets_.save(secrets_file());
    if (conversations_.keep(key_, turn_)) return true;
  } catch (const std::exception& error) {
    log::warn("cannot keep the conversation of run {}: {}", run_.id().str(), error.what());
  }
  conversations_.forget(key_);
  return false;
}

}  // namespace trimus::worker
