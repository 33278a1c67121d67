#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/client/commands.h"
#include "coordinator/client/missing_parts.h"
#include "coordinator/client/table.h"
#include "coordinator/client/task_results.h"
#include "coordinator/client/terminal.h"
#include "coordinator/client/transfers.h"
#include "shared/archive/archive.h"
#include "shared/os/io.h"
#include "shared/text/printable_lines.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

constexpr const char* kPatchName = "changes.patch";

struct Download {
  UniqueFd file;
  MissingParts missing;
};

Download download_asked_for(Context& context, FileKind kind) {
  Api& api = context.api();
  const auto attempt = context.parsed("--attempt", parse_integer, 1, 1'000'000);
  const Json task = fetch_task(api, context.text("ID"));
  // The latest attempt is named, since a task that is queued again has no result of its own.
  const MissingParts missing(task, attempt.value_or(task.at("attempts").get<std::int64_t>()));
  try {
    return {download_file(api, task, kind, attempt), missing};
  } catch (const http::Error& error) {
    // If all of it is missing, the run's result knows why.
    if (error.code() == "not_found")
      missing.fail_if_in(kind == FileKind::patch ? Omission::Part::patch : Omission::Part::artifacts);
    throw;
  }
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void patch(Context& context) {
  const auto [file, missing] = download_asked_for(context, FileKind::patch);
  const bool terminal = ::isatty(STDOUT_FILENO) == 1;
  PrintableLines escaper;
  std::uint64_t offset = 0;
  for (std::string part; !(part = protocol::read_part(file.get(), offset)).empty(); offset += part.size())
    print(terminal ? escaper.feed(part) : part);
  print(escaper.finish());
  missing.fail_if_in(Omission::Part::patch);
  if (offset == 0) say("the patch is empty: the task changed no file");
}

archive::Limits artifact_limits(Api& api) { return {.bytes = fetch_expansion_limit(api)}; }

// Reads the whole archive, so that a bad one is refused before any of it is extracted.
std::vector<archive::Entry> list_entries(int fd, const archive::Limits& limits) {
  std::vector<archive::Entry> entries = archive::list(fd, limits);
  ::lseek(fd, 0, SEEK_SET);
  return entries;
}

std::vector<archive::Entry> without_directories(std::vector<archive::Entry> entries) {
  std::erase_if(entries,
                [](const archive::Entry& entry) { return entry.type == archive::Entry::Type::directory; });
  return entries;
}

void say_replaced(const fs::path& path) { say("replaced " + path.string()); }

// Other names for the entries that would take the patch's place. Some file systems ignore case.
std::map<std::string, std::string> names_beside_patch(const std::vector<archive::Entry>& entries) {
  std::set<std::string> taken;
  std::set<std::string> clashing;
  for (const archive::Entry& entry : entries) {
    const std::string top = entry.path.substr(0, entry.path.find('/'));
    taken.insert(to_lower(top));
    if (to_lower(top) == kPatchName) clashing.insert(top);
  }
  std::map<std::string, std::string> renamed;
  for (const std::string& name : clashing) {
    std::string other = name + ".artifact";
    for (int n = 2; !taken.insert(to_lower(other)).second; ++n)
      other = fmt::format("{}.artifact-{}", name, n);
    renamed[name] = other;
  }
  return renamed;
}

std::vector<archive::Entry> extract(Api& api, int fd, const fs::path& out, bool is_beside_patch = false) {
  archive::UnpackOptions options{.limits = artifact_limits(api),
                                 .on_replace = [&](const std::string& path) { say_replaced(out / path); }};
  std::vector<archive::Entry> entries = list_entries(fd, options.limits);
  if (is_beside_patch) options.renamed = names_beside_patch(entries);
  archive::unpack(fd, out, options);
  entries = without_directories(std::move(entries));
  say(counted(entries.size(), "artifact") + " saved in " + out.string());
  for (const auto& [name, other] : options.renamed)
    say(fmt::format("the artifact {} is saved as {}, since the patch has its name", name,
                    (out / other).string()));
  return entries;
}

void artifacts(Context& context) {
  const auto [file, missing] = download_asked_for(context, FileKind::artifacts);
  const std::optional<std::string> out = prepare_output(context);
  const auto entries = out ? extract(context.api(), file.get(), *out)
                           : without_directories(list_entries(file.get(), artifact_limits(context.api())));
  Json items = Json::array();
  std::vector<Row> rows{{"SIZE", "PATH"}};
  for (const archive::Entry& entry : entries) {
    const bool is_link = entry.type == archive::Entry::Type::link;
    items.push_back(
        {{"path", entry.path}, {"size", entry.size}, {"link", is_link ? Json(entry.link_target) : Json()}});
    rows.push_back({format_size(entry.size), entry.path + (is_link ? " -> " + entry.link_target : "")});
  }
  context.print_text(items, out || entries.empty() ? "" : align(rows));
  missing.fail_if_in(Omission::Part::artifacts);
  if (entries.empty() && !context.wants_json() && !out) say("no file matched the task's patterns");
}

void save_patch(int fd, const fs::path& path) {
  if (fs::remove(path)) say_replaced(path);  // It may be a link, which must not be written through.
  const UniqueFd saved = open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  std::uint64_t offset = 0;
  for (std::string part; !(part = protocol::read_part(fd, offset)).empty(); offset += part.size())
    write_all(saved.get(), part);
}

std::string describe_changes(std::uint64_t count, bool is_whole) {
  if (!is_whole) return counted(count, "file") + " in the incomplete patch";
  return count == 0 ? "no file changed" : counted(count, "file") + " changed";
}

// The patch comes first, so that artifacts which cannot be extracted do not cost it too.
void save_files(Api& api, const Json& task, const fs::path& out) {
  const bool has_patch = find_file(task, FileKind::patch) != nullptr;
  const bool has_artifacts = find_file(task, FileKind::artifacts) != nullptr;
  if (has_patch) save_patch(download_file(api, task, FileKind::patch).get(), out / kPatchName);
  if (has_artifacts) extract(api, download_file(api, task, FileKind::artifacts).get(), out, has_patch);
  if (has_patch) return;
  if (!has_artifacts) say("--out: the task left no patch and no artifacts");
  if (fs::exists(out / kPatchName))
    say((out / kPatchName).string() + " is not this task's patch: it left none");
}

// One that works from the current directory.
std::string command_to_apply(Api& api, const Json& task, const std::optional<fs::path>& sent) {
  const std::string named = words_naming(api, task);
  if (find_file(task, FileKind::changes) == nullptr) return patch_command(named, sent);
  const bool is_found = !sent || apply::Records(current_environment()).origin_of(text_at(task, "id"));
  return "trimus apply " + named + (is_found ? "" : " --dir " + shell_word(sent->native()));
}

}  // namespace

