#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/model/placement.h"
#include "shared/model/task_spec.h"
#include "shared/protocol/messages.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

TaskSpec spec_of(const std::string& toml) {
  const Json document = parse_document("adapter_config.command = ['true']\n" + toml);
  return TaskSpec::read(Field(document));
}

TEST(TaskSpec, HasOneCanonicalFormThatReadsBack) {
  const TaskSpec written = spec_of(
      "tags = ' GPU, Region = EU'\ntimeout_seconds = '10m'\nadapter_config.memory = '0.5 GiB'\n"
      "adapter_config.env.PORT = 80\nissue.Pull-Request = 7\nadapter = 'Sandbox'");
  const TaskSpec plain = spec_of(
      "tags = ['region=eu', 'gpu']\ntimeout_seconds = 600\nadapter_config.memory = 536870912\n"
      "adapter_config.env.PORT = '80'\nissue.pull_request = '7'");
  EXPECT_EQ(written.to_json(), plain.to_json());
  const Json stored = written.to_json();
  EXPECT_TRUE(TaskSpec::read(Field(stored)) == written);
}

TEST(TaskSpec, NamesTheFieldThatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"adapter = 'sandbx'", "adapter: "},
      {"adapter = 'claude'", R"(adapter: unknown adapter "claude"; use claude_sandbox)"},
      {"priorty = 1", "priorty: "},
      {"memory = '1g'", "memory: unknown key here; it belongs in adapter_config"},
      {"timeout_seconds = 0", "timeout_seconds: "},
      {"max_attempts = 0", "max_attempts: "},
      {"tags = ['two words']", "tags: "},
      {"adapter_config.setup = 'make all'", "adapter_config.setup: expected an array"},
      {R"(adapter_config.setup = ["a\u0000b"])", "adapter_config.setup[0]: holds a NUL"},
      {"adapter_config.env.'A=B' = 'c'", "adapter_config.env.A=B: "},
      {"adapter_config.env.TRIMUS_COMPANY_ID = 'other'", "adapter_config.env.TRIMUS_COMPANY_ID: "},
      {"adapter_config.memory = 512", "adapter_config.memory: "},
      {"adapter_config.pids_limit = 0", "adapter_config.pids_limit: "},
      {"adapter = 'local'\nadapter_config.tmp_size = '1g'", "adapter_config.tmp_size: "},
  };
  for (const auto& c : cases) EXPECT_THAT(complaint_of([&] { spec_of(c.first); }), StartsWith(c.second));
}

TEST(TaskSpec, ReadsSecretsAsTheNamesOfVariables) {
  const TaskSpec spec = spec_of("agent = 'Fixer'\nsecrets = ' npm_token, A, a'");
  EXPECT_EQ(spec.agent, "fixer");
  EXPECT_THAT(spec.secrets, testing::ElementsAre("A", "NPM_TOKEN"));
  EXPECT_EQ(TaskSpec::read(Field(spec.to_json())), spec);
  EXPECT_THAT(complaint_of([] { spec_of("secrets = 'A'\nadapter_config.env.A = 1"); }),
              HasSubstr("keep one"));
  EXPECT_THAT(complaint_of([] { spec_of("secrets = 'sk-pasted'"); }),
              testing::AllOf(StartsWith("secrets: "), testing::Not(HasSubstr("pasted"))));
}

TEST(RunResult, KeepsAnUnknownCostApartFromZero) {
  for (const RunResult& result : {RunResult{}, RunResult{.usage = Usage{.input_tokens = 1}},
                                  RunResult{.usage = Usage{.cost_usd = 0}}}) {
    EXPECT_EQ(RunResult::read(Field(result.to_json())), result);
  }
}

TEST(TaskSpec, FitsItsSizeLimitsToTheByte) {
  TaskSpec spec = spec_of("");
  const auto complaint = [&] { return complaint_of([&] { spec.check_size({}); }); };
  spec.prompt.assign(8 * kMiB, 'x');
  spec.config.env["A"].assign(64 * kKiB, 'x');
  EXPECT_EQ(complaint(), "(accepted)");
  spec.config.env["A"] += 'x';
  EXPECT_THAT(complaint(), StartsWith("adapter_config.env.A: "));
  spec.prompt += 'x';
  EXPECT_THAT(complaint(), StartsWith("prompt: "));
}

