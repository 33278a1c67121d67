#include "worker/journal/journal.h"

#include <sys/resource.h>

#include <csignal>

#include "coordinator/store/denials.h"
#include "shared/os/files.h"
#include "tests/support/expectations.h"
#include "worker/daemon/outcome_size.h"
#include "worker/run/denial_counter.h"
#include "worker/run/run_log.h"

namespace trimus::worker {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

struct Delivered {
  std::string log;
  std::map<Denial, std::uint64_t> denials;
  std::optional<Outcome> outcome;
  int reports = 0;
};

// Plays a coordinator that already has `delivered`, and takes everything.
Delivered deliver(RunJournal& journal, Delivered delivered = {}) {
  while (const auto report = journal.next_report()) {
    std::size_t size = 0;
    for (const LogChunk& chunk : report->chunks) {
      size += chunk.data.size();
      if (chunk.end() > delivered.log.size())
        delivered.log += chunk.data.substr(delivered.log.size() - chunk.offset);
    }
    EXPECT_LE(size, protocol::Report::kMaxLogBytes);
    for (const DenialTally& tally : report->denials) delivered.denials[tally.denial] = tally.count;
    delivered.outcome = report->outcome;
    ++delivered.reports;
    if (journal.acknowledge(*report, delivered.log.size()) == RunJournal::Receipt::complete) break;
    if (delivered.reports > 100) throw std::runtime_error("delivery does not end");
  }
  return delivered;
}

// While it lives, no file of this process can grow past `size`.
class FullDisk {
 public:
  explicit FullDisk(rlim_t size) : handler_(::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{size, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    ::signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit before_{};
};

class JournalTest : public testing::Test {
 protected:
  fs::path file() const { return fs::directory_iterator(directory_.path())->path(); }
  std::unique_ptr<RunJournal> recover() const { return std::move(journal_.recover().at(0)); }

  const TemporaryDirectory directory_;
  const Journal journal_{directory_.path()};
  const std::unique_ptr<RunJournal> run_ = std::move(journal_.begin({CompanyId::initial()}).at(0));
  const Outcome success_{.state = State::succeeded, .exit_code = 0};
};

TEST_F(JournalTest, AShortRunIsOneReport) {
  EXPECT_FALSE(run_->next_report());
  run_->append_log(Stream::out, "a");
  run_->append_log(Stream::err, "b");
  run_->end(success_);
  const Delivered delivered = deliver(*run_);
  EXPECT_EQ(delivered.reports, 1);
  EXPECT_EQ(delivered.log, "ab");
  EXPECT_EQ(delivered.outcome, success_);
  run_->discard();
  EXPECT_THAT(journal_.recover(), IsEmpty());
}

TEST_F(JournalTest, ALongLogGoesInBoundedReportsAndResumesWhereTheCoordinatorIs) {
  std::string log;
  for (int line = 0; log.size() < 5 * kMiB; ++line) log += std::to_string(line) + "\n";
  run_->append_log(Stream::out, log);
  run_->end(success_);
  const Delivered whole = deliver(*run_);
  const Delivered resumed = deliver(*recover(), {.log = log.substr(0, 4 * kMiB + 7)});
  for (const Delivered& delivered : {whole, resumed}) {
    EXPECT_TRUE(delivered.log == log);
    EXPECT_EQ(delivered.outcome, success_);
  }
  EXPECT_LT(resumed.reports, whole.reports);
}

TEST_F(JournalTest, AFileCutAnywhereGivesItsWholeRecordsAndTheOutcomeLost) {
  run_->append_log(Stream::out, "first");
  const std::size_t first_end = fs::file_size(file());
  run_->append_log(Stream::out, "second");
  const std::size_t second_end = fs::file_size(file());
  run_->end(success_);
  const std::string whole = read_file(file());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    replace_file(file(), whole.substr(0, size));
    const Delivered delivered = deliver(*recover());
    EXPECT_EQ(delivered.log,
              std::string(size >= first_end ? "first" : "") + (size >= second_end ? "second" : ""));
    EXPECT_EQ(delivered.outcome.value().failure.value().reason, reason::kWorkerRestarted) << size;
  }
}

TEST_F(JournalTest, ADamagedRecordIsNotDelivered) {
  run_->append_log(Stream::out, "good");
  run_->append_log(Stream::out, "flipped");
  std::string bytes = read_file(file());
  bytes.back() = 'D';
  replace_file(file(), bytes);
  EXPECT_EQ(deliver(*recover()).log, "good");
}

TEST_F(JournalTest, AFileOfANewerVersionIsLeftAlone) {
  const std::string newer = "trimus-journal 2\nsomething else";
  replace_file(file(), newer);
  EXPECT_THAT(journal_.recover(), IsEmpty());
  EXPECT_EQ(read_file(file()), newer);
}

TEST_F(JournalTest, AFloodOfDenialsStaysSmallAndKeepsItsCount) {
  const Denial denial{.name = "denied.example", .reason = denial_reason::kNotAllowed};
  for (std::uint64_t count = 1; count <= 10'000; ++count)
    run_->update_denial({denial, count, wall_now(), wall_now()});
  run_->end(success_);
  EXPECT_LT(fs::file_size(file()), 8 * kKiB);
  EXPECT_EQ(deliver(*recover()).denials.at(denial), 10'000U);
}

TEST_F(JournalTest, WhatMissedAFullDiskIsWrittenOnceThereIsRoom) {
  run_->append_log(Stream::out, "before, ");
  {
    const FullDisk full(fs::file_size(file()));
    run_->append_log(Stream::out, "during, ");
  }
  const Delivered early = deliver(*run_);
  EXPECT_EQ(early.log, "before, during, ");
  EXPECT_GT(run_->unsaved_bytes(), 0U);
  run_->append_log(Stream::out, "after");
  EXPECT_EQ(run_->unsaved_bytes(), 0U);
  run_->end(success_);
  EXPECT_EQ(deliver(*run_, early).log, "before, during, after");
  EXPECT_EQ(deliver(*recover()).log, "before, during, after");
}

// Each entry's part and reason.
std::vector<std::string> missing_from(const Delivered& delivered) {
  std::vector<std::string> entries;
  for (const Omission& omission : delivered.outcome.value().result.value_or(RunResult{}).incomplete)
    entries.push_back(std::string(to_string(omission.part)) + " " + omission.reason);
  return entries;
}

TEST_F(JournalTest, AFullDiskCostsTheMiddleOfTheLogButNotItsEndsOrTheOutcome) {
  RunLog log(*run_, kGiB);
  {
    const FullDisk full(kMiB);
    for (int i = 0; i < 200; ++i) log.output(Stream::out, std::string(64 * kKiB, 'x'));
    log.output(Stream::out, "the end");
    Outcome outcome = success_;
    log.finish(outcome);
    run_->end(outcome);
  }
  const Delivered delivered = deliver(*run_);
  const std::size_t kept = delivered.log.find_first_not_of('x');
  EXPECT_GT(kept, 4 * kMiB);
  EXPECT_LT(kept, 6 * kMiB);
  EXPECT_THAT(delivered.log.substr(kept, 100), HasSubstr("cannot write to its disk"));
  EXPECT_TRUE(delivered.log.ends_with("xthe end"));
  EXPECT_EQ(delivered.outcome.value().state, State::succeeded);
  EXPECT_THAT(missing_from(delivered), ElementsAre("log disk_full"));
}

TEST_F(JournalTest, ALogThatJustFitsIsWhole) {
  RunLog log(*run_, 4);
  log.output(Stream::out, "1234");
  log.notice("one\nline");
  Outcome outcome = success_;
  log.finish(outcome);
  EXPECT_EQ(outcome, success_);
  EXPECT_THAT(deliver(*run_).log, testing::AllOf(testing::StartsWith("123"), EndsWith("one\\x0aline\n4")));
}

TEST_F(JournalTest, TheLargestOutcomeFitsItsRecord) {
  RunLog log(*run_, kGiB);
  for (int i = 0; i < 10'000; ++i)
    log.omit({static_cast<Omission::Part>(i % 4), Omission::kSecret, std::string(50, '\1'),
              std::string(50, '\1')});
  Outcome outcome{.state = State::failed,
                  .failure = Failure{reason::kAgentError, std::string(kMiB, '\1')},
                  .result = RunResult{.text = std::string(kMiB, 'x'), .question = std::string(kMiB, 'x')}};
  fit_to_journal(outcome, log);
  log.finish(outcome);
  run_->end(outcome);
  EXPECT_TRUE(deliver(*recover()).outcome == outcome);
}

TEST_F(JournalTest, AMessageOrAModelsNameThatIsCutIsMissing) {
  const auto missing = [&](std::size_t message_size, std::size_t name_size) {
    RunLog log(*run_, kMiB);
    Outcome outcome{.state = State::failed,
                    .failure = Failure{reason::kAgentError, std::string(message_size, 'x')},
                    .result = RunResult{.usage = Usage{.model = std::string(name_size, 'm')}}};
    fit_to_journal(outcome, log);
    log.finish(outcome);
    std::vector<std::string> messages;
    for (const Omission& omission : outcome.result->incomplete) messages.push_back(omission.message);
    return messages;
  };
  EXPECT_THAT(missing(4000, 200), IsEmpty());
  EXPECT_THAT(missing(4001, 201), ElementsAre(HasSubstr("failure.message"), HasSubstr("result.model")));
}

TEST_F(JournalTest, AFileThatCannotBeKeptOrDeliveredIsMissingAlsoAfterARestart) {
  const TemporaryDirectory files;
  replace_file(files.path() / "artifacts", "bytes");
  run_->attach_file(FileKind::patch, files.path() / "absent");
  run_->attach_file(FileKind::artifacts, files.path() / "artifacts");
  run_->end(success_);
  run_->abandon_file(Omission::kSizeLimit, "too large");
  EXPECT_THAT(missing_from(deliver(*run_)), ElementsAre("patch error", "artifacts size_limit"));

  const auto recovered = recover();
  ASSERT_NE(recovered->next_file(), nullptr);
  const fs::path kept = recovered->next_file()->path;
  recovered->abandon_file(Omission::kSizeLimit, "too large");
  EXPECT_THAT(missing_from(deliver(*recovered)), ElementsAre("patch error", "artifacts size_limit"));
  recovered->discard();
  EXPECT_FALSE(fs::exists(kept));
}

TEST_F(JournalTest, AKillBetweenThePatchAndTheChangesDeliversBothOrNamesTheChanges) {
  const TemporaryDirectory files;
  const auto attach = [&](RunJournal& journal, FileKind kind) {
    replace_file(files.path() / "file", "bytes");
    journal.attach_file(kind, files.path() / "file");
  };
  const auto send_files = [](RunJournal& journal) {
    std::vector<FileKind> kinds;
    for (; const AttachedFile* file = journal.next_file(); journal.drop_file()) kinds.push_back(file->kind);
    return kinds;
  };
  attach(*run_, FileKind::patch);
  EXPECT_THAT(send_files(*run_), IsEmpty());
  const auto alone = recover();
  EXPECT_THAT(send_files(*alone), ElementsAre(FileKind::patch));
  EXPECT_THAT(missing_from(deliver(*alone)), ElementsAre("log interrupted", "patch interrupted"));
  alone->discard();

  // This one's workspace is still there, so it is collected again.
  auto begun = journal_.begin({CompanyId::initial()});
  const RunId id = begun.at(0)->run();
  attach(*begun.at(0), FileKind::patch);
  begun.clear();
  const auto resumed = std::move(journal_.recover({id}).at(0));
  attach(*resumed, FileKind::patch);
  attach(*resumed, FileKind::changes);
  resumed->end(lost_to_restart());
  EXPECT_THAT(send_files(*resumed), ElementsAre(FileKind::patch, FileKind::changes));
  EXPECT_THAT(missing_from(deliver(*resumed)), ElementsAre("log interrupted"));
}

TEST_F(JournalTest, AnOutcomeThatGoesAloneSaysThatTheLogIsMissing) {
  run_->append_log(Stream::out, "refused");
  run_->end(success_);
  run_->report_outcome_only();
  EXPECT_THAT(missing_from(deliver(*run_)), ElementsAre("log error"));
}

TEST(DenialCounter, CountsNamesPastItsCapTogetherAndBoundsItsNotices) {
  DenialCounter counter(30);
  const auto deny = [&](int number) {
    counter.count({.name = "n" + std::to_string(number), .reason = denial_reason::kNotAllowed}, wall_now());
  };
  for (int number = 0; number < 100; ++number) deny(number);
  const DenialCounter::Changes first = counter.take_changes();
  ASSERT_THAT(first.tallies, SizeIs(31));
  EXPECT_EQ(first.tallies.front().denial.reason, denial_reason::kOverflow);
  EXPECT_EQ(first.tallies.front().count, 70U);
  EXPECT_THAT(first.notices, SizeIs(DenialCounter::kMaxNotices + 2));

  deny(0);
  const DenialCounter::Changes second = counter.take_changes();
  ASSERT_THAT(second.tallies, SizeIs(1));
  EXPECT_EQ(second.tallies.front().count, 2U);
  EXPECT_THAT(second.notices, IsEmpty());
}

}  // namespace
}  // namespace trimus::worker
