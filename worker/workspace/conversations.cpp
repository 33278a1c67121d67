#include "worker/workspace/conversations.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "worker/isolation/isolation.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kStateVersion = 2;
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
  for (const Cache::Hold& item : turn.pinned) state["pinned"].push_back(item->name);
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

// There must be one.
CompanyId with_most(const std::map<CompanyId, std::uint64_t>& amounts) {
  return std::ranges::max_element(amounts, {}, [](const auto& entry) { return entry.second; })->first;
}

[[noreturn]] void refuse_reply(const std::string& why) {
  throw RunRefused({reason::kConversationUnavailable, why});
}

}  // namespace

Conversations::Conversations(fs::path root, const WorkspaceConfig& config, Cache& cache, Trash& trash,
                             const std::set<Key>& in_use)
    : root_(std::move(root)), trash_(trash), config_(config) {
  for (const Key& key : in_use) entries_[key].in_use = true;
  for (const fs::path& company : entries_of(root_)) {
    // No company's name starts with a dot.
    if (company.filename().native().starts_with('.')) continue;
    for (const fs::path& directory : entries_of(company)) recover(directory, cache);
  }
  janitor_ = std::jthread([this](const std::stop_token& stop) { expire(stop); });
}

fs::path Conversations::path_of(const Key& key) const {
  return root_ / key.company.str() / key.first_run.str();
}

void Conversations::recover(const fs::path& directory, Cache& cache) {
  try {
    const Json document = parse_json(read_file(directory / kStateFile));
    const Field state(document);
    if (state.at("version").count() > kStateVersion) {
      log::warn("a newer worker kept {}; this one leaves it alone", directory.native());
      return;
    }
    const Key key{CompanyId::parse(directory.parent_path().filename().native()),
                  RunId::parse(directory.filename().native())};
    KeptTurn turn = read_turn(state);
    if (const auto pinned = state.find("pinned")) {
      for (const Field& name : pinned->items()) {
        if (!turn.pinned.emplace_back(cache.find(key.company, name.text())))
          name.fail("is no longer in the cache");
      }
    }
    entries_[key].kept = std::move(turn);
  } catch (const std::exception& error) {
    if (std::ranges::any_of(entries_, [&](const auto& entry) {
          return entry.second.in_use && path_of(entry.first) == directory;
        }))
      return;
    log::info("removing the leftover workspace {}: {}", directory.native(), error.what());
    trash_.take(directory);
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

void Conversations::mark_begun(const Key& key, const TaskId& reply, std::vector<Cache::Hold> pinned) {
  std::unique_lock lock(mutex_);
  KeptTurn& turn = entries_.at(key).kept.value();
  turn.unfinished_reply = reply;
  turn.pinned = std::move(pinned);
  const std::string state = state_of(turn);
  lock.unlock();
  replace_file(path_of(key) / kStateFile, state);
}

bool Conversations::keep(const Key& key, const KeptTurn& turn) {
  std::uint64_t size = turn.size;
  for (const Cache::Hold& item : turn.pinned) size += item->size;
  if (config_.keep_for.count() == 0 || size > config_.max_kept_size) return false;
  replace_file(path_of(key) / kStateFile, state_of(turn));
  const std::lock_guard lock(mutex_);
  entries_.at(key).kept = turn;
  evict(turn.ended_at);
  // Another of the company's may be in use, and is evicted when that ends.
  return company_over_limit() != key.company || std::ranges::any_of(entries_, [&](const auto& entry) {
           return entry.first.company == key.company && entry.first != key && entry.second.kept;
         });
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
  if (!found->second.kept) discard(key);
  has_changed_ = true;
  changed_.notify_one();
}

void Conversations::remove(const RunId& run) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry.second.kept && (entry.first.first_run == run || entry.second.kept->run == run);
  });
  if (found == entries_.end()) return;
  found->second.kept.reset();
  if (!found->second.in_use) discard(found->first);
}

std::map<Conversations::Key, KeptTurn> Conversations::idle() {
  const std::lock_guard lock(mutex_);
  std::map<Key, KeptTurn> turns;
  for (const auto& [key, entry] : entries_) {
    if (entry.kept && !entry.in_use) turns.emplace(key, *entry.kept);
  }
  return turns;
}

