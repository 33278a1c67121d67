#include "coordinator/client/workspace_sender.h"

#include <fmt/core.h>
#include <malloc.h>

#include <future>
#include <nlohmann/json.hpp>

#include "coordinator/client/terminal.h"
#include "coordinator/client/transfers.h"
#include "shared/archive/archive.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/nameless_file.h"

namespace trimus::cli {
namespace {

// Packing takes and frees a buffer for each block. Getting each anew from the kernel would take a quarter of
// the time.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(32 * kMiB));
  ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(128 * kMiB));
  ::mallopt(M_TOP_PAD, static_cast<int>(4 * kMiB));
}

// Where this host's instances may keep their encryption keys.
std::vector<fs::path> state_directories(const Profile& profile, const Environment& environment) {
  std::vector<fs::path> directories{profile.ca_file.parent_path(), "/var/lib/trimus"};
  if (has_trimus_home(environment)) {
    directories.push_back(trimus_home(environment) / "coordinator");
    directories.push_back(trimus_home(environment) / "dev/coordinator");
  }
  return directories;
}

std::vector<std::string> included_paths(const Field& workspace) {
  std::vector<std::string> paths;
  if (const std::optional<Field> included = workspace.find("include")) {
    for (const Field& path : included->json().is_array() ? included->items() : std::vector{*included})
      paths.push_back(path.c_string());
  }
  return paths;
}

// Nothing for all.
std::optional<std::size_t> read_history_depth(const Field& field) {
  const std::string text = to_lower(trim(field.scalar_text()));
  if (text == "all") return std::nullopt;
  try {
    return static_cast<std::size_t>(parse_integer(text, 1, 1'000'000));
  } catch (const InvalidInput&) {
    throw InvalidInput("--history: " + quote(text) + " is neither `all` nor a number from 1 to 1000000");
  }
}

std::string over_limit(std::uint64_t limit) {
  return fmt::format("over the limit of {} (the coordinator's limits.workspace_size)", format_size(limit));
}

std::vector<std::string> digests_at(const Json& workspace, const char* key) {
  const std::optional<Field> list = Field(workspace).find(key);
  return list ? list->words() : std::vector<std::string>();
}

}  // namespace

WorkspaceSender::WorkspaceSender(Api& api, const Field& workspace, std::string audience)
    : api_(api),
      audience_(std::move(audience)),
      filter_(state_directories(api.profile(), environment_), environment_) {
  const Json& keys = workspace.json();
  if (keys.size() > 1 + keys.count("include") + keys.count("history")) {
    throw InvalidInput(
        "workspace: a directory to upload takes `include` and `history`, and no other key, such as `git`, "
        "`ref` or `secret`");
  }
  const std::optional<Field> history = workspace.find("history");
  if (history) depth_ = read_history_depth(*history);
  const std::string path = workspace.at("path").c_string();
  const fs::path directory = blame("workspace", [&] { return canonical_directory(path); });
  if (has_trimus_home(environment_)) cache_directory_ = trimus_home(environment_) / "client/sent";
  CacheFile::prepare(cache_directory_);
  keep_freed_memory();

  std::future<void> asked =
      std::async(std::launch::async, &WorkspaceSender::ask_coordinator, this, directory);
  try {
    tree_.emplace(directory, environment_, included_paths(workspace));
  } catch (const archive::TooLarge& error) {
    throw InvalidInput(
        fmt::format("the workspace {} is too large: {}", printable(directory.native()), error.what()));
  }
  filter_.remove_state(*tree_);
  stamps_.emplace(cache_directory_, *tree_, filter_.own()).recall(*tree_);
  asked.get();
  if (tree_->size() > limit_) refuse_size(format_size(tree_->size()) + " is " + over_limit(limit_));
  if (!history) return;

  blame("--history", [&] { require_whole_repository(*tree_); });
  if (tree_->repository()->head.empty()) {
    say("--history: the repository has no commit yet, so only its files are sent");
    return;
  }
  blame("--history", [&] { history_.emplace(*tree_, depth_); });
  sent_history_ = SentHistory::recall(history_file());
}

CacheFile WorkspaceSender::first_layer_file() const { return {cache_directory_, "first layer " + sender_}; }

// What was searched for other keys, or holds more commits than are asked for now, is of no use.
CacheFile WorkspaceSender::history_file() const {
  return {cache_directory_,
          fmt::format("history {} {} {}", depth_.value_or(0), filter_.own().fingerprint(), sender_)};
}

void WorkspaceSender::ask_coordinator(const fs::path& directory) {
  limit_ = fetch_limit(api_, "workspace_size");
  const Profile& profile = api_.profile();
  sender_ =
      join({profile.urls.all.front().str(), profile.token, api_.company().str(), audience_, directory}, " ");
  first_ = recall_first_layer(first_layer_file());
  if (first_ && !is_still_there(first_->upload)) first_.reset();
}

bool WorkspaceSender::is_still_there(const protocol::FileIdentity& upload) {
  return upload.size <= limit_ && has_upload(api_, upload);
}

void WorkspaceSender::refuse_size(std::string_view cause) const {
  throw InvalidInput(fmt::format(
      "the workspace {} is too large: {}. The largest entries are {}. List what the task does not need in "
      ".gitignore (and `git rm --cached` it if it is tracked), or clone on the worker with --git",
      printable(tree_->directory().native()), cause, tree_->largest_entries()));
}

