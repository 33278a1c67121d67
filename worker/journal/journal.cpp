#include "worker/journal/journal.h"

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr const char* kExtension = ".journal";

}  // namespace

Journal::Journal(fs::path directory) : directory_(std::move(directory)) {
  make_private_directory(directory_);
  sync_directory(directory_.parent_path());
}

// A name holds all that is needed to report the run as lost, so one sync, of the directory, is enough.
std::vector<std::unique_ptr<RunJournal>> Journal::begin(const std::vector<CompanyId>& companies) const {
  std::vector<std::unique_ptr<RunJournal>> journals;
  std::vector<fs::path> paths;
  try {
    for (const CompanyId& company : companies) {
      const RunId run = RunId::generate();
      paths.push_back(directory_ / (company.str() + "." + run.str() + kExtension));
      journals.push_back(std::make_unique<RunJournal>(RunJournal::Open::create, paths.back(), company, run));
    }
    if (!journals.empty()) sync_directory(directory_);
    return journals;
  } catch (const std::system_error&) {
    std::error_code ignored;
    for (const fs::path& path : paths) fs::remove(path, ignored);
    throw;
  }
}

std::vector<std::unique_ptr<RunJournal>> Journal::recover(const std::set<RunId>& to_resume) const {
  std::vector<std::unique_ptr<RunJournal>> journals;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_)) {
    const fs::path& path = entry.path();
    if (path.extension() != kExtension) continue;
    try {
      const auto names = split(path.stem().string(), '.');
      if (names.size() != 2) throw InvalidInput("its name is not COMPANY.RUN.journal");
      const RunId run = RunId::parse(names[1]);
      const auto open = to_resume.contains(run) ? RunJournal::Open::resume : RunJournal::Open::recover;
      journals.push_back(std::make_unique<RunJournal>(open, path, CompanyId::parse(names[0]), run));
    } catch (const std::exception& error) {
      log::error("leaving {} unreported: {}", path.string(), error.what());
    }
  }
  return journals;
}

}  // namespace trimus::worker
