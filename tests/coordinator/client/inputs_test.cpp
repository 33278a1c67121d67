// What the client makes of flags, task files, rule files and profiles, before any request.
#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/profile.h"
#include "coordinator/client/rule_input.h"
#include "coordinator/client/table.h"
#include "coordinator/client/task_request.h"
#include "coordinator/model/egress_presets.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::cli {
namespace {

using test::complaint_of;
using testing::HasSubstr;
using testing::Not;

class WithFiles : public testing::Test {
 protected:
  std::string write(const fs::path& name, std::string_view content) const {
    const fs::path file = directory_.path() / name;
    fs::create_directories(file.parent_path());
    replace_file(file, content);
    return file;
  }

  const fs::path& directory() const { return directory_.path(); }

 private:
  TemporaryDirectory directory_;
};

TEST(Options, ALookupOfANameThatNoCommandTakesIsAnError) {
  const Arguments typed{.values = {{"--keep-tasks", ""}}, .declared = {"--keep-tasks", "--json"}};
  EXPECT_TRUE(typed.has("--keep-tasks"));
  EXPECT_FALSE(typed.has("--json"));
  EXPECT_THROW(typed.has("--keep-task"), std::logic_error);
  EXPECT_THROW(typed.text("--keep-task"), std::logic_error);
  EXPECT_THROW(typed.all("--keep-task"), std::logic_error);
}

using TaskRequest = WithFiles;

TEST_F(TaskRequest, WithAPeerTheAgentIsItsSkill) {
  const Json delegated{{"prompt", "hi"}, {"adapter_config", {{"peer", "lab"}, {"skill", "Fixer"}}}};
  EXPECT_EQ(build_task({.values = {{"--prompt", "hi"}, {"--agent", "Fixer"}, {"--peer", "Lab"}}}, {}),
            delegated);
  const std::string file = write("task.toml", "adapter_config.peer = 'lab'");
  EXPECT_EQ(build_task({.values = {{"--file", file}, {"--prompt", "hi"}, {"--agent", "Fixer"}}}, {}),
            delegated);
  EXPECT_EQ(build_task({.values = {{"--agent", "fixer"}}}, {}), (Json{{"agent", "fixer"}}));
}

TEST_F(TaskRequest, FlagsOverrideTheFileAndSetOverridesFlags) {
  const Arguments flags{.values = {{"--file", write("task.toml", R"(
                          tags = ["eu"]
                          priority = 1
                          max_attempts = 2
                          adapter_config = { command = ["old"], env = { KEPT = "1", REPLACED = "1" } })")},
                                   {"--timeout", "10m"},
                                   {"--priority", "-5"},
                                   {"--tag", "GPU, linux"},
                                   {"--env", "REPLACED=a=b"},
                                   {"--env", "MINE"},
                                   {"--set", "timeout_seconds=5"},
                                   {"--set", "issue.version=1.10"},
                                   {"--set", R"(adapter_config.setup=["make"])"}},
                        .command = {"new", "", "[a,b]"}};
  EXPECT_EQ(build_task(flags, {{"MINE", " x "}, {"OTHER", "y"}}), parse_json(R"({
    "tags": ["eu", "gpu", "linux"], "priority": -5, "max_attempts": 2, "timeout_seconds": "5",
    "issue": {"version": "1.10"},
    "adapter_config": {"command": ["new", "", "[a,b]"], "setup": ["make"],
                       "env": {"KEPT": "1", "REPLACED": "a=b", "MINE": " x "}}})"));
}

TEST_F(TaskRequest, APromptFileKeepsItsBytes) {
  const std::string prompt("a\r\n\0b \n\n", 8);
  EXPECT_EQ(build_task({.values = {{"--prompt-file", write("prompt", prompt)}}, .command = {"cat"}}, {})
                .at("prompt"),
            prompt);
}

TEST_F(TaskRequest, AComplaintNamesItsSource) {
  const std::vector<std::string> command{"true"};
  const std::vector<std::pair<Arguments, std::string>> cases{
      {{}, "nothing to run"},
      {{.values = {{"--prompt", "a"}, {"--prompt-file", "b"}}, .command = command}, "not both"},
      {{.values = {{"--file", "-"}, {"--prompt-file", "-"}}}, "both read standard input"},
      {{.values = {{"--file", directory() / "absent.toml"}}}, "absent.toml"},
      {{.values = {{"--file", write("broken.toml", "\npriority = high\n")}}}, "line 2"},
      {{.values = {{"--file", write("fenced.toml", "```toml\n")}}}, "fenced.toml: not valid TOML at line 1"},
      {{.values = {{"--file", write("pasted.toml", "priority\u00A0= 1\n")}}}, "line 1, column 9"},
      {{.values = {{"--file", write("remark.json", "// ours\n{}")}}}, "remark.json: not valid JSON"},
      {{.values = {{"--prompt-file", write("binary", "\x80")}}, .command = command},
       "--prompt-file: is not UTF-8"},
      {{.values = {{"--timeout", "soon"}}, .command = command}, "--timeout"},
      {{.values = {{"--tag", "a b"}}, .command = command}, "--tag"},
      {{.values = {{"--env", "UNSET"}}, .command = command}, "--env: \"UNSET\" is not set"},
      {{.values = {{"--set", "a..b=1"}}}, "DOTTED.FIELD=VALUE"},
      {{.values = {{"--set", "priority=1"}, {"--set", "priority.x=1"}}}, "priority is not a table"},
      {{.command = {"echo", "\xFF"}}, "is not UTF-8"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(complaint_of([&] { build_task(bad.first, {}); }), HasSubstr(bad.second));
  }
}

TEST(Table, LinesUpWideAndCombiningCharacters) {
  EXPECT_EQ(align({{"日本", "a"}, {"e\u0301", "b"}, {"abc", "c"}}), "日本  a\ne\u0301     b\nabc   c\n");
}

std::string rules_in(std::string_view bytes) {
  std::vector<std::string> texts;
  for (const EgressRule& rule : parse_rule_file("rules.txt", bytes)) texts.push_back(rule.str());
  return join(texts, " ");
}

TEST(RuleInput, APastedUrlGivesTheHostThatAClientWouldDial) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" Example.COM ", "example.com"},
      {"*.example.com:8443", "*.example.com:8443"},
      {"https://example.com/a/b?c=d#e", "example.com"},
      {"example.com/simple/", "example.com"},
      {"HTTP://user:secret@example.com:8080/", "example.com:8080"},
      {"https://example.com/@other.example", "example.com"},
      {"https://example.com\\@other.example", "example.com"},
      {"https://example.com#@other.example", "example.com"},
      {"example.com/?next=https://other.example", "example.com"},
      {"git@example.com:team/repository.git", "example.com:22"},
      {"git+ssh://git@example.com/repository", "example.com:22"},
  };
  for (const auto& [text, rule] : cases) EXPECT_EQ(parse_rule_or_url(text).str(), rule) << text;
  EXPECT_EQ(parse_rule_or_url("jdbc:postgresql://db.example.com:5432/x").str(), "db.example.com:5432");
}

