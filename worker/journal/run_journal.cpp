#include "worker/journal/run_journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "shared/log/log.h"
#include "shared/model/omission_list.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"

namespace trimus::worker {
namespace {

// A log record's kind is its Stream. These values are stored too.
constexpr std::uint8_t kDenialRecord = 16;
constexpr std::uint8_t kOutcomeRecord = 17;
// A key of the outcome's record, which is written even if the end of the log was not.
constexpr const char* kWholeLogSize = "log_size";

constexpr std::size_t kReportLogBytes = protocol::Report::kMaxLogBytes / 2;
constexpr std::size_t kReportChunks = 1024;
constexpr std::size_t kReportDenials = 256;
static_assert(RecordFile::kMaxPayload == LogChunk::kMaxBytes);

bool is_log_record(std::uint8_t kind) { return kind < kDenialRecord; }

fs::path path_of(fs::path journal, FileKind kind) { return journal.replace_extension(to_string(kind)); }

// Under this name until all of it is on disk.
fs::path staging_path_of(fs::path journal) { return journal.replace_extension("attaching"); }

// Moves `source` beside the journal, durably. Throws std::system_error.
AttachedFile attach_beside(const fs::path& journal, FileKind kind, const fs::path& source) {
  const fs::path staged = staging_path_of(journal);
  const fs::path path = path_of(journal, kind);
  std::error_code error;
  try {
    fs::rename(source, staged, error);
    if (error) {  // It may be on another file system.
      fs::copy_file(source, staged, fs::copy_options::overwrite_existing);
      fs::remove(source, error);
    }
    checked(::fsync(open_file(staged, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get()), "sync", staged.native());
    fs::rename(staged, path);
  } catch (const std::system_error&) {
    fs::remove(staged, error);
    throw;
  }
  sync_directory(path.parent_path());
  return {.kind = kind, .path = path};
}

Omission missing_file(FileKind kind, const char* reason, std::string_view why) {
  if (kind == FileKind::artifacts)
    return {Omission::Part::artifacts, reason, fmt::format("the artifacts are missing: {}", why)};
  return {Omission::Part::patch, reason,
          fmt::format("{} missing: {}", kind == FileKind::patch ? "the patch is" : "the changes to apply are",
                      why)};
}

// Adds the next bytes of the log to a report, unless it is full.
bool add_to(std::vector<LogChunk>& chunks, std::uint64_t offset, Stream stream, std::string_view bytes) {
  if (!chunks.empty()) {
    if (offset + bytes.size() - chunks.front().offset > kReportLogBytes) return false;
    if (LogChunk& last = chunks.back();
        last.stream == stream && last.data.size() + bytes.size() <= LogChunk::kMaxBytes) {
      last.data += bytes;
      return true;
    }
    if (chunks.size() == kReportChunks) return false;
  }
  chunks.push_back({.offset = offset, .stream = stream, .data = std::string(bytes)});
  return true;
}

}  // namespace

Outcome lost_to_restart() {
  return {.state = State::lost,
          .failure = Failure{reason::kWorkerRestarted,
                             "the worker was killed, or its host went down, during this run"}};
}

RunJournal::RunJournal(Open open, const fs::path& path, CompanyId company, RunId run)
    : company_(std::move(company)),
      run_(std::move(run)),
      file_(open == Open::create ? RecordFile::create(path) : recover(path)) {
  if (open == Open::create) return;
  std::error_code ignored;
  fs::remove(staging_path_of(path), ignored);
  for (const FileKind kind : kFileKinds) {
    if (fs::exists(path_of(path, kind))) attached_.push_back({.kind = kind, .path = path_of(path, kind)});
  }
  if (outcome_) return;
  omissions_.push_back({Omission::Part::log, Omission::kInterrupted,
                        "the log may stop short: the worker restarted during the run"});
  is_resumed_ = open == Open::resume;
  if (is_resumed_) return;
  // They are attached in this order, and none has been delivered.
  if (fs::exists(path_of(path, FileKind::patch)) && !fs::exists(path_of(path, FileKind::changes))) {
    omissions_.push_back(missing_file(FileKind::changes, Omission::kInterrupted,
                                      "the worker restarted before it had kept them"));
  }
  end(lost_to_restart());
}

RecordFile RunJournal::recover(const fs::path& path) {
  return RecordFile::recover(path, [this](std::uint8_t kind, std::string_view payload) {
    if (is_log_record(kind)) {
      log_size_ += payload.size();
      return true;
    }
    const Json json = parse_json(payload);
    if (kind == kOutcomeRecord) {
      outcome_ = Outcome::read(Field(json));
      if (const auto whole = Field(json).find(kWholeLogSize); whole && whole->count() > log_size_) {
        omissions_.push_back({Omission::Part::log, Omission::kDiskFull,
                              fmt::format("the log may lack its last {} bytes: the worker could not write "
                                          "them to its disk, and then restarted",
                                          whole->count() - log_size_)});
      }
    }
    if (kind == kDenialRecord) {
      const auto tally = DenialTally::read(Field(json));
      denials_[tally.denial] = tally;
      unreported_denials_.insert(tally.denial);
    }
    return true;
  });
}

bool RunJournal::save(std::uint8_t kind, std::string_view payload) {
  try {
    if (kind == kOutcomeRecord) {
      file_.append_last(kind, payload);
    } else {
      file_.append(kind, payload);
    }
    return true;
  } catch (const std::exception& error) {
    if (!std::exchange(write_failed_, true)) {
      log::error("run {}: {}; what misses the disk is reported from memory, unless the worker stops first",
                 run_.str(), error.what());
    }
    return false;
  }
}

void RunJournal::catch_up() {
  while (!unsaved_log_.empty()) {
    const LogChunk& chunk = unsaved_log_.front();
    if (!save(static_cast<std::uint8_t>(chunk.stream), chunk.data)) return;
    unsaved_bytes_ -= sizeof(LogChunk) + chunk.data.size();
    unsaved_log_.pop_front();
  }
}

void RunJournal::append_log(Stream stream, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  catch_up();
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, RecordFile::kMaxPayload);
    // The file may not have a gap, so no piece may overtake one that has missed it.
    if (!unsaved_log_.empty() || !save(static_cast<std::uint8_t>(stream), piece)) {
      unsaved_log_.push_back({.offset = log_size_, .stream = stream, .data = std::string(piece)});
      unsaved_bytes_ += sizeof(LogChunk) + piece.size();
    }
    log_size_ += piece.size();
    bytes.remove_prefix(piece.size());
  }
}

