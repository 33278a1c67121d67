#include "worker/workspace/conversations.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "worker/isolation/isolation.h"
#include "worker/workspace/trees.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kStateVersion = 1;
constexpr const char* kStateFile = "state.json";
// A command's conversation can be tiny, so their size alone would not bound the work of evict().
constexpr std::size_t kMaxConversations = 10'000;

std::string state_of(const KeptTurn& turn) {
  Json state = {{"version", kStateVersion},
                {"run", turn.run.str()},
                {"task", turn.task.str()},
                {"adapter", to_string(turn.adapter)},
                {"ended_at", format_timestamp(turn.ended_at)},
                {"size", turn.size},
                {"number", turn.number},
                {"had_changes", turn.had_changes}};
  if (turn.base_commit) state["base_commit"] = *turn.base_commit;
  if (turn.unfinished_reply) state["unfinished_reply"] = turn.unfinished_reply->str();
  return to_text(state);
}

KeptTurn read_turn(const Field& state) {
  KeptTurn turn{.run = state.at("run").parsed(RunId::parse),
                .task = state.at("task").parsed(TaskId::parse),
                .adapter = state.at("adapter").parsed(parse_adapter),
                .ended_at = state.at("ended_at").timestamp(),
                .size = state.at("size").count(),
                .had_changes = state.at("had_changes").boolean()};
  if (const auto number = state.find("number")) turn.number = number->count();
  if (const auto commit = state.find("base_commit")) turn.base_commit = commit->text();
  if (const auto reply = state.find("unfinished_reply")) turn.unfinished_reply = reply->parsed(TaskId::parse);
  return turn;
}

// Empty if it cannot be listed.
std::vector<fs::path> entries_of(const fs::path& directory) {
  std::error_code unreadable;
  return {fs::directory_iterator(directory, unreadable), fs::directory_iterator()};
}

void remove_or_warn(const fs::path& directory) {
  try {
    remove_tree(directory);
  } catch (const std::exception& error) {
    log::warn("cannot remove the workspace {}: {}", directory.native(), error.what());
  }
}

[[noreturn]] void refuse_reply(const std::string& why) {
  throw RunRefused({reason::kConversationUnavailable, why});
}

}  // namespace

// No company's name starts with a dot.
Conversations::Conversations(fs::path root, const WorkspaceConfig& config)
    : root_(std::move(root)), trash_(root_ / ".trash"), config_(config) {
  for (const fs::path& company : entries_of(root_)) {
    if (company == trash_) continue;
    for (const fs::path& directory : entries_of(company)) recover(directory);
  }
  janitor_ = std::jthread([this](const std::stop_token& stop) { tidy(stop); });
}

fs::path Conversations::path_of(const Key& key) const {
  return root_ / key.company.str() / key.first_run.str();
}

void Conversations::recover(const fs::path& directory) {
  try {
    const Json document = parse_json(read_file(directory / kStateFile));
    const Field state(document);
    if (state.at("version").count() > kStateVersion) {
      log::warn("a newer worker kept {}; this one leaves it alone", directory.native());
      return;
    }
    const Key key{CompanyId::parse(directory.parent_path().filename().native()),
                  RunId::parse(directory.filename().native())};
    entries_.emplace(key, Entry{.kept = read_turn(state)});
  } catch (const std::exception& error) {
    log::info("removing the leftover workspace {}: {}", directory.native(), error.what());
    discard(directory);
  }
}

void Conversations::begin(const Key& key) {
  for (const fs::path& directory : {root_, root_ / key.company.str(), path_of(key)}) {
    make_private_directory(directory);
  }
  const std::lock_guard lock(mutex_);
  entries_.emplace(key, Entry{.in_use = true});
}

KeptTurn Conversations::resume(const Key& key, const RunId& previous, Timestamp now) {
  const std::lock_guard lock(mutex_);
  evict(now);
  const auto found = entries_.find(key);
  if (found == entries_.end() || !found->second.kept) {
    refuse_reply(
        fmt::format("the worker no longer has this conversation: it keeps each for {} (workspaces.keep_for), "
                    "and {} in all "
                    "(workspaces.max_kept_size), while its disk has room; start a new task",
                    format_duration(config_.keep_for), format_size(config_.max_kept_size)));
  }
  Entry& entry = found->second;
  if (entry.in_use)
    refuse_reply("another reply to this conversation is running; wait for it, then reply to that");
  if (entry.kept->run != previous) {
    refuse_reply("this conversation has gone on since; reply to its latest turn, task " +
                 entry.kept->task.str());
  }
  entry.in_use = true;
  return *entry.kept;
}

