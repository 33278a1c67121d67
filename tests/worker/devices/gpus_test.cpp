#include <atomic>
#include <future>
#include <nlohmann/json.hpp>

#include "shared/os/io.h"
#include "tests/support/expectations.h"
#include "tests/support/stand_in_gpus.h"
#include "worker/devices/detected_tags.h"
#include "worker/devices/gpu_pool.h"
#include "worker/devices/gpu_survey.h"

namespace trimus::worker {
namespace {

using test::kFirstGpu;
using test::kSecondGpu;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Uuids = std::vector<std::string>;

GpuConfig gpu_config_of(const std::string& json) {
  const Json document = parse_json(json);
  return GpuConfig::read(Field(document, "gpus"));
}

Uuids uuids_of(const std::vector<Gpu>& gpus) {
  Uuids uuids;
  uuids.reserve(gpus.size());
  for (const Gpu& gpu : gpus) uuids.push_back(gpu.uuid);
  return uuids;
}

TEST(GpuConfig, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"2", "gpus.exclude"},
      {R"({"exlude": []})", R"(did you mean "exclude")"},
      {R"({"devices": [{"uuid": "0"}]})", "nvidia-smi -L"},
      {R"({"devices": [{"uuid": "GPU-a,GPU-b"}]})", "is not a UUID"},
      {R"({"devices": [{"uuid": "GPU-../a"}]})", "is not a UUID"},
      {R"({"devices": [{"uuid": "GPU-a"}, {"uuid": " gpu-A"}]})", "repeats"},
      {R"({"devices": [{"uuid": "GPU-a", "minor": 1}, {"uuid": "GPU-b", "minor": 1}]})", "repeats"},
      {R"({"devices": [{"uuid": "MIG-a", "minor": 0}]})", "no device node"},
      {R"({"devices": [{"uuid": "MIG-a"}, {"uuid": "MIG-b"}]})", "(accepted)"},
      {R"({"library_paths": ["lib"]})", "absolute"},
      {R"({"wait_seconds": 0})", "from 1 s"},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(test::complaint_of([&] { gpu_config_of(entry.first); }), HasSubstr(entry.second))
        << entry.first;
}

TEST(GpuReport, GivesTheMinorNumberAndTheCurrentMigMode) {
  const std::string model = "NVIDIA H100 80GB HBM3";
  EXPECT_THAT(
      parse_gpu_report(test::gpu_report(kFirstGpu, "4") + test::gpu_report(kSecondGpu, "N/A", "Enabled") +
                       test::gpu_report("GPU is lost", "-1", "N/A")),
      ElementsAre(Gpu{kFirstGpu, model, 4}, Gpu{kSecondGpu, model, std::nullopt, true}, Gpu{"", model}));
  EXPECT_THAT(parse_gpu_report("    Minor Number : 1\n"), IsEmpty());
}

TEST(GpuReport, TakesNoKeyFromASectionBeneathTheGpu) {
  const std::string sections = R"(    vGPU Software Licensed Product
        Product Name                      : NVIDIA RTX Virtual Workstation
        License Status                    : Licensed (Expiry: N/A)
    Another Section
        Minor Number                      : 7
        GPU UUID                          : GPU-dddddddd
        MIG Mode
            Current                       : Enabled
)";
  const std::string model = "NVIDIA H100 80GB HBM3";
  EXPECT_THAT(
      parse_gpu_report(test::gpu_report(kFirstGpu, "4") + sections + test::gpu_report(kSecondGpu, "5")),
      ElementsAre(Gpu{kFirstGpu, model, 4}, Gpu{kSecondGpu, model, 5}));
}

class Survey : public testing::Test {
 protected:
  GpuSurvey survey(const std::string& json = "{}", Environment environment = {}) const {
    environment["PATH"] = host_.search_path();
    return survey_gpus(gpu_config_of(json), environment);
  }

  test::StandInGpus host_;
};

TEST_F(Survey, OffersWhatTheOwnerDoesNotKeepBack) {
  EXPECT_THAT(survey().left_out, ElementsAre(HasSubstr("MIG is on")));
  const std::pair<const char*, Uuids> cases[] = {
      {"{}", {kFirstGpu, kSecondGpu}},
      {R"({"exclude": 0})", {kSecondGpu}},
      {R"({"exclude": ["gpu-BBBB"]})", {kFirstGpu}},
      {R"({"exclude": ["*"]})", {}},
      {R"({"devices": []})", {}},
      {R"({"devices": [{"uuid": "mig-AB"}]})", {"MIG-ab"}},
  };
  for (const auto& [json, expected] : cases) {
    const GpuSurvey found = survey(json);
    EXPECT_EQ(uuids_of(found.offered), expected) << json;
    EXPECT_TRUE(found.is_gpu_host && found.fault.empty()) << json;
  }
  EXPECT_THAT(uuids_of(survey("{}", {{"CUDA_VISIBLE_DEVICES", "1"}}).offered), ElementsAre(kSecondGpu));
  EXPECT_THAT(survey("{}", {{"CUDA_VISIBLE_DEVICES", ""}}).offered, IsEmpty());
}

TEST_F(Survey, OffersNothingAfterAMisspeltExclusion) {
  const GpuSurvey found = survey(R"({"exclude": ["GPU-abab"]})");
  EXPECT_THAT(found.offered, IsEmpty());
  EXPECT_THAT(found.fault, HasSubstr("GPU-abab"));
}

