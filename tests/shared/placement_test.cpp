#include "shared/model/placement.h"

#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const CompanyId kOurs = CompanyId::parse("ours");

TaskSpec task_from(const std::string& toml) {
  const Json document = parse_document("adapter_config.command = ['true']\n" + toml);
  return TaskSpec::read(Field(document));
}

HostProfile host_with(TagSet tags) {
  return {.tags = std::move(tags), .adapters = {{Adapter::sandbox, AdapterSupport{}}}};
}

std::string verdict(const HostProfile& host, const std::string& toml,
                    const TagGrants& grants = TagGrants::none()) {
  const Requirements task = Requirements::of(task_from(toml));
  std::vector<std::string> lines;
  for (const Obstacle& found : obstacles(host, kOurs, task, grants))
    lines.push_back(found.kind + ": " + found.phrase);
  EXPECT_EQ(fits(host, kOurs, task, grants), lines.empty()) << toml;
  return lines.empty() ? "fits" : join(lines, "; ");
}

TEST(Tags, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(task_from("tags = [' GPU ', 'Region = *, ! Spot', '!zone=*']").tags,
            (TagSet{"gpu", "region=*", "!spot", "!zone=*"}));
}

TEST(Tags, TwoWordsAreRefusedWithAHintAboutCommas) {
  for (const char* text : {"gpu linux", "gpu;linux", "gpu\tlinux", "os=linux arch=arm", "a=1 b=2 c=3"}) {
    EXPECT_THAT(complaint_of([&] { parse_tag(text); }), HasSubstr("commas")) << text;
    EXPECT_THAT(complaint_of([&] { parse_wanted_tag(std::string("!") + text); }), HasSubstr("commas"))
        << text;
  }
}

TEST(Tags, OnlyATaskMayUseAPatternAndOnlyAWholeValueIsWild) {
  for (const char* text : {"!gpu", "region=*"})
    EXPECT_THAT(complaint_of([&] { parse_tag(text); }), HasSubstr("not a tag")) << text;
  for (const char* text :
       {"", "!", "!!gpu", "*", "*=eu", "region=", "=eu", "region=e*", "a=b=c", "region!=eu"})
    EXPECT_THAT(complaint_of([&] { parse_wanted_tag(text); }), HasSubstr("not a tag")) << text;
}

TEST(Obstacles, TagsMatchByNameValueWildcardAndExclusion) {
  HostProfile host = host_with({"linux", "region=eu"});
  host.detected_tags = {"arch=x86_64"};
  const std::pair<const char*, const char*> cases[] = {
      {"linux, region=eu, arch=x86_64", "fits"},
      {"region, arch=*", "fits"},
      {"!spot, !region=us, !linux=*", "fits"},
      {"linux=*", R"(tag: lacks the tag "linux=*" (it has "linux"))"},
      {"reg=*", R"(tag: lacks the tag "reg=*")"},
      {"linxu", R"(tag: lacks the tag "linxu" (it has "linux"))"},
      {"regoin=*", R"(tag: lacks the tag "regoin=*" (it has "region=eu"))"},
      {"arch=arm64", R"(tag: lacks the tag "arch=arm64" (it has "arch=x86_64"))"},
      {"!region", R"(excluded: has the tag "region=eu", which the task excludes)"},
      {"!arch=*", R"(excluded: has the tag "arch=x86_64", which the task excludes)"},
  };
  for (const auto& [tags, expected] : cases)
    EXPECT_EQ(verdict(host, std::string("tags = '") + tags + "'"), expected);
}

TEST(Obstacles, OnlyAGrantMeetsAWishForAProtectedName) {
  HostProfile host = host_with({"trusted", "zone=prod", "linux"});
  host.detected_tags = {"gpu=h100"};
  const std::set<std::string> names{"trusted", "zone", "gpu"};
  const TagSet granted{"zone=test"};
  const TagGrants grants{granted, names};
  for (const char* tag : {"trusted", "zone=prod", "gpu", "gpu=*", "gpu=h100"}) {
    const std::string toml = std::string("tags = '") + tag + "'";
    EXPECT_THAT(verdict(host, toml, grants), HasSubstr("tag: claims the tag")) << tag;
    EXPECT_EQ(verdict(host, toml), "fits") << tag;
  }
  EXPECT_EQ(verdict(host, "tags = 'zone=test, zone=*, linux'", grants), "fits");
  EXPECT_THAT(verdict(host, "tags = '!zone=test'", grants), HasSubstr("excluded"));
  EXPECT_THAT(verdict(host, "tags = '!trusted'", grants), HasSubstr("excluded"));
}

