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

std::unique_ptr<RunJournal> Journal::begin(const CompanyId& company, const RunId& run) const {
  // The name holds all that is needed to report the run as lost, so one sync, of the directory, is enough.
  const fs::path path = directory_ / (company.str() + "." + run.str() + kExtension);
  try {
    auto journal = std::make_unique<RunJournal>(RunJournal::Open::create, path, company, run);
    sync_directory(directory_);
    return journal;
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(path, ignored);
    throw;
  }
}

std::vector<std::unique_ptr<RunJournal>> Journal::recover() const {
  std::vector<std::unique_ptr<RunJournal>> journals;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_)) {
    const fs::path& path = entry.path();
    if (path.extension() != kExtension) continue;
    try {
      const auto names = split(path.stem().string(), '.');
      if (names.size() != 2) throw InvalidInput("its name is not COMPANY.RUN.journal");
      journals.push_back(std::make_unique<RunJournal>(RunJournal::Open::recover, path,
                                                      CompanyId::parse(names[0]), RunId::parse(names[1])));
    } catch (const std::exception& error) {
      log::error("leaving {} unreported: {}", path.string(), error.what());
    }
  }
  return journals;
}

}  // namespace trimus::worker