void Conversations::mark_begun(const Key& key, const TaskId& reply) {
  std::unique_lock lock(mutex_);
  KeptTurn& turn = entries_.at(key).kept.value();
  turn.unfinished_reply = reply;
  const std::string state = state_of(turn);
  lock.unlock();
  replace_file(path_of(key) / kStateFile, state);
}

bool Conversations::keep(const Key& key, const KeptTurn& turn) {
  if (config_.keep_for.count() == 0 || turn.size > config_.max_kept_size) return false;
  replace_file(path_of(key) / kStateFile, state_of(turn));
  const std::lock_guard lock(mutex_);
  entries_.at(key).kept = turn;
  evict(turn.ended_at);
  return true;
}

void Conversations::forget(const Key& key) noexcept {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) found->second.kept.reset();
}

void Conversations::release(const Key& key) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  found->second.in_use = false;
  if (!found->second.kept) {
    discard(path_of(key));
    entries_.erase(found);
  }
  needs_tidying_ = true;
  changed_.notify_one();
}

void Conversations::make_room(const std::function<std::uint64_t()>& missing) {
  const std::lock_guard lock(mutex_);
  if (needs_tidying_ || is_emptying_trash_) return;
  std::uint64_t total = 0;
  std::multimap<Timestamp, Key> idle;
  for (const auto& [key, entry] : entries_) {
    if (!entry.kept || entry.in_use) continue;
    total += entry.kept->size;
    idle.emplace(entry.kept->ended_at, key);
  }
  std::uint64_t wanted = missing();
  if (wanted > total) return;
  for (auto oldest = idle.begin(); wanted > 0; ++oldest) {
    const Key& key = oldest->second;
    const KeptTurn turn = *entries_.at(key).kept;
    log::warn("removing the kept conversation of task {}, to free {}", turn.task.str(),
              format_size(turn.size));
    wanted -= std::min(wanted, turn.size);
    entries_.erase(key);
    discard(path_of(key));
  }
}

void Conversations::discard(const fs::path& directory) noexcept {
  try {
    make_private_directory(trash_);
    fs::rename(directory, trash_ / to_hex(random_bytes(16)));
    needs_tidying_ = true;
    changed_.notify_one();
  } catch (const std::exception& error) {
    // A full disk may have no room for the move, and is where removal matters most.
    log::warn("cannot set a workspace aside, so it is removed in place: {}", error.what());
    remove_or_warn(directory);
  }
}

// Returns when the next one expires.
Timestamp Conversations::evict(Timestamp now) {
  std::uint64_t total = 0;
  std::multimap<Timestamp, Key> idle;
  for (const auto& [key, entry] : entries_) {
    if (!entry.kept) continue;
    total += entry.kept->size;
    if (!entry.in_use) idle.emplace(entry.kept->ended_at + config_.keep_for, key);
  }
  for (const auto& [expires_at, key] : idle) {
    if (expires_at > now && total <= config_.max_kept_size && entries_.size() <= kMaxConversations)
      return expires_at;
    total -= entries_.at(key).kept->size;
    entries_.erase(key);
    discard(path_of(key));
  }
  return Timestamp::max();
}

void Conversations::tidy(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto is_needed = [&] { return needs_tidying_; };
  for (;;) {
    const bool is_last = stop.stop_requested();
    const Timestamp next_expiry = evict(wall_now());
    needs_tidying_ = false;
    is_emptying_trash_ = true;
    lock.unlock();
    std::ranges::for_each(entries_of(trash_), remove_or_warn);
    lock.lock();
    is_emptying_trash_ = false;
    if (is_last) return;
    if (next_expiry == Timestamp::max()) {
      changed_.wait(lock, stop, is_needed);
    } else {
      changed_.wait_until(lock, stop, next_expiry, is_needed);
    }
  }
}

}  // namespace trimus::worker
