#include "coordinator/tasks/untrusted.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/json/outline.h"
#include "shared/model/omission_list.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kWordBytes = 64;
constexpr std::size_t kNameBytes = 512;
constexpr std::size_t kMessageBytes = 4096;
// Low enough that no sum of counts overflows.
constexpr std::uint64_t kMaxCount = 1'000'000'000;
constexpr double kMaxCostUsd = 1e6;
constexpr std::size_t kResultTextBytes = kMiB;
constexpr std::size_t kQuestionBytes = 32 * kKiB;  // It is in every list of tasks.
constexpr std::size_t kMaxDataDepth = 32;
constexpr std::size_t kLabelBytes = 200;
constexpr std::size_t kMaxDeniedTools = 50;
// More than a worker of ours sends. These too are in every list of tasks.
constexpr std::size_t kOmissionBytesPerPart = 8 * kKiB;

// Data is wrapped again for each reader, and too deep a reply could be read by none.
void sanitize_data(Outcome& outcome) {
  std::optional<std::string>& data = outcome.result->data;
  if (!data || (data->size() <= kResultTextBytes && Outline::of_json(*data).depth <= kMaxDataDepth)) return;
  data.reset();
  const std::string why =
      fmt::format("larger than {} or nested more than {} deep", format_size(kResultTextBytes), kMaxDataDepth);
  add_omission(outcome.result,
               {Omission::Part::result, Omission::kSizeLimit, "result.data is missing: it is " + why});
  if (outcome.state != State::succeeded) return;
  outcome.state = State::failed;
  outcome.failure = {reason::kBadResult, "its data is " + why};
}

// It is the run's answer, so it is kept exactly, and whoever shows it escapes it.
void bound_text(std::optional<std::string>& text, std::size_t max_bytes, std::string_view field,
                std::vector<Omission>& incomplete) {
  if (!text) return;
  if (text->size() > max_bytes) {
    incomplete.push_back(
        {Omission::Part::result, Omission::kSizeLimit,
         fmt::format("{} holds only the first {} of {} bytes", field, format_size(max_bytes), text->size())});
    text = shortened(*text, max_bytes);
  }
  if (!is_utf8(*text)) {
    incomplete.push_back({Omission::Part::result, Omission::kUnsupported,
                          fmt::format("{} has U+FFFD in place of bytes that are not UTF-8", field)});
  }
}

void sanitize(RunResult& result) {
  bound_text(result.question, kQuestionBytes, "result.question", result.incomplete);
  bound_text(result.text, kResultTextBytes, "result.text", result.incomplete);
  if (result.denied_tools.size() > kMaxDeniedTools) {
    result.incomplete.push_back({Omission::Part::result, Omission::kSizeLimit,
                                 fmt::format("result.denied_tools holds only the first {} of {}",
                                             kMaxDeniedTools, result.denied_tools.size())});
    result.denied_tools.resize(kMaxDeniedTools);
  }
  OmissionList omissions(kOmissionBytesPerPart);
  for (Omission& omission : result.incomplete) omissions.add(std::move(omission));
  result.incomplete = omissions.entries();

  if (result.base_commit) result.base_commit = sanitized(*result.base_commit, kWordBytes);
  for (std::string& tool : result.denied_tools) tool = sanitized(tool, kLabelBytes);
  if (auto& usage = result.usage) {
    usage->model = sanitized(usage->model, kLabelBytes);
    if (usage->cost_usd > kMaxCostUsd) usage->cost_usd.reset();
  }
}

}  // namespace

std::string sanitized(std::string_view text, std::size_t max_bytes) {
  return printable(shortened(text, max_bytes));
}

void sanitize(protocol::Hello& hello) {
  hello.version = sanitized(hello.version, kWordBytes);
  for (auto& [adapter, support] : hello.profile.adapters) {
    if (support.unavailable) support.unavailable = sanitized(*support.unavailable, kMessageBytes);
  }
}

void sanitize(protocol::Report& report, Timestamp now) {
  for (DenialTally& tally : report.denials) {
    tally.denial.name = sanitized(tally.denial.name, kNameBytes);
    tally.denial.reason = sanitized(tally.denial.reason, kWordBytes);
    tally.count = std::min(tally.count, kMaxCount);
    // A time in the future would hold the top of the list for good.
    tally.last_at = std::clamp(tally.last_at, Timestamp(), now);
    tally.first_at = std::clamp(tally.first_at, Timestamp(), tally.last_at);
  }
  if (report.outcome && report.outcome->result) {
    sanitize_data(*report.outcome);
    if (report.outcome->state != State::succeeded) report.outcome->result->question.reset();
    sanitize(*report.outcome->result);
  }
  if (report.outcome && report.outcome->failure) {
    Failure& failure = *report.outcome->failure;
    failure = {sanitized(failure.reason, kWordBytes), sanitized(failure.message, kMessageBytes)};
  }
}

}  // namespace trimus::coordinator
