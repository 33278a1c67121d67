#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "shared/protocol/files.h"
#include "shared/protocol/messages.h"
#include "worker/journal/record_file.h"

namespace trimus::worker {

// A run's files lie beside its journal and are named after it, so being there is their record.
struct AttachedFile {
  FileKind kind = FileKind::patch;
  std::filesystem::path path;
  // Learnt while it is being sent.
  std::optional<protocol::FileIdentity> identity;
  std::uint64_t received = 0;
};

Outcome lost_to_restart();

// All that one run has to tell the coordinator, kept until it is acknowledged. The run's thread writes, and
// one thread at a time delivers. Writing never throws: what the disk will not take waits in memory
// until it will.
class RunJournal {
 public:
  // `recover` gives a run that had not ended the outcome lost_to_restart(). `resume` leaves that to end(),
  // and until then delivers no file, since each may be attached anew.
  enum class Open { create, recover, resume };
  // Throws as RecordFile does.
  RunJournal(Open open, const std::filesystem::path& path, CompanyId company, RunId run);

  const CompanyId& company() const { return company_; }
  const RunId& run() const { return run_; }

  void append_log(Stream stream, std::string_view bytes);
  void update_denial(const DenialTally& tally);
  // Takes over the regular file at `path`, which only the worker may have written. Call it before end(), once
  // for each kind. If the file cannot be kept, the log and the outcome say so.
  void attach_file(FileKind kind, const std::filesystem::path& path);
  // The outcome can be delivered at once. It survives a power cut only after sync().
  void end(const Outcome& outcome);
  bool has_ended() const;
  void sync() const;
  // How much of the log is in memory only. The writer must stop adding to it at some point.
  std::size_t unsaved_bytes() const;

  // The next part of what has not been acknowledged, of a bounded size.
  std::optional<protocol::Report> next_report();

  // Reports hold no outcome while there is a file. It stays valid until it is dropped.
  AttachedFile* next_file();
  // Deletes what next_file() gave.
  void drop_file();
  // Gives up on it instead, and says in the outcome why it is missing.
  void abandon_file(const char* reason, std::string_view why);

  enum class Receipt {
    partial,       // There may be more to report.
    complete,      // The coordinator has everything, the outcome included.
    log_unwanted,  // It left out log bytes that it could have taken.
  };
  // Takes the reply to what next_report() last gave.
  Receipt acknowledge(const protocol::Report& report, std::uint64_t stored_log_size);

  // From now on reports hold the outcome alone, which says that the log is incomplete. False if that was
  // already so.
  bool report_outcome_only();

  // Each ends reporting. The first deletes the file, and the second keeps it where no worker will read it.
  void discard();
  std::filesystem::path set_aside();

 private:
  // A record's position in the file, and how much of the log comes before it.
  struct Cursor {
    std::uint64_t position = RecordFile::begin_position();
    std::uint64_t offset = 0;
  };

  RecordFile recover(const std::filesystem::path& path);
  bool save(std::uint8_t kind, std::string_view payload);
  void catch_up();
  void remove_files();
  std::optional<Outcome> outcome_to_report() const;
  void save_denial(const DenialTally& tally);
  void read_saved_log(std::uint64_t end_position, std::vector<LogChunk>& chunks);

  const CompanyId company_;
  const RunId run_;

  mutable std::mutex mutex_;
  std::uint64_t log_size_ = 0;
  std::deque<LogChunk> unsaved_log_;  // Follows what is in the file.
  std::size_t unsaved_bytes_ = 0;
  std::map<Denial, DenialTally> denials_;
  std::set<Denial> unsaved_denials_;
  std::set<Denial> unreported_denials_;
  std::optional<Outcome> outcome_;
  std::vector<Omission> omissions_;  // What went missing here or on the way, and is not in `outcome_`.
  std::list<AttachedFile> attached_;
  bool is_resumed_ = false;
  bool write_failed_ = false;
  bool outcome_only_ = false;
  bool closed_ = false;
  RecordFile file_;  // Declared after the members that recovering it fills.

  // Only the delivering thread uses these.
  std::uint64_t acknowledged_ = 0;
  Cursor unacknowledged_;
  Cursor after_last_report_;
};

}  // namespace trimus::worker
