#include "coordinator/offhost/lambda_payload.h"

#include "shared/json/field.h"
#include "shared/json/json_of.h"
#include "shared/json/outline.h"

namespace trimus::coordinator {
namespace {

constexpr int kVersion = 1;
constexpr std::size_t kMaxDataBytes = 192 * kKiB;
constexpr std::size_t kMaxDataDepth = 32;
constexpr std::int64_t kMaxTokens = 100'000'000'000;

std::optional<std::string> as_result_data(const Json& value) {
  std::string text = to_text(value);
  if (text.size() > kMaxDataBytes || Outline::of_json(text).depth > kMaxDataDepth) return std::nullopt;
  return text;
}

Usage read_usage(const Field& object) {
  object.allow_only(
      {"model", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd"});
  const auto tokens = [&](std::string_view key) {
    const auto count = object.find(key);
    return count ? static_cast<std::uint64_t>(count->integer(0, kMaxTokens)) : 0;
  };
  Usage usage{.input_tokens = tokens("input_tokens"),
              .output_tokens = tokens("output_tokens"),
              .cache_read_tokens = tokens("cache_read_tokens"),
              .cache_write_tokens = tokens("cache_write_tokens")};
  if (const auto model = object.find("model")) usage.model = model->text();
  if (const auto cost = object.find("cost_usd")) usage.cost_usd = cost->number(0, 1e6);
  return usage;
}

LambdaReply read_own_format(const Field& root) {
  if (root.at("trimus_reply").count() != kVersion)
    root.at("trimus_reply").fail("this coordinator knows only version 1");
  root.allow_only({"trimus_reply", "text", "data", "usage", "error"});
  LambdaReply reply;
  if (const auto text = root.find("text")) {
    reply.result.text = reply.output = text->text();
    if (!reply.output.empty() && !reply.output.ends_with('\n')) reply.output += '\n';
  }
  if (const auto data = root.find("data")) {
    reply.result.data = as_result_data(data->json());
    if (!reply.result.data) data->fail("larger than 192 KiB, or nested deeper than 32; return it as text");
  }
  if (const auto usage = root.find("usage")) reply.result.usage = read_usage(*usage);
  if (const auto error = root.find("error")) reply.error = error->text();
  return reply;
}

}  // namespace

std::string write_lambda_request(const JobFacts& facts, std::chrono::seconds time_allowed) {
  return to_text({{"trimus_request", kVersion},
                  {"company", facts.company.str()},
                  {"agent", json_of(facts.spec.agent)},
                  {"task_id", facts.task.str()},
                  {"run_id", facts.run.str()},
                  {"attempt", facts.attempt},
                  {"timeout_seconds", time_allowed.count()},
                  {"prompt", facts.spec.prompt},
                  {"issue", facts.spec.issue}});
}

LambdaReply read_lambda_reply(std::string body) {
  const Json json = parse_json(body);
  if (json.is_object() && json.contains("trimus_reply")) return read_own_format(Field(json));
  RunResult result{.text = body, .data = as_result_data(json)};
  if (!result.data) {
    result.incomplete.push_back({Omission::Part::result, Omission::kSizeLimit,
                                 "the result has no data, since the reply is larger than 192 KiB or nested "
                                 "deeper than 32; it is in stdout"});
  }
  return {.output = std::move(body), .result = std::move(result)};
}

}  // namespace trimus::coordinator
