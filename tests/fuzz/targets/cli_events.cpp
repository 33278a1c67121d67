// What claude or codex prints, which the agent can forge, on its way to the journal and the run's result.
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "shared/os/files.h"
#include "shared/text/printable_lines.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"
#include "worker/programs/catalog.h"
#include "worker/programs/event_reader.h"
#include "worker/programs/question.h"

namespace trimus::fuzz {
namespace {

constexpr const char* kSecret = "sk-fuzz/secret";

struct Reading {
  std::map<Stream, std::string> log;
  worker::CliSummary report;
  std::string last_errors;

  auto comparable() const {
    return std::tie(log, last_errors, report.session, report.text, report.model, report.usage, report.totals,
                    report.tools, report.denied_tools, report.succeeded, report.failure);
  }
};

Reading read_run(const worker::CliDescriptor& cli, const Pieces& pieces) {
  static const Redactor redactor(RunSecrets{.for_run = {{"KEY", kSecret}}});
  const TemporaryDirectory scratch;
  worker::RunJournal journal(worker::RunJournal::Open::create, scratch.path() / "journal",
                             CompanyId::initial(), RunId::parse(std::string(32, 'a')));
  worker::RunLog log(journal, 64 * kMiB, redactor);
  worker::EventReader reader(cli);
  for (const std::string_view piece : pieces) reader.take(Stream::out, piece, log);
  for (const std::string_view piece : pieces) reader.take(Stream::err, piece, log);
  reader.finish(log);
  log.flush();

  Reading reading{.report = reader.report(), .last_errors = reader.last_errors()};
  while (const auto report = journal.next_report()) {
    for (const LogChunk& chunk : report->chunks) reading.log[chunk.stream] += chunk.data;
    journal.acknowledge(*report, report->chunks.back().end());
  }
  return reading;
}

void check_result(const worker::CliSummary& report) {
  RunResult result{.text = report.text, .usage = report.totals, .denied_tools = report.denied_tools};
  worker::separate_question(result);
  if (result.question)
    require(report.text->find(*result.question) != std::string::npos, "the question was asked");
  const Json sent = parse_json(to_text(result.to_json()));
  const auto received = accepted([&] { return RunResult::read(Field(sent)); });
  require(received && received->usage == result.usage, "the coordinator takes the result");
}

}  // namespace

void cli_events(std::string_view input) {
  const bool is_codex = input.find("thread_id") != input.npos;
  const worker::CliDescriptor& cli = worker::descriptor_of(is_codex ? AgentCli::codex : AgentCli::claude);
  const Reading reading = read_run(cli, {input});
  require(reading.comparable() == read_run(cli, cut_up(input)).comparable(),
          "the log and the report are the same however the bytes are split");

  for (const auto& [stream, text] : reading.log) {
    require(text.find(kSecret) == text.npos, "the log holds no secret");
    require(stream == Stream::event || printable_lines(text) == text, "the log cannot disturb a terminal");
  }
  require(reading.last_errors.size() <= 1000 && reading.last_errors.find(kSecret) == std::string::npos,
          "the end of stderr is short, and holds no secret");
  check_result(reading.report);
}

}  // namespace trimus::fuzz