void RunJournal::save_denial(const DenialTally& tally) { save(kDenialRecord, to_text(tally.to_json())); }

void RunJournal::update_denial(const DenialTally& tally) {
  const std::lock_guard lock(mutex_);
  DenialTally& known = denials_[tally.denial];
  // Saving a count only when it has doubled, and at the end, keeps a flood from filling the disk.
  if (std::bit_floor(tally.count) > known.count) {
    save_denial(tally);
    unsaved_denials_.erase(tally.denial);
  } else {
    unsaved_denials_.insert(tally.denial);
  }
  known = tally;
  unreported_denials_.insert(tally.denial);
}

void RunJournal::attach_file(FileKind kind, const fs::path& path) {
  try {
    AttachedFile file = attach_beside(file_.path(), kind, path);
    const std::lock_guard lock(mutex_);
    if (is_resumed_) attached_.remove_if([&](const AttachedFile& earlier) { return earlier.kind == kind; });
    attached_.push_back(std::move(file));
    if (closed_) remove_files();
  } catch (const std::system_error& error) {
    log::error("run {}: {}", run_.str(), error.what());
    append_log(Stream::notice, fmt::format("the worker could not keep the {}: {}\n", to_string(kind),
                                           error.code().message()));
    const bool is_full = error.code().value() == ENOSPC || error.code().value() == EDQUOT;
    const std::lock_guard lock(mutex_);
    omissions_.push_back(missing_file(kind, is_full ? Omission::kDiskFull : Omission::kError,
                                      "the worker could not write to its disk"));
  }
}

// None leaves before the run has ended, so a worker that is killed until then finds all that it had attached,
// and can replace each.
AttachedFile* RunJournal::next_file() {
  const std::lock_guard lock(mutex_);
  return attached_.empty() || closed_ || !outcome_ ? nullptr : &attached_.front();
}

void RunJournal::drop_file() {
  const std::lock_guard lock(mutex_);
  if (attached_.empty()) return;
  std::error_code ignored;
  fs::remove(attached_.front().path, ignored);
  attached_.pop_front();
}

// The file stays on disk until the outcome is acknowledged. A worker that restarts before then tries it
// again, and so learns again that it is missing.
void RunJournal::abandon_file(const char* reason, std::string_view why) {
  const std::lock_guard lock(mutex_);
  if (attached_.empty()) return;
  omissions_.push_back(missing_file(attached_.front().kind, reason, why));
  attached_.pop_front();
}

void RunJournal::remove_files() {
  std::error_code ignored;
  for (const FileKind kind : kFileKinds) fs::remove(path_of(file_.path(), kind), ignored);
  attached_.clear();
}

void RunJournal::end(const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  catch_up();
  for (const Denial& denial : std::exchange(unsaved_denials_, {})) save_denial(denials_.at(denial));
  outcome_ = outcome;
  Json record = outcome_to_report().value_or(outcome).to_json();
  record[kWholeLogSize] = log_size_;
  save(kOutcomeRecord, to_text(record));
}