TEST_F(Survey, ReportsAnNvidiaSmiThatFailsOrHangs) {
  EXPECT_THAT(survey(R"({"command": "/nonexistent"})").fault, HasSubstr("gpus.command"));
  host_.add_program("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18");
  EXPECT_THAT(survey().fault, HasSubstr("exited with 18: Driver/library version mismatch"));
  host_.add_program("nvidia-smi", "echo something new");
  EXPECT_THAT(survey().fault, HasSubstr("known form"));
  host_.add_program("nvidia-smi", "echo No devices were found; exit 6");
  EXPECT_FALSE(survey().is_gpu_host);
  host_.add_program("nvidia-smi", "exec sleep 600");
  EXPECT_THAT(survey(R"({"detect_timeout_seconds": 1})").fault, HasSubstr("did not finish in time"));
  EXPECT_FALSE(survey_gpus({}, {{"PATH", "/nonexistent"}}).is_gpu_host);
}

TEST(DetectedTags, AreValidWhateverAProgramSays) {
  const std::pair<std::string, const char*> cases[] = {
      {gpu_tag("NVIDIA H100 80GB HBM3"), "gpu=h100-80gb-hbm3"},
      {gpu_tag("Tesla V100-SXM2 (a=b, \xC3\xA9)"), "gpu=tesla-v100-sxm2-a-b"},
      {gpu_tag(""), "gpu"},
      {version_tag("claude", "2.1.7 (Claude Code)\n"), "claude=2.1.7"},
      {version_tag("codex", "codex-cli v0.9.0-Alpha.1\r\n"), "codex=0.9.0-alpha.1"},
      {version_tag("codex", "usage: codex\n1.0"), "codex"},
  };
  for (const auto& [tag, expected] : cases) EXPECT_EQ(parse_tag(tag), expected);
  EXPECT_NO_THROW(parse_tag(gpu_tag(std::string(1000, 'x'))));
}

class Pool : public testing::Test {
 protected:
  GpuPool make() {
    return {{{kFirstGpu}, {kSecondGpu}}, directory_.path(), [this](const RunId&) { return gone_.load(); }};
  }
  static GpuPool::Request at_once(int count, bool in_container = false) {
    return {.run = RunId::generate(), .count = count, .in_container = in_container};
  }

  TemporaryDirectory directory_;
  std::atomic<bool> gone_ = true;
  GpuPool pool_ = make();
};

TEST_F(Pool, NeverSharesAndGivesAllOrNothing) {
  auto first = pool_.take(at_once(1));
  EXPECT_EQ(pool_.take(at_once(2)), nullptr);
  const auto second = pool_.take(at_once(1));
  EXPECT_THAT(uuids_of(second->gpus()), ElementsAre(kSecondGpu));
  EXPECT_EQ(pool_.take(at_once(1)), nullptr);
  first.reset();
  EXPECT_THAT(uuids_of(pool_.take(at_once(1))->gpus()), ElementsAre(kFirstGpu));
}

TEST_F(Pool, ServesAWaitingRequestBeforeALaterSmallOne) {
  auto small = pool_.take(at_once(1));
  const EventFd waiting;
  GpuPool::Request both = at_once(2);
  both.deadline = Clock::now() + test::kPatience;
  both.on_wait = [&] { waiting.set(); };
  auto large = std::async(std::launch::async, [&] { return pool_.take(both); });
  ASSERT_TRUE(waiting.wait_until(both.deadline));
  small.reset();
  EXPECT_EQ(pool_.take(at_once(1)), nullptr);
  EXPECT_NE(large.get(), nullptr);
}

TEST_F(Pool, StopsWaitingWhenTheRunIsStopped) {
  const auto all = pool_.take(at_once(2));
  const EventFd stop;
  GpuPool::Request request = at_once(1);
  request.deadline = Deadline::max();
  request.stop_fd = stop.fd();
  request.on_wait = [&] { stop.set(); };
  EXPECT_EQ(pool_.take(request), nullptr);
}

TEST_F(Pool, KeepsAContainersGpuAcrossARestartUntilItIsGone) {
  gone_ = false;
  ASSERT_NE(pool_.take(at_once(1, true)), nullptr);
  GpuPool restarted = make();
  EXPECT_EQ(restarted.take(at_once(2)), nullptr);
  gone_ = true;
  EXPECT_NE(restarted.take(at_once(2)), nullptr);
}

TEST_F(Pool, CallsStuckWhatIsBusyAndNotItsOwnLease) {
  EXPECT_THAT(pool_.stuck(), IsEmpty());
  gone_ = false;
  auto lease = pool_.take(at_once(1, true));
  EXPECT_THAT(pool_.stuck(), IsEmpty());
  EXPECT_THAT(make().stuck(), ElementsAre(kFirstGpu));
  lease.reset();
  EXPECT_THAT(pool_.stuck(), ElementsAre(kFirstGpu));
  gone_ = true;
  EXPECT_THAT(pool_.stuck(), IsEmpty());
}

TEST_F(Pool, IgnoresANoteThatIsTornOrOfAnEarlierBoot) {
  gone_ = false;
  replace_file(directory_.path() / kFirstGpu, R"({"version":1,"bo)");
  replace_file(directory_.path() / kSecondGpu,
               to_text({{"version", 1}, {"boot", "earlier"}, {"run", RunId::generate().str()}}));
  EXPECT_NE(pool_.take(at_once(2)), nullptr);
}

}  // namespace
}  // namespace trimus::worker
