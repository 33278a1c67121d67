// Makes a workspace ready for its run, and keeps it for a reply.
#include "worker/workspace/workspace.h"

#include <fcntl.h>

#include <algorithm>
#include <future>

#include "shared/archive/archive.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/isolation/sandbox_root.h"
#include "worker/workspace/cache/git_directory.h"
#include "worker/workspace/cache/layer_packs.h"

namespace trimus::worker {
namespace {

constexpr const char* kOutboxPath = "/outbox";

// An agent that was sent no files still returns those that it writes, as a patch to nothing.
bool wants_patch(const TaskSpec& spec) {
  return spec.workspace && (spec.workspace->has_source() || (spec.interactive && cli_of(spec.adapter)));
}

}  // namespace

Workspace::Workspace(const WorkspaceHost& host, WorkspaceRequest request)
    : host_(host),
      request_(std::move(request)),
      key_{request_.run.journal().company(),
           request_.spec.continues ? request_.spec.continues->conversation : request_.run.id()},
      root_(host_.conversations.path_of(key_)),
      has_files_(request_.spec.workspace.has_value()),
      space_(host_.guard, request_.run, root_, host_.config.max_size),
      deadline_(Clock::now() + request_.spec.timeout),
      check_stop_([this] {
        space_.check();
        if (request_.cut_off != nullptr) return;  // It has been stopped, and its work is still wanted.
        if (const auto cause = request_.run.stop_cause()) throw RunRefused(*cause);
      }),
      turn_{.run = request_.run.id(), .task = request_.task, .adapter = request_.spec.adapter} {
  if (request_.cut_off != nullptr) return;
  if (request_.spec.continues) {
    previous_ = host_.conversations.resume(key_, request_.spec.continues->previous, wall_now());
    space_.holds({.bytes = previous_->size});
  } else {
    host_.conversations.begin(key_);
  }
}

Workspace::~Workspace() {
  if (request_.cut_off != nullptr) return;
  space_.end_watch();
  give_back();
  RunNote::remove(root_);
  place_.reset();
  host_.conversations.release(key_);
  setup_.reset();
  origin_.reset();
  turn_.pinned.clear();
  previous_.reset();
  host_.cache.trim();
}

void Workspace::prepare() {
  if (previous_ && previous_->adapter != turn_.adapter) {
    throw RunRefused(
        {reason::kConversationUnavailable,
         fmt::format("this conversation began under {}, and the worker would now run it under {}; "
                     "start a new task",
                     to_string(previous_->adapter), to_string(turn_.adapter))});
  }
  std::vector<fs::path> the_runs{session_directory()};
  if (is_mounted()) the_runs.push_back(home());
  if (previous_) {
    take_up();
  } else {
    make_private_directory(private_directory());
    for (const fs::path& directory : the_runs) make_private_directory(directory);
    if (has_files_) begin();
  }
  remove_tree(scratch());
  if (has_files_) {
    remove_tree(outbox());
    make_private_directory(outbox());
    the_runs.insert(the_runs.end(), {files(), outbox()});
  }
  if (has_files_) {
    // A secret may have another value by the time that a worker which was killed starts again.
    request_.conversation_secrets.save(secrets_file());
    RunNote note{turn_.run, turn_.task, turn_.adapter, turn_.base_commit, fs::exists(secrets_file())};
    if (!is_confined()) note.lent_keys = request_.conversation_secrets.digest_of_workers_own(turn_.run.str());
    note.save(root_);
  }
  space_.watch();
  if (::geteuid() != 0) return;
  const Account account = owner().value_or(Account{0, ::getegid()});
  for (const fs::path& directory : the_runs) {
    struct stat status{};
    checked(::lstat(directory.c_str(), &status), "examine", directory.native());
    if (S_ISDIR(status.st_mode) && status.st_uid != account.user) give_tree(directory, account);
  }
}

bool Workspace::has_files_in(const fs::path& root) {
  return fs::exists(root / "files") || fs::exists(root / "kept");
}

// A layer's ids are only what it claims, so another's files could pass for the submitter's own, or for what a
// setup left.
Checkouts::Owner Workspace::checkout_owner() const {
  const bool is_anothers = origin_ && origin_->changes;
  return {key_.company, (is_anothers ? "from a task for " : "") + request_.submitter, is_confined()};
}

std::optional<Account> Workspace::owner() const {
  return is_confined() ? sandbox_account(host_.sandbox_user) : std::nullopt;
}

GitContext Workspace::git_context(const Checkpoint& checkpoint, Deadline deadline) const {
  remove_tree(scratch());
  make_private_directory(scratch());
  return {.run = request_.run,
          .cache = host_.cache,
          .config = host_.config,
          .sandbox = host_.no_sandbox ? nullptr : &host_.sandbox,
          .no_sandbox = host_.no_sandbox.value_or(""),
          .owner = sandbox_account(host_.sandbox_user),
          .limits = host_.git_limits,
          .deadline = deadline,
          .notice = request_.notice,
          .checkpoint = checkpoint,
          .scratch = scratch()};
}

void Workspace::begin() {
  take_place();
  if (!wants_patch(request_.spec)) {
    find_setup();
    return make_private_directory(files());
  }
  origin_ = Origin::fetch(request_, git_context(check_stop_, deadline_));
  const WorkspaceSpec& spec = *request_.spec.workspace;
  const History* history = origin_->top_history();
  if (spec.git && history != nullptr && !history->head.empty()) turn_.base_commit = history->head.hex();
  start_ = origin_->source.tree();
  std::future<void> packs = std::async(std::launch::async, [this] { link_objects(); });
  find_setup();
  suspecting_setup([&] {
    check_out();
    if (!origin_->source.layers.empty() || history != nullptr) make_repositories();
  });
  packs.get();
  origin_->save(origin_file());
}

void Workspace::link_objects() const {
  if (origin_->reads_layers()) link_packs(origin_->source, start_, objects(), check_stop_);
}

void Workspace::check_out() {
  const Source all{origin_ ? origin_->layers() : std::vector<StoredLayer>()};
  std::optional<layer::Tree> changed;
  if (origin_ && origin_->changes) changed = all.tree();
  // A volume may hold what was built from other files, and a build tool would go by the times.
  const bool is_all_new = !request_.spec.volumes.empty() && !request_.spec.workspace->upload;
  if (is_all_new) {
    if (!changed) changed = start_;
    for (const std::int64_t now = now_in_nanoseconds(); layer::Entry& entry : *changed) entry.mtime = now;
  }
  std::vector<const layer::Layer*> contents = all.opened();
  std::vector<mode_t> modes;
  if (setup_) {
    TreeWithModes whole = setup_->snapshot.laid_over(changed.value_or(start_), is_all_new);
    changed = std::move(whole.tree);
    modes = std::move(whole.modes);
    contents.insert(contents.begin(), setup_->stored.layer.get());
  }
  const layer::Tree& target = changed ? *changed : start_;
  if (layer::size_of(target) > host_.config.max_size || target.size() * kKiB > host_.config.max_size) {
    throw Oversize(fmt::format(
        "the upload does not fit: the files hold more than {} (workspaces.max_size in worker.toml)",
        format_size(host_.config.max_size)));
  }
  // It is files() only once it is whole, for a worker that starts again.
  const fs::path unfinished = root_ / "unfinished";
  remove_tree(unfinished);
  checkout_ = host_.checkouts.take(checkout_owner(), target, unfinished);
  reserve_for(target, checkout_);
  checkout_.sync(unfinished, target, contents, owner(), check_stop_, modes);
  fs::rename(unfinished, files());
}

void Workspace::reserve_for(const layer::Tree& target, const Checkout& checkout) {
  constexpr std::uint64_t kUsualBlock = 4 * kKiB;
  std::uint64_t bytes = 0;
  for (const layer::Entry& entry : target) bytes += (entry.version.size / kUsualBlock + 1) * kUsualBlock;
  space_.add({checkout.disk_size(), checkout.entry_count()});
  space_.reserve({excess(bytes, checkout.disk_size()), excess(target.size(), checkout.entry_count())},
                 check_stop_);
}

void Workspace::make_repositories() {
  GitDirectory place{files(),
                     checkout_,
                     origin_->source.hash(),
                     {},
                     origin_->ignore_rules(),
                     owner(),
                     request_.isolation.mapped_id()};
  for (const Mount& mount : object_mounts())
    place.alternates.push_back(is_confined() ? mount.target : mount.source);
  for (const History& history : origin_->source.histories) write_git_directory(place, history);
  const History* history = origin_->top_history();
  origin_->first_commit = history != nullptr ? history->head : write_git_directory(place, start_);
  if (setup_) setup_->snapshot.write_git_files(files(), *setup_->stored.layer, owner());
  // A run could work in a submodule alone, so those are always looked at.
  if (origin_->source.histories.size() <= 1) git_as_written_ = scan_tree(Directory(files() / ".git"), {});
}

void Workspace::take_up() {
  // Saved before the run starts, since the conversation outlives a reply that is cut off.
  request_.conversation_secrets.recall(secrets_file());
  request_.conversation_secrets.save(secrets_file());
  if (previous_->unfinished_reply) {
    request_.notice(
        fmt::format("an earlier reply, task {}, was cut off; the files and the agent's session may hold part "
                    "of its work, so check this turn's patch",
                    previous_->unfinished_reply->str()));
  }
  host_.conversations.mark_begun(key_, turn_.task, previous_->pinned);
  turn_.base_commit = previous_->base_commit;
  turn_.number = previous_->number + 1;
  if (!has_files_) return;
  take_place();

  const fs::path old_base = root_ / "base.git";
  if (fs::exists(origin_file())) {
    origin_ = Origin::load(origin_file(), host_.cache, key_.company);
  } else if (fs::exists(old_base)) {
    Origin origin = Origin::from_repository(old_base, host_.git, git_context(check_stop_, deadline_));
    if (turn_.base_commit) origin.first_commit = layer::ObjectId::from_hex(*turn_.base_commit);
    adopt(std::move(origin));
  }
  remove_tree(old_base);
  restore_files();
  if (request_.spec.continues->adds_files) add_files();
  if (origin_) link_objects();
}

void Workspace::restore_files() {
  if (origin_) start_ = origin_->source.tree();
  if (origin_ && origin_->setup) setup_ = {*origin_->setup, SetupSnapshot::read(*origin_->setup->layer)};
  check_out_home();
  if (origin_ && !fs::exists(fs::symlink_status(files()))) check_out();
  Checkout::restore(files(), kept());
}

void Workspace::take_up_cut_off() {
  RunNote& note = request_.cut_off->note;
  // A confined run's repository must not be read without confinement.
  if (request_.cut_off->key != key_ || note.adapter != turn_.adapter || !has_files_)
    throw std::runtime_error("it would no longer run the task in the same way");
  note.begin_recovery(root_);
  if (note.has_sealed_secrets && !fs::exists(secrets_file()))
    throw std::runtime_error("its record of the run's secrets is gone, so it could not withhold them");
  if (!note.lent_keys.empty() &&
      note.lent_keys != request_.conversation_secrets.digest_of_workers_own(turn_.run.str())) {
    throw std::runtime_error("its own provider key has changed, so it could not withhold the earlier one");
  }
  request_.conversation_secrets.recall(secrets_file());
  turn_.base_commit = note.base_commit;
  remove_tree(scratch());
  if (fs::exists(origin_file())) origin_ = Origin::load(origin_file(), host_.cache, key_.company);
  restore_files();
}

// For a conversation that has its files already.
void Workspace::adopt(Origin origin) {
  host_.conversations.mark_begun(key_, turn_.task, origin.items());
  origin.save(origin_file());
  origin_ = std::move(origin);
}

void Workspace::add_files() {
  const std::optional<std::string>& sha256 = request_.spec.workspace->upload;
  if (!sha256) throw InvalidInput("a reply can bring files only as a tar archive, in workspace.upload");
  const GitContext context = git_context(check_stop_, deadline_);
  // The new files will be the worker's. This has prepare() hand over the whole tree again, now or next turn.
  if (::geteuid() == 0) checked(::fchown(open_own(files()).fd(), 0, ::getegid()), "take back the workspace");
  const UniqueFd upload = open_file(scratch() / "upload", O_RDWR | O_CREAT | O_EXCL);
  request_.download(*sha256, upload.get(), check_stop_);
  try {
    archive::unpack(
        upload.get(), files(),
        {.limits = {.bytes = host_.config.max_size}, .progress = [this](auto) { check_stop_(); }});
  } catch (const archive::TooLarge& error) {
    throw Oversize(
        fmt::format("the upload does not fit: {} (workspaces.max_size in worker.toml)", error.what()));
  }
  if (turn_.base_commit || !start_.empty()) return;

  // These are the conversation's first files, so its patches must apply to them, and not to what earlier
  // turns wrote, which the sender does not have.
  adopt(Origin::from_archive(upload.get(), request_, context));
  start_ = origin_->source.tree();
  checkout_ = {};
}

std::vector<Mount> Workspace::object_mounts() const {
  std::vector<Mount> mounts;
  for (const fs::path& directory : origin_ ? origin_->object_directories(objects()) : std::vector<fs::path>())
    mounts.push_back({directory, fmt::format("/git-objects/{}", mounts.size())});
  return mounts;
}

std::vector<Mount> Workspace::mounts() const {
  if (!is_mounted()) return {};
  std::vector<Mount> mounts = object_mounts();
  mounts.insert(
      mounts.begin(),
      {{files(), kWorkspacePath, true}, {home(), kWorkspaceHome, true}, {outbox(), kOutboxPath, true}});
  if (has_tmp()) mounts.push_back({tmp(), "/tmp", true});
  return mounts;
}

// A task that states a size gets a tmpfs of that size.
bool Workspace::has_tmp() const {
  return has_files_ && is_confined() && !request_.spec.config.limits.tmp_size;
}

void Workspace::renew_tmp() const {
  if (!has_tmp()) return;
  remove_tree(tmp());
  make_private_directory(tmp());
  if (const std::optional<Account> account = owner()) give_tree(tmp(), *account);
  fs::permissions(tmp(), fs::perms::all | fs::perms::sticky_bit);
}

void Workspace::remove_tmp() const noexcept {
  try {
    remove_tree(tmp());
  } catch (const std::exception& error) {
    log::warn("cannot remove the /tmp of run {}: {}", request_.run.id().str(), error.what());
  }
}

fs::path Workspace::directory() const {
  if (!has_files_) return {};
  if (is_confined()) return kWorkspacePath;
  return place_ ? place_->path() / files().filename() : files();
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

// Whatever happens here, files() and kept() together still hold the run's work.
void Workspace::give_back() noexcept {
  give_back_home();
  const std::optional<Survey> survey = std::exchange(survey_, {});
  if (!survey || !checkout_.is_reusable() || checkout_.entry_count() == 0) return;
  try {
    if (!checkout_.strip(files(), *survey, kept())) return;
    const std::uint64_t returned = checkout_.disk_size();
    host_.checkouts.give_back(checkout_owner(), std::move(checkout_), files(), origin_->layers());
    turn_.size -= std::min(turn_.size, returned);
  } catch (const std::exception& error) {
    log::warn("cannot keep the checkout of run {} for another: {}", request_.run.id().str(), error.what());
  }
}

bool Workspace::keep() {
  if (!may_be_kept_) return false;
  turn_.ended_at = wall_now();
  try {
    give_back();
    remove_tree(objects());
    request_.conversation_secrets.save(secrets_file());
    if (changed_paths_) replace_file(changed_paths_file(), join(*changed_paths_, std::string_view("\0", 1)));
    if (origin_) {
      origin_->save(origin_file());
      turn_.pinned = origin_->items();
    }
    if (host_.conversations.keep(key_, turn_)) return true;
  } catch (const std::exception& error) {
    log::warn("cannot keep the conversation of run {}: {}", request_.run.id().str(), error.what());
  }
  host_.conversations.forget(key_);
  return false;
}

}  // namespace trimus::worker