TEST(RuleInput, RefusesWhatIsNotOneHost) {
  for (const char* text : {"", "*", "https://", "me@example.com", "ftp://example.com", "https://192.0.2.1/",
                           "https://a.example/ https://b.example/", "a.example b.example"}) {
    EXPECT_NE(complaint_of([&] { parse_rule_or_url(text); }), "(accepted)") << text;
  }
}

TEST(RuleInput, ReadsAFileAsPeopleSaveIt) {
  EXPECT_EQ(rules_in("\xEF\xBB\xBF# hosts\r\n\r\n A.example # why\r\n\"b.example\", c.example:22,\r\n"
                     "https://d.example/x,e.example"),
            "a.example b.example c.example:22 d.example");
}

TEST(RuleInput, AFaultInAFileNamesItsLine) {
  EXPECT_THAT(complaint_of([] { rules_in("a.example\n\nb.*.example\n"); }), HasSubstr("rules.txt, line 3"));
  EXPECT_THAT(complaint_of([] { rules_in("# nothing\n"); }), HasSubstr("has no rules"));
}

TEST(RuleInput, AHeadingInAFileIsNotTakenForAHost) {
  EXPECT_THAT(complaint_of([] { rules_in("Domain\na.example\n"); }),
              HasSubstr("line 1: \"Domain\" has no dot"));
  EXPECT_EQ(rules_in("https://wiki\ndb:5432\n"), "wiki db:5432");
}