bool RunJournal::has_ended() const {
  const std::lock_guard lock(mutex_);
  return outcome_.has_value();
}

std::optional<Outcome> RunJournal::outcome_to_report() const {
  std::optional<Outcome> outcome = outcome_;
  if (!outcome) return outcome;
  for (const Omission& omission : omissions_) {
    // A recovered outcome has those that were known when the run ended.
    if (!outcome->result || std::ranges::count(outcome->result->incomplete, omission) == 0)
      add_omission(outcome->result, omission);
  }
  return outcome;
}

void RunJournal::sync() const {
  try {
    file_.sync();
  } catch (const std::system_error& error) {
    log::error("run {}: {}; its result may not survive a power cut", run_.str(), error.what());
  }
}

std::size_t RunJournal::unsaved_bytes() const {
  const std::lock_guard lock(mutex_);
  return unsaved_bytes_;
}

void RunJournal::read_saved_log(std::uint64_t end_position, std::vector<LogChunk>& chunks) {
  Cursor cursor = unacknowledged_;
  bool full = false;
  cursor.position =
      file_.scan(cursor.position, end_position, [&](std::uint8_t kind, std::string_view payload) {
        if (!is_log_record(kind)) return true;
        const bool wanted = cursor.offset + payload.size() > acknowledged_;
        full = wanted && !add_to(chunks, cursor.offset, static_cast<Stream>(kind), payload);
        if (!full) cursor.offset += payload.size();
        return !full;
      });
  if (cursor.position < end_position && !full)
    throw std::runtime_error(file_.path().string() + " is damaged");
  after_last_report_ = cursor;
}

std::optional<protocol::Report> RunJournal::next_report() {
  protocol::Report report{.company = company_, .run = run_};
  std::unique_lock lock(mutex_);
  if (closed_) return std::nullopt;
  if (outcome_only_) {
    report.outcome = outcome_to_report();
    if (report.outcome && acknowledged_ < log_size_) {
      add_omission(report.outcome->result,
                   {Omission::Part::log, Omission::kError,
                    fmt::format("the log may lack its last {} bytes: the worker could not deliver them",
                                log_size_ - acknowledged_)});
    }
    return outcome_ && attached_.empty() ? std::optional(std::move(report)) : std::nullopt;
  }

  // The run goes on writing while the file is read.
  const std::uint64_t end_position = file_.end_position();
  lock.unlock();
  read_saved_log(end_position, report.chunks);
  lock.lock();

  std::uint64_t covered = std::max(after_last_report_.offset, acknowledged_);
  for (const LogChunk& chunk : unsaved_log_) {
    if (chunk.end() <= covered) continue;
    if (chunk.offset > covered || !add_to(report.chunks, chunk.offset, chunk.stream, chunk.data)) break;
    covered = chunk.end();
  }
  for (const Denial& denial : unreported_denials_) {
    if (report.denials.size() == kReportDenials) break;
    report.denials.push_back(denials_.at(denial));
  }
  if (covered >= log_size_ && report.denials.size() == unreported_denials_.size() && attached_.empty())
    report.outcome = outcome_to_report();

  if (report.chunks.empty() && report.denials.empty() && !report.outcome) return std::nullopt;
  return report;
}

RunJournal::Receipt RunJournal::acknowledge(const protocol::Report& report, std::uint64_t stored_log_size) {
  const std::lock_guard lock(mutex_);
  if (outcome_only_) return Receipt::complete;

  // A coordinator restored from a backup can have less than it once acknowledged.
  unacknowledged_ = stored_log_size >= after_last_report_.offset ? after_last_report_ : Cursor{};
  acknowledged_ = stored_log_size;
  if (!report.chunks.empty() && stored_log_size < report.chunks.back().end()) {
    return stored_log_size < report.chunks.front().offset ? Receipt::partial : Receipt::log_unwanted;
  }
  for (const DenialTally& sent : report.denials) {
    if (denials_.at(sent.denial).count == sent.count) unreported_denials_.erase(sent.denial);
  }
  return report.outcome && stored_log_size >= log_size_ ? Receipt::complete : Receipt::partial;
}

bool RunJournal::report_outcome_only() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(outcome_only_, true);
}

void RunJournal::discard() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  remove_files();
  // Not synced: if a power cut brings the file back, the run is reported twice, which does no harm.
  std::error_code error;
  fs::remove(file_.path(), error);
  if (error) log::warn("cannot remove {}: {}", file_.path().string(), error.message());
}

fs::path RunJournal::set_aside() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  const fs::path kept = fs::path(file_.path()).replace_extension(".refused");
  std::error_code error;
  fs::rename(file_.path(), kept, error);
  return error ? file_.path() : kept;
}

}  // namespace trimus::worker