TEST(Obstacles, AReservedHostTakesOnlyTasksThatAskForWhatItIsReservedFor) {
  HostProfile host = host_with({"gpu=h100", "team=vision", "linux"});
  host.gpus = {{"GPU-0", "H100"}};
  host.reserved_for = {"gpu", "team=vision"};
  for (const char* toml : {"tags = 'gpu'", "tags = 'gpu=h100'", "gpus = 1", "tags = 'team=*'"})
    EXPECT_EQ(verdict(host, toml), "fits") << toml;
  for (const char* toml : {"", "tags = 'linux'", "tags = '!gpu=a10'"})
    EXPECT_EQ(verdict(host, toml), "reserved: is reserved for tasks that ask for gpu or team=vision") << toml;
}

TEST(Obstacles, TheHostTrustsTheCoordinatorForAMissingTagAndForNothingElse) {
  HostProfile host = host_with({"spot"});
  host.reserved_for = {"batch"};
  const auto refusal = [&](const std::string& toml) {
    return host_refusal(host, kOurs, Requirements::of(task_from(toml))).value_or("admitted");
  };
  EXPECT_EQ(refusal("tags = 'batch, granted'"), "admitted");
  EXPECT_THAT(refusal("tags = 'granted'"), HasSubstr("is reserved"));
  EXPECT_THAT(refusal("tags = 'batch, !spot'"), HasSubstr("excludes"));
  EXPECT_THAT(refusal("tags = 'batch'\ngpus = 1"), HasSubstr("has no GPU"));
  EXPECT_THAT(refusal("tags = 'batch'\nvolumes = 'sets'"), HasSubstr("has no volume"));
}

TEST(Obstacles, GpusNeedEnoughDevicesAndAnAdapterThatCanPassThem) {
  HostProfile host = host_with({});
  EXPECT_EQ(verdict(host, "gpus = 1"), "gpu: has no GPU");
  host.gpus = {{"GPU-0", "H100"}, {"GPU-1", "H100"}};
  EXPECT_EQ(verdict(host, "gpus = 2"), "fits");
  EXPECT_EQ(verdict(host, "gpus = 3"), "gpu: has only 2 of the 3 GPUs asked for");
  host.adapters[Adapter::sandbox].no_gpus = "no driver";
  EXPECT_THAT(verdict(host, "gpus = 1"), HasSubstr("no driver"));
  EXPECT_EQ(verdict(host, ""), "fits");
}

TEST(Obstacles, AnotherCompanysVolumeLooksLikeNone) {
  HostProfile host = host_with({});
  const std::string without = verdict(host, "volumes = 'payroll'");
  host.volumes = {{"datasets", {.companies = {kOurs}}},
                  {"payroll", {.companies = {CompanyId::parse("theirs")}}}};
  EXPECT_EQ(verdict(host, "volumes = 'Datasets'"), "fits");
  EXPECT_EQ(verdict(host, "volumes = 'payroll'"), without);
  EXPECT_THAT(verdict(host, "volumes = 'dataset'"), HasSubstr(R"(it has "datasets")"));
  EXPECT_THAT(verdict(host, "volumes = 'payrol'"), Not(HasSubstr("payroll")));
}

TEST(Obstacles, AnAdapterThatDoctorWithheldIsToldApart) {
  HostProfile host = host_with({});
  host.doctor = {{.adapter = "sandbox", .clause = "root_read_only", .status = Finding::Status::broken}};
  host.adapters[Adapter::sandbox].unavailable = "doctor found root_read_only broken: it wrote to /";
  EXPECT_THAT(verdict(host, ""), testing::StartsWith("doctor: "));
  EXPECT_THAT(verdict(host, "adapter = 'local'"), testing::StartsWith("adapter: "));
}

TEST(RoutingFields, ReadBackAsTheyWereWritten) {
  const TaskSpec spec =
      task_from("gpus = '2'\nvolumes = 'Sets, out'\nqueue_timeout_seconds = '10m'\ntags = '!spot'");
  const Json stored = spec.to_json();
  EXPECT_EQ(stored["queue_timeout_seconds"], 600);
  EXPECT_TRUE(TaskSpec::read(Field(stored)) == spec);
  const Json needs = Requirements::of(spec).to_json();
  EXPECT_EQ(Requirements::read(Field(needs)).to_json(), needs);

  HostProfile host = host_with({"linux"});
  host.detected_tags = {"os=linux"};
  host.reserved_for = {"gpu"};
  host.gpus = {{"GPU-0", "H100"}};
  host.volumes = {{"sets", {.writable = true, .companies = {kOurs}}}};
  host.adapters[Adapter::sandbox].no_gpus = "no driver";
  host.paused = "its disk is full";
  host.draining = true;
  const Json sent = host.to_json();
  EXPECT_TRUE(HostProfile::read(Field(sent)) == host);
}

TEST(RoutingFields, AreRefusedByName) {
  for (const char* toml :
       {"gpus = -1", "gpus = 257", "gpus = 'all'", "volumes = '../etc'", "queue_timeout_seconds = 0"}) {
    EXPECT_THAT(complaint_of([&] { task_from(toml); }), testing::StartsWith(split(toml, ' ').front() + ": "))
        << toml;
  }
}

}  // namespace
}  // namespace trimus::test