ReportProgress WorkspaceSender::progress() {
  return [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
    if (!bar_ || bar_->label() != step) bar_.emplace(std::string(step), total);
    bar_->show(done);
  };
}

std::optional<FirstLayer> WorkspaceSender::fetch_first_layer(const ProjectKey& project) {
  try {
    const std::string path = api_.company_path("/projects/" + project.hex);
    const Json latest = persist([&] { return api_.http().get(path); }, std::chrono::seconds(5));
    const protocol::FileIdentity upload{Field(latest).at("sha256").text(), Field(latest).at("size").count()};
    const auto bytes_from = [&](std::uint64_t offset) {
      std::string bytes;
      download(api_, api_.company_path("/uploads/" + upload.sha256), {}, offset,
               [&](std::string_view piece) { bytes += piece; });
      return bytes;
    };
    const std::uint64_t index = layer::index_offset(bytes_from(upload.size - layer::kFooterSize));
    return FirstLayer{upload, layer::read_manifest(bytes_from(index)), project.is_guess};
  } catch (const http::Error& error) {
    if (error.is_transient()) throw;
    return std::nullopt;
  } catch (const InvalidInput&) {
    return std::nullopt;  // Some other program named what is no layer.
  }
}

Json WorkspaceSender::send() {
  if (!first_) {
    first_ = fetch_first_layer(project());
    is_first_new_ = first_.has_value();
  }
  return send_layers();
}

Json WorkspaceSender::send_afresh() {
  first_.reset();
  sent_history_.reset();
  return send_layers();
}

const ProjectKey& WorkspaceSender::project() {
  if (!project_) project_ = ProjectKey::of(*tree_, audience_);
  return *project_;
}

Json WorkspaceSender::send_layers() {
  Json workspace = Json::object();
  // First, so that its refusal comes before anything is uploaded.
  if (history_) workspace["history"] = blame("--history", [&] { return send_history(); });
  workspace["layers"] = send_files();
  return workspace;
}

Json WorkspaceSender::send_files() {
  Packer packer(*tree_, filter_.own(), progress());
  std::optional<PackedLayer> packed = first_ ? packer.pack_difference(*first_) : std::nullopt;
  const bool is_whole = !packed || first_->upload.size + packed->identity.size > limit_;
  if (is_whole) packed = packer.pack_whole();
  bar_.reset();
  if (packed->identity.size > limit_) refuse_size("when packed, it is " + over_limit(limit_));
  if (!std::exchange(has_reported_, true)) {
    for (const std::string& line : tree_->report()) say(line);
    for (const std::string& line : filter_.report(*tree_)) say(line);
  }

  if (is_whole) {
    first_ = {upload(api_, *packed, {{"project", project().hex}}), std::move(packed->manifest)};
    is_first_new_ = true;
  }
  Json layers = Json::array({first_->upload.sha256});
  if (!is_whole && packed->file) layers.push_back(upload(api_, *packed).sha256);
  return layers;
}

Json WorkspaceSender::send_history() {
  const layer::Manifest description = history_->description();
  const auto pack = [&](const CommitHistory::Held& earlier) {
    PackedLayer packed = history_->pack(earlier, filter_.own(), limit_, progress());
    bar_.reset();
    return packed;
  };
  if (sent_history_ && history_->can_build_on(sent_history_->held) &&
      is_still_there(sent_history_->first.upload)) {
    auto& [first, held, second] = *sent_history_;
    if (first.description == description) return Json::array({first.upload.sha256});
    if (second && second->description == description && is_still_there(second->upload))
      return Json::array({first.upload.sha256, second->upload.sha256});
    if (const PackedLayer newer = pack(held); is_small_difference(newer.identity.size, first.upload.size)) {
      second = {upload(api_, newer), description};
      is_history_new_ = true;
      return Json::array({first.upload.sha256, second->upload.sha256});
    }
  }
  sent_history_ = {{upload(api_, pack({})), description}, history_->held()};
  is_history_new_ = true;
  return Json::array({sent_history_->first.upload.sha256});
}

layer::Manifest WorkspaceSender::fetch_manifest(const std::string& sha256) {
  if (sha256 == first_->upload.sha256) return first_->manifest;
  UniqueFd file = nameless_file();
  download(api_, api_.company_path("/uploads/" + sha256), {}, 0,
           [&](std::string_view piece) { write_all(file.get(), piece); });
  return layer::Layer(std::move(file)).manifest();
}

bool WorkspaceSender::is_same_as(const Json& workspace) {
  layer::Manifest whole;
  for (const std::string& sha256 : digests_at(workspace, "layers")) {
    const layer::Tree beneath = std::move(whole.entries);
    whole = fetch_manifest(sha256);
    whole.entries = layer::overlay(beneath, whole.entries);
  }
  whole.attachments.clear();
  const std::vector<std::string> history = digests_at(workspace, "history");
  if (!workspace.contains("layers") || whole != tree_->manifest() || history.empty() == history_.has_value())
    return false;
  if (!history_) return true;
  layer::Manifest last = fetch_manifest(history.back());
  last.attachments.erase("pack");
  return last == history_->description();
}

void WorkspaceSender::remember() const {
  if (is_first_new_) remember_first_layer(first_layer_file(), *first_);
  if (is_history_new_) sent_history_->remember(history_file());
  stamps_->remember(*tree_);
}

}  // namespace trimus::cli
