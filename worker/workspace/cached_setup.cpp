// Runs `setup` once for each content of the files that a task names, and starts later runs from what it left.
//
// The run that builds also starts afresh from what was stored, so a warm run cannot differ from a cold one.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/workspace/setup/recorder.h"
#include "worker/workspace/workspace.h"

namespace trimus::worker {
namespace {

// Each is looked at in turn, and leads to the next.
constexpr int kMostVariants = 4;
// A stored setup is given this time, so that any later write to it shows without reading it all.
constexpr std::chrono::seconds kSealedAt{1'000'000'000};

void seal(int file) {
  const std::array<timespec, 2> times{{{.tv_sec = kSealedAt.count()}, {.tv_sec = kSealedAt.count()}}};
  checked(::futimens(file, times.data()), "set the time of a cached setup");
}

void drop_damaged(Cache& cache, const Cache::Hold& item, const std::exception& error) {
  log::warn("dropping the cached setup {}: {}", item->path.native(), error.what());
  cache.remove(item);
}

std::string words_of(const std::vector<std::string>& words) { return join(words, std::string_view("\0", 1)); }

std::vector<std::string> repositories_of(const std::optional<Origin>& origin) {
  std::vector<std::string> paths;
  if (!origin) return paths;
  if (!origin->source.layers.empty() && origin->top_history() == nullptr) paths.emplace_back(".git/");
  for (const History& history : origin->source.histories) paths.push_back(history.directory + ".git/");
  return paths;
}

// All that makes the worker's `config` and `info/exclude` differ from one run to another.
std::string git_settings_of(const std::optional<Origin>& origin) {
  if (!origin) return {};
  std::vector<std::string> settings{origin->ignore_rules()};
  for (const History& history : origin->source.histories) {
    const auto config = history.files.find("config");
    settings.push_back(config != history.files.end() ? config->second : "");
  }
  return sha256_hex(words_of(settings));
}

// Says it the first time that it is called.
Checkpoint saying_once(const WorkspaceRequest& request, const char* line, const Checkpoint& checkpoint) {
  return [&request, line, &checkpoint, is_said = false]() mutable {
    if (!std::exchange(is_said, true)) request.notice(line);
    checkpoint();
  };
}

}  // namespace

bool Workspace::caches_setup() const { return !previous_ && !request_.spec.config.cache_setup.empty(); }

void Workspace::take_place() {
  const fs::path note = private_directory() / "place";
  if (previous_ && fs::exists(note)) {
    place_ = host_.places.take(
        read_file(note), root_,
        saying_once(request_, "waiting for another run to leave this conversation's directory", check_stop_));
  } else if (caches_setup() && !is_confined()) {
    const std::string family =
        words_of({key_.company.str(), request_.submitter, words_of(request_.spec.config.setup)});
    place_ = host_.places.take_any(sha256_hex(family).substr(0, 24), root_);
    write_all(open_file(note, O_WRONLY | O_CREAT | O_EXCL).get(), place_->name());
  }
}

SetupKey Workspace::setup_key(const layer::Tree& given) const {
  const TaskSpec& spec = request_.spec;
  SetupKey key(key_.company, request_.submitter);
  key.add("the agent", spec.agent.value_or(""));
  key.add("the adapter", to_string(isolation_of(spec.adapter)));
  key.add("the setup command", words_of(spec.config.setup));
  key.add("the image or the host's tools", request_.setup.tools());
  key.add("the list of volumes", words_of({spec.volumes.begin(), spec.volumes.end()}));
  key.add("the number of GPUs", std::to_string(spec.gpus));
  if (place_)
    key.add("the directory, since local runs at the same time each have their own,", place_->name());
  for (const auto& [name, value] : spec.config.env) key.add("the variable " + name, value);
  for (const auto& [name, value] : request_.setup.secrets) key.add_secret(name, value);
  const Source all{origin_ ? origin_->layers() : std::vector<StoredLayer>()};
  key.add("the repository",
          fmt::format("{} {} {} {}", spec.workspace->git ? spec.workspace->git->url : "",
                      static_cast<int>(all.hash()), origin_ && origin_->top_history() != nullptr,
                      words_of(repositories_of(origin_))));
  layer::ContentReader contents(all.opened());
  for (const std::string& pattern : spec.config.cache_setup) {
    if (key.add_files(pattern, given, contents)) continue;
    request_.notice(
        fmt::format("cache_setup: {} matches no file that was sent, so no change to it will run setup again",
                    quote(pattern)));
  }
  return key;
}

layer::Tree Workspace::given_files() const {
  return origin_ && origin_->changes ? Source{origin_->layers()}.tree() : start_;
}

void Workspace::find_setup() {
  if (!caches_setup()) return;
  const layer::Tree given = given_files();
  if (!setup_key_) setup_key_.emplace(setup_key(given));
  SetupMiss& miss = setup_miss_.emplace(SetupMiss{setup_key_->item_name()});
  for (int variant = 0; variant < kMostVariants; ++variant) {
    const Cache::Hold item = host_.cache.find(key_.company, miss.item);
    if (!item) return;
    StoredLayer stored;
    SetupSnapshot snapshot;
    try {
      stored = StoredLayer::open(item);
      if (std::chrono::nanoseconds(stored.stored_at) != kSealedAt) throw InvalidInput("it was written to");
      snapshot = SetupSnapshot::read(*stored.layer);
    } catch (const std::exception& error) {
      drop_damaged(host_.cache, item, error);
      miss.why = "what setup left before was damaged";
      return;
    }
    std::vector<std::string> names;
    for (const auto& [path, version, mtime] : snapshot.clashes(given)) {
      names.push_back(quote(path));
      miss.item += words_of({path, std::to_string(static_cast<int>(version.kind)), version.id.hex(), ""});
    }
    if (!snapshot.git_settings.empty() && snapshot.git_settings != git_settings_of(origin_)) {
      names.emplace_back("git's settings");
      miss.item += git_settings_of(origin_);
    }
    if (names.empty()) return use_setup(std::move(stored), std::move(snapshot));
    miss = {"setup-" + sha256_hex(miss.item), first_few(names) + " changed, and setup writes there"};
  }
  miss.item.clear();
}

void Workspace::use_setup(StoredLayer stored, SetupSnapshot snapshot) {
  setup_miss_.reset();
  if (origin_) {
    origin_->setup = stored;
    origin_->tracked.insert(snapshot.moved.begin(), snapshot.moved.end());
  }
  setup_ = {std::move(stored), std::move(snapshot)};
}

void Workspace::set_up() {
  if (!caches_setup()) return;
  const bool was_found = setup_.has_value();
  bool was_built = false;
  while (setup_miss_ && !was_built) {
    check_stop_();
    was_built = build_setup();
    if (!was_built) find_setup();
  }
  if (!setup_) return;
  if (!was_built) request_.notice("setup cache hit: the run starts from what setup left before");
  suspecting_setup([&] {
    if (!was_found || !origin_) {
      // check_out() removes it. Until then, a worker that starts again must not take part of it for a run's
      // work.
      fs::rename(files(), root_ / "unfinished");
      check_out();
      if (!repositories_of(origin_).empty()) make_repositories();
      if (origin_) origin_->save(origin_file());
    }
    remove_tree(home());
    check_out_home();
  });
}

void Workspace::suspecting_setup(const std::function<void()>& write) {
  const auto drop = [&](const std::exception& error) {
    if (!setup_) return;
    drop_damaged(host_.cache, setup_->stored.item, error);
    request_.notice("the cached setup may be damaged, so the next task will run setup again");
  };
  try {
    write();
  } catch (const InvalidInput& error) {
    drop(error);
    throw;
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::io_error) drop(error);
    throw;
  }
}

bool Workspace::build_setup() {
  const SetupMiss miss = setup_miss_.value();
  const SetupKey& key = setup_key_.value();
  std::optional<bool> has_succeeded;
  const auto announce = [&] {
    request_.notice("setup cache miss: " + (miss.why.empty() ? key.explain_miss(host_.cache) : miss.why));
  };
  const auto not_kept = [&](const std::string& why) {
    request_.notice("what setup left is not cached, since " + why);
  };
  // Setup may run any of the files, and nobody's cache is built from another's.
  const bool is_anothers = (origin_ && origin_->changes) || request_.submitter.empty();
  if (is_anothers || miss.item.empty()) {
    announce();
    if (request_.setup.run(*this))
      not_kept(is_anothers ? "the files are another task's" : "it writes in too many places that differ");
    return true;
  }
  const auto build = [&](int out) {
    announce();
    const layer::Tree given = given_files();
    const std::uint64_t room = host_.config.max_size - layer::size_of(given);
    const SetupRecorder recorder({.files = files(),
                                  .home = is_mounted() ? std::optional(home()) : std::nullopt,
                                  .given = given,
                                  .checkout = checkout_,
                                  .repositories = repositories_of(origin_),
                                  .git_settings = git_settings_of(origin_),
                                  .hash = origin_ ? origin_->source.hash() : layer::Hash::sha1,
                                  .max_size = std::min(room, host_.config.max_cache_size),
                                  .checkpoint = check_stop_});
    has_succeeded = request_.setup.run(*this);
    if (!*has_succeeded) throw std::runtime_error("setup failed");
    recorder.write(out);
    seal(out);
  };
  try {
    StoredLayer stored = StoredLayer::obtain(
        host_.cache, key_.company, miss.item, UINT64_MAX, build,
        saying_once(request_, "waiting for another task that is running the same setup", check_stop_));
    if (!has_succeeded) return false;
    key.remember(host_.cache);
    SetupSnapshot snapshot = SetupSnapshot::read(*stored.layer);
    use_setup(std::move(stored), std::move(snapshot));
  } catch (const std::exception& error) {
    if (!has_succeeded) throw;
    if (*has_succeeded && !request_.run.stop_cause()) not_kept(error.what());
  }
  return true;
}

Checkouts::Owner Workspace::home_owner() const { return {key_.company, "home of " + request_.submitter}; }

void Workspace::check_out_home() {
  if (!setup_ || !is_mounted()) return;
  if (!fs::exists(home())) {
    const auto [tree, modes] = setup_->snapshot.home_tree();
    const fs::path unfinished = root_ / "unfinished";
    remove_tree(unfinished);
    home_checkout_ = host_.checkouts.take(home_owner(), tree, unfinished);
    reserve_for(tree, home_checkout_);
    home_checkout_.sync(unfinished, tree, {setup_->stored.layer.get()}, owner(), check_stop_, modes);
    fs::rename(unfinished, home());
  }
  Checkout::restore(home(), kept_home());
}

void Workspace::survey_home(const Checkpoint& checkpoint) {
  // Without the origin's note of the setup, a reply could not write HOME again.
  if (!origin_ || !origin_->setup || !home_checkout_.is_reusable() || home_checkout_.entry_count() == 0)
    return;
  std::set<std::string> tracked;
  try {
    home_survey_ = home_checkout_.survey(home(), {}, {}, tracked, checkpoint);
  } catch (const Oversize& error) {
    log::debug("the HOME of run {} will serve no other: {}", request_.run.id().str(), error.what());
  }
}

void Workspace::give_back_home() noexcept {
  const std::optional<Survey> survey = std::exchange(home_survey_, {});
  try {
    if (!survey || !home_checkout_.strip(home(), *survey, kept_home())) return;
    const std::uint64_t returned = home_checkout_.disk_size();
    host_.checkouts.give_back(home_owner(), std::move(home_checkout_), home(), {});
    turn_.size -= std::min(turn_.size, returned);
  } catch (const std::exception& error) {
    log::warn("cannot keep the HOME of run {} for another: {}", request_.run.id().str(), error.what());
  }
}

}  // namespace trimus::worker
