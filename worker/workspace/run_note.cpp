#include "worker/workspace/run_note.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "worker/workspace/origin.h"

namespace trimus::worker {
namespace {

constexpr const char* kNoteFile = "private/run.json";
// It has one digit, so that counting never lengthens the file.
constexpr int kMostRecoveries = 3;

std::string text_of(const RunNote& note) {
  Json saved = {{"run", note.run.str()},
                {"task", note.task.str()},
                {"adapter", to_string(note.adapter)},
                {"has_sealed_secrets", note.has_sealed_secrets},
                {"lent_keys", note.lent_keys},
                {"recoveries", note.recoveries}};
  if (note.base_commit) saved["base_commit"] = *note.base_commit;
  return to_text(saved);
}

RunNote read_note(const fs::path& file) {
  const Json document = parse_json(read_file(file));
  const Field saved(document);
  RunNote note{.run = saved.at("run").parsed(RunId::parse),
               .task = saved.at("task").parsed(TaskId::parse),
               .adapter = saved.at("adapter").parsed(parse_adapter),
               .has_sealed_secrets = saved.at("has_sealed_secrets").boolean(),
               .lent_keys = saved.at("lent_keys").text(),
               .recoveries = static_cast<int>(saved.at("recoveries").integer(0, kMostRecoveries))};
  if (const auto commit = saved.find("base_commit")) note.base_commit = commit->text();
  return note;
}

}  // namespace

void RunNote::save(const fs::path& directory) const {
  write_all(open_file(directory / kNoteFile, O_WRONLY | O_CREAT | O_TRUNC).get(), text_of(*this));
}

void RunNote::begin_recovery(const fs::path& directory) {
  if (recoveries == kMostRecoveries)
    throw std::runtime_error(fmt::format("it went down {} times while it was collecting that", recoveries));
  ++recoveries;
  const UniqueFd file = open_file(directory / kNoteFile, O_WRONLY);
  write_all(file.get(), text_of(*this));
  checked(::fdatasync(file.get()), "count a recovery");
}

void RunNote::remove(const fs::path& directory) noexcept {
  std::error_code ignored;
  fs::remove(directory / kNoteFile, ignored);
}

std::vector<CutOffRun> find_cut_off_runs(const fs::path& root, Cache& cache) {
  std::vector<CutOffRun> runs;
  for (const fs::path& company : entries_of(root)) {
    // No company's name starts with a dot.
    if (company.filename().native().starts_with('.')) continue;
    for (const fs::path& directory : entries_of(company)) {
      try {
        if (!fs::exists(directory / kNoteFile)) continue;
        const Conversations::Key key{CompanyId::parse(company.filename().native()),
                                     RunId::parse(directory.filename().native())};
        runs.push_back({key, read_note(directory / kNoteFile),
                        Origin::items_of(directory / Origin::kFile, cache, key.company)});
      } catch (const std::exception& error) {
        log::warn("cannot tell which run was at work in {}: {}", directory.native(), error.what());
      }
    }
  }
  return runs;
}

}  // namespace trimus::worker