void Conversations::evict_oldest_of(const CompanyId& company) {
  const std::lock_guard lock(mutex_);
  if (const auto key = oldest_of(company)) evict_for_disk(*key);
}

void Conversations::make_room(const std::function<std::uint64_t()>& missing) {
  const std::lock_guard lock(mutex_);
  if (!trash_.is_empty()) return;
  std::uint64_t total = 0;
  for (const auto& [key, entry] : entries_) total += entry.kept && !entry.in_use ? entry.kept->size : 0;
  std::uint64_t wanted = missing();
  if (wanted > total) return;
  while (wanted > 0) {
    const std::optional<Key> key = oldest_of(with_most(kept_sizes()));
    if (!key) return;
    wanted -= std::min(wanted, evict_for_disk(*key));
  }
}

std::uint64_t Conversations::evict_for_disk(const Key& key) {
  const KeptTurn turn = entries_.at(key).kept.value();
  log::warn(
      "removing the kept conversation of task {}, to free {}: its company, {}, holds the most of the disk",
      turn.task.str(), format_size(turn.size), key.company.str());
  discard(key);
  return turn.size;
}

std::optional<Conversations::Key> Conversations::oldest_of(const CompanyId& company) const {
  std::optional<Key> oldest;
  Timestamp ended_at = Timestamp::max();
  for (const auto& [key, entry] : entries_) {
    if (key.company != company || !entry.kept || entry.in_use || entry.kept->ended_at >= ended_at) continue;
    oldest = key;
    ended_at = entry.kept->ended_at;
  }
  return oldest;
}

void Conversations::discard(const Key& key) noexcept {
  trash_.take(path_of(key));
  entries_.erase(entries_.find(key));
}

// What several of them pin counts once.
std::map<CompanyId, std::uint64_t> Conversations::kept_sizes() const {
  std::map<CompanyId, std::uint64_t> sizes;
  std::set<const Cache::Item*> counted;
  for (const auto& [key, entry] : entries_) {
    if (!entry.kept) continue;
    std::uint64_t& size = sizes[key.company] += entry.kept->size;
    for (const Cache::Hold& item : entry.kept->pinned)
      size += counted.insert(item.get()).second ? item->size.load() : 0;
  }
  return sizes;
}

std::optional<CompanyId> Conversations::company_over_limit() const {
  if (entries_.size() > kMaxConversations) {
    std::map<CompanyId, std::uint64_t> counts;
    for (const auto& [key, entry] : entries_) ++counts[key.company];
    return with_most(counts);
  }
  const std::map<CompanyId, std::uint64_t> sizes = kept_sizes();
  std::uint64_t total = 0;
  for (const auto& [company, size] : sizes) total += size;
  return total > config_.max_kept_size ? std::optional(with_most(sizes)) : std::nullopt;
}

// Returns when the next one expires.
Timestamp Conversations::evict(Timestamp now) {
  Timestamp next_expiry = Timestamp::max();
  std::vector<Key> expired;
  for (const auto& [key, entry] : entries_) {
    if (!entry.kept || entry.in_use) continue;
    if (const Timestamp expiry = entry.kept->ended_at + config_.keep_for; expiry <= now) {
      expired.push_back(key);
    } else {
      next_expiry = std::min(next_expiry, expiry);
    }
  }
  for (const Key& key : expired) discard(key);
  while (const std::optional<CompanyId> company = company_over_limit()) {
    const std::optional<Key> key = oldest_of(*company);
    if (!key) break;
    discard(*key);
  }
  return next_expiry;
}

void Conversations::expire(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_changed = [&] { return has_changed_; };
  while (!stop.stop_requested()) {
    const Timestamp next_expiry = evict(wall_now());
    has_changed_ = false;
    if (next_expiry == Timestamp::max()) {
      changed_.wait(lock, stop, has_changed);
    } else {
      changed_.wait_until(lock, stop, next_expiry, has_changed);
    }
  }
}

}  // namespace trimus::worker