std::optional<fs::path> directory_to_send(const Json& request) {
  const std::string path = text_at(request, "workspace.path");
  std::error_code error;  // The upload says what is wrong with it.
  const fs::path directory = fs::canonical(path, error);
  return path.empty() || error ? std::nullopt : std::optional(directory);
}

void remember_directory(const Json& task, const std::optional<fs::path>& sent) {
  const apply::Records records(current_environment());
  const std::string from = text_at(task, "spec.workspace.from");
  if (sent) records.note_sent(text_at(task, "id"), *sent);
  if (!from.empty()) records.note_inherited(text_at(task, "id"), from);
}

std::optional<std::string> prepare_output(const Arguments& arguments) {
  std::optional<std::string> out = arguments.find("--out");
  std::error_code error;
  if (out) fs::create_directories(*out, error);
  if (error) throw InvalidInput("--out: cannot make the directory " + quote(*out) + ": " + error.message());
  return out;
}

void bring_files_home(Api& api, const std::string& id, const std::optional<std::string>& out,
                      const std::optional<fs::path>& sent) {
  const Json task = fetch_task(api, id);
  if (out) save_files(api, task, *out);
  if (find_file(task, FileKind::artifacts) != nullptr && !out)
    say("to fetch the artifacts: trimus artifacts " + words_naming(api, task) + " --out DIR");
  const Json* stored = find_file(task, FileKind::patch);
  if (stored == nullptr) return;
  const std::uint64_t count = Field(*stored).at("files_changed").count();
  std::string changed = describe_changes(count, !MissingParts(task).any_of({Omission::Part::patch}));
  if (out) changed += "; the patch is " + (fs::path(*out) / kPatchName).string();
  // A later turn that is back where the first began still has the earlier ones to take out.
  const bool goes_on = !text_at(task, "reply_to").empty() || !text_at(task, "spec.workspace.from").empty();
  if (count == 0 && (!goes_on || find_file(task, FileKind::changes) == nullptr)) return say(changed);
  if (count == 0) changed += "; to take out an earlier turn that you applied";
  if (!text_at(task, "spec.workspace.git").empty()) changed += "; in a checkout of the repository";
  say(changed + ": " + command_to_apply(api, task, sent));
}

Subcommands file_commands() {
  return {command("patch", "Print what a task changed in its workspace", "trimus patch 3f9a | less", patch,
                  {kTaskId, kAttempt, kCompany}),
          command("artifacts", "List or fetch the files that a task returned",
                  "trimus artifacts 3f9a --out results", artifacts,
                  {kTaskId, kAttempt, kCompany, {"--out DIR", "Extract them into this directory"}, kJson})};
}

}  // namespace trimus::cli