TEST(RuleInput, PresetsNameExactHosts) {
  EXPECT_EQ(join(preset_names(), " "), "pypi npm crates go debian github");
  for (const std::string& name : preset_names()) {
    for (const EgressRule& rule : preset_rules(name)) EXPECT_FALSE(rule.wildcard) << rule.str();
  }
  EXPECT_THAT(complaint_of([] { preset_rules("pipy"); }), HasSubstr("pypi"));
}

TEST(ShortId, IsAtLeastFourHexDigits) {
  EXPECT_EQ(parse_short_id(" 3F9a\r\n"), "3f9a");
  for (const char* text : {"", "3f9", "3f9g", "../../tokens", "3f9a?wait=1"}) {
    EXPECT_THAT(complaint_of([&] { parse_short_id(text); }), HasSubstr("is not an id")) << text;
  }
}

class Profiles : public WithFiles {
 protected:
  std::string write_profile(const fs::path& name, const std::string& token) const {
    return write(name,
                 "url = 'localhost:7443'\nca_file = 'ca.pem'\ncompany = 'one'\ntoken = '" + token + "'\n");
  }

  Environment home() const { return {{"HOME", directory()}}; }
};

TEST_F(Profiles, TheNamedOneComesBeforeTheUsersOwnAndThatBeforeDev) {
  Environment environment = home();
  const ProfileAnnouncement dev(environment, write_profile("dev/client.toml", "dev"));
  EXPECT_EQ(load_profile(environment).token, "dev");
  write_profile(".config/trimus/client.toml", "own");
  EXPECT_EQ(load_profile(environment).token, "own");
  environment["TRIMUS_CONFIG"] = write_profile("named.toml", "named");
  EXPECT_EQ(load_profile(environment).token, "named");

  environment["TRIMUS_CONFIG"] = directory() / "absent.toml";
  EXPECT_THAT(complaint_of([&] { load_profile(environment); }), HasSubstr("TRIMUS_CONFIG names"));
}

TEST_F(Profiles, ADevThatHasEndedIsNotFound) {
  {
    const ProfileAnnouncement dev(home(), write_profile("dev/client.toml", "dev"));
    EXPECT_EQ(load_profile(home()).token, "dev");
  }
  EXPECT_THAT(complaint_of([&] { load_profile(home()); }), HasSubstr("trimus dev"));
}

TEST_F(Profiles, VariablesOverrideTheFileAndCanStandAlone) {
  Environment environment{{"TRIMUS_URL", "https://other.example:1"},
                          {"TRIMUS_CA_FILE", "/other.pem"},
                          {"TRIMUS_TOKEN", " other\r"},
                          {"TRIMUS_COMPANY", "two"}};
  const std::string expected =
      "url = \"https://other.example:1\"\nca_file = \"/other.pem\"\ntoken = \"other\"\ncompany = \"two\"\n";
  EXPECT_EQ(load_profile(environment).to_toml(), expected);
  environment["TRIMUS_CONFIG"] = write_profile("named.toml", "named");
  EXPECT_EQ(load_profile(environment).to_toml(), expected);
}

TEST_F(Profiles, TheCaFileMayBeRelativeToTheProfileOrToHome) {
  EXPECT_EQ(read_profile(write_profile("a/client.toml", "t")).ca_file, directory() / "a/ca.pem");
  write(".config/trimus/client.toml", "url = 'localhost'\ntoken = 't'\nca_file = '~/ca.pem'");
  EXPECT_EQ(load_profile(home()).ca_file, directory() / "ca.pem");
}

TEST_F(Profiles, AFaultNamesTheKeyAndNeverTheToken) {
  const auto complaint = [&](const std::string& text) {
    return complaint_of([&] { read_profile(write("client.toml", text)); });
  };
  EXPECT_THAT(complaint("cafile = 'x'"), HasSubstr("did you mean \"ca_file\""));
  EXPECT_THAT(complaint("url = 'localhost'\nca_file = 'x'"), HasSubstr("token is missing"));
  const std::string broken = complaint(R"(url = 'localhost'
                                          ca_file = 'x'
                                          token = "hunter2\r\nHost: x")");
  EXPECT_THAT(broken, HasSubstr("token"));
  EXPECT_THAT(broken, Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace trimus::cli