TEST(Placement, NamesWhatKeepsATaskFromAHost) {
  const HostProfile host{.tags = {"gpu", "linux"},
                         .adapters = {{Adapter::sandbox, {.limits_memory = true}},
                                      {Adapter::local, {.unavailable = "it is off"}}},
                         .ceilings = {.memory = kGiB},
                         .timeout_ceiling = 1h};
  const std::pair<const char*, const char*> cases[] = {
      {"", "fits"},
      {"tags = 'gpu,linux'\nadapter_config.memory = '1g'", "fits"},
      {"tags = 'gpu,arm'", "lacks the tag \"arm\""},
      {"adapter = 'local'", "it is off"},
      {"adapter_config.cpus = 1", "`cpus`"},
      {"adapter_config.memory = '1025m'", "ceilings.memory"},
      {"timeout_seconds = 3601", "ceilings.timeout_seconds"},
  };
  for (const auto& [toml, expected] : cases) {
    const auto found = obstacles(host, CompanyId::parse("default"), Requirements::of(spec_of(toml)));
    EXPECT_THAT(found.empty() ? "fits" : found.front().phrase, HasSubstr(expected)) << toml;
  }
}

TEST(Placement, AProfileFromANewerWorkerStillReads) {
  const HostProfile host{.tags = {"gpu"}, .slots = 3, .adapters = {{Adapter::sandbox, {}}}};
  Json json = host.to_json();
  json["adapters"]["quantum"] = Json::object();
  json["colour"] = "blue";
  EXPECT_TRUE(HostProfile::read(Field(json)) == host);
}

TEST(Placement, AnImagePatternCoversOnlyTheRegistryThatItNames) {
  const struct {
    const char* pattern;
    const char* image;
    bool covers;
  } cases[] = {
      {"*", "registry.example/a:1", true},
      {"team-*", "team-app:1", true},
      {"team-*", "team-x.example/app", false},
      {"team-*/app", "team-x.example/app", false},
      {"debian", "debian:latest", true},
      {"debian:*", "debian:5000/app", false},
      {"*.example/*", "a.example/app", true},
      {"*.example/*", "other.test/a.example/app", false},
      {"registry.example/agents/*", "registry.example/agents/a/b:1", true},
      {"registry.example/agents/*", "registry.example/other/a", false},
  };
  for (const auto& c : cases)
    EXPECT_EQ(image_matches(c.pattern, c.image), c.covers) << c.pattern << " " << c.image;
}

TEST(Protocol, AReportCarriesBytesDenialsAndTheOutcome) {
  const protocol::Report sent{
      .company = CompanyId::initial(),
      .run = RunId::generate(),
      .chunks = {{0, Stream::out, std::string("\xff\0\n", 3)}, {3, Stream::notice, "note\n"}},
      .denials = {{{"denied.example", 443, denial_reason::kNotAllowed}, 2, Timestamp(1s), Timestamp(2s)}},
      .outcome = Outcome{State::failed, 3, Failure{reason::kExitCode, "exited with 3"}}};
  const Json wire = parse_json(to_text(sent.to_json()));
  const auto received = protocol::Report::read(Field(wire));
  EXPECT_TRUE(received.chunks == sent.chunks);
  EXPECT_TRUE(received.denials == sent.denials);
  EXPECT_TRUE(received.outcome == sent.outcome);
}

TEST(Ids, AreSafeInAPath) {
  EXPECT_EQ(CompanyId::parse(" Research ").str(), "research");
  for (const char* bad : {"", "..", "a/b", "-rf", "a b"}) {
    EXPECT_NE(complaint_of([&] { CompanyId::parse(bad); }), "(accepted)") << bad;
    EXPECT_NE(complaint_of([&] { RunId::parse(bad); }), "(accepted)") << bad;
  }
}

}  // namespace
}  // namespace trimus::test
