#include "coordinator/client/send/working_tree.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/tree_reader.h"

namespace trimus::cli {
namespace {

constexpr std::string_view kUnreadable = "cannot be read";

bool is_git_entry(std::string_view path) { return path == ".git" || path.ends_with("/.git"); }

std::optional<std::string_view> why_uncarried(const Scanned& entry) {
  if (!layer::kind_of(entry.stamp.mode)) return "is a pipe, a socket or a device";
  if (entry.is_directory() && !entry.is_entered) return kUnreadable;
  return layer::objection_to(entry.path);
}

}  // namespace

fs::path canonical_directory(const fs::path& path) {
  if (!fs::is_directory(path)) throw InvalidInput(quote(path.native()) + " is not a directory");
  return fs::canonical(path);
}

std::string left_out(std::string_view path, std::string_view why) {
  // In full, unlike quote(), so that it can be given to `--include`.
  return fmt::format("left out of the workspace: \"{}\" {}", path, why);
}

WorkingTree::WorkingTree(const fs::path& directory, const Environment& environment,
                         const std::vector<std::string>& included)
    : git_(canonical_directory(directory), environment),
      tracked_(std::make_unique<TrackedFiles>(git_)),
      repository_(LocalRepository::find(git_)) {
  for (const std::string& path : included) include(path);
  if (repository_ && !repository_->ignores_directory) ignore_rules_ = repository_->outside_rules;
  // An ignored directory was still asked for by name. If some of it is tracked, that is what was meant.
  if (repository_ && repository_->ignores_directory && tracked_->contains("")) ignore_rules_ = "*\n";

  std::vector<Scanned> entries = scan();
  std::string nested_rules;
  for (const Scanned& entry : entries) {
    if (entry.is_ignored && entry.path.ends_with("/.git"))
      nested_rules += rules_of_nested_repository(this->directory(), parent_of(entry.path));
  }
  if (!nested_rules.empty()) {
    ignore_rules_ += nested_rules;
    entries = scan();
  }
  take(std::move(entries));
  tracked_->wait();

  for (const std::string& path : included_directories_) {
    const auto is_within = [&](const File& file) {
      return !file.is_directory() && file.path.starts_with(path);
    };
    if (std::ranges::any_of(files_, is_within)) continue;
    throw InvalidInput("--include: " + quote(path.empty() ? "." : path) +
                       " is empty, or git ignores all of it; name each file to include");
  }
}

std::vector<Scanned> WorkingTree::scan() const {
  const auto is_wanted = [&](const std::string& path) {
    return !is_git_entry(path) && (included_files_.contains(path) || tracked_->contains(path));
  };
  return scan_tree(Directory(directory()),
                   {.rules = IgnoreRules().with("", ignore_rules_), .is_tracked = is_wanted});
}

void WorkingTree::take(std::vector<Scanned> entries) {
  std::vector<std::string> closed;  // Directories that are left out with their content.
  files_.reserve(entries.size());
  for (Scanned& entry : entries) {
    if (entry.is_ignored) continue;
    if (const auto why = why_uncarried(entry)) {
      if (std::ranges::any_of(closed,
                              [&](const std::string& above) { return entry.path.starts_with(above); }))
        continue;
      if (entry.is_directory()) entry.path += '/';
      if (entry.is_entered) closed.push_back(entry.path);
      uncarried_.push_back(left_out(entry.path, *why));
    } else {
      const File::State state = entry.is_directory() ? File::State::read : File::State::unread;
      files_.push_back({std::move(entry.path), entry.stamp, state});
    }
  }
}

void WorkingTree::include(const std::string& path) {
  const auto refuse = [&](std::string_view why) {
    throw InvalidInput(fmt::format("--include: {} {}", quote(path), why));
  };
  fs::path whole = (directory() / path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  struct stat status{};
  if (path.empty() || ::lstat(whole.c_str(), &status) != 0)
    refuse("is not in the workspace; give a path that starts at " + printable(directory().native()));
  // The last name is not resolved, since a link is sent as a link.
  whole = fs::canonical(whole.parent_path()) / whole.filename();
  if (!contains(directory(), whole)) refuse("lies outside the workspace");

  const std::string relative = whole.lexically_relative(directory());
  if (const auto objection = layer::objection_to(relative); objection && relative != ".") refuse(*objection);
  if (S_ISDIR(status.st_mode)) {
    included_directories_.insert(relative == "." ? "" : relative + "/");
  } else {
    for (fs::path step = relative; !step.empty(); step = step.parent_path()) included_files_.insert(step);
  }
}

bool WorkingTree::is_included(const std::string& path) const {
  return included_files_.contains(path) ||
         std::ranges::any_of(included_directories_,
                             [&](const std::string& above) { return path.starts_with(above); });
}

bool WorkingTree::sends(const File& file) const {
  if (file.state != File::State::read || file.verdict == Verdict::own) return false;
  return file.verdict == Verdict::clean || is_included(file.path) || tracked_->contains(file.path);
}

layer::Manifest WorkingTree::manifest() const {
  layer::Manifest manifest{.hash = hash(), .ignore_rules = ignore_rules_};
  if (repository_) manifest.head = repository_->head;
  manifest.entries.reserve(files_.size());
  for (const File& file : files_) {
    if (sends(file)) manifest.entries.push_back({file.path, file.version()});
  }
  return manifest;
}

std::map<std::string, layer::Version> WorkingTree::sensitive_files() const {
  std::map<std::string, layer::Version> sensitive;
  for (const File& file : files_) {
    if (!file.is_directory() && (file.verdict != Verdict::clean || included_files_.contains(file.path)) &&
        sends(file))
      sensitive.emplace(file.path, file.version());
  }
  return sensitive;
}

std::uint64_t WorkingTree::size() const {
  std::uint64_t total = 0;
  for (const File& file : files_) total += file.size();
  return total;
}

std::string WorkingTree::largest_entries() const {
  constexpr std::size_t kShown = 5;
  std::map<std::string, std::uint64_t> sizes;
  for (const File& file : files_) {
    const std::size_t slash = file.path.find('/');
    if (file.size() > 0)
      sizes[slash == std::string::npos ? file.path : file.path.substr(0, slash + 1)] += file.size();
  }
  std::multimap<std::uint64_t, std::string, std::greater<>> by_size;
  for (const auto& [name, bytes] : sizes) by_size.emplace(bytes, name);
  std::vector<std::string> shown;
  for (const auto& [bytes, name] : by_size) {
    if (shown.size() == kShown) break;
    shown.push_back(printable(name) + " (" + format_size(bytes) + ")");
  }
  return join(shown, ", ");
}

std::vector<std::string> WorkingTree::report() const {
  constexpr std::size_t kShown = 20;
  std::vector<std::string> lines = uncarried_;
  for (const File& file : files_) {
    if (file.state == File::State::unreadable) lines.push_back(left_out(file.path, kUnreadable));
  }
  if (const std::size_t count = lines.size(); count > kShown + 1) {
    lines.resize(kShown);
    lines.push_back(
        fmt::format("left out of the workspace: {} more that cannot be read or carried", count - kShown));
  }
  return lines;
}

}  // namespace trimus::cli
