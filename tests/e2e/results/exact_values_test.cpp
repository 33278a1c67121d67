// What goes into a task and what comes out of it is not respelled on the way.
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ExactValues : public testing::Test {
 protected:
  ExactValues() { instance_.add_worker(); }

  static std::string echo_of(const Arguments& words) { return "[\"echo\", " + join(words, ", ") + "]"; }
  static std::string line_of(const Arguments& words) { return join(words, " ") + "\n"; }

  const Arguments json_numbers_ =
      split("3.10 0.5 7 -0 12345e6 1E3 89014103211118510720 0.10000000000000000001", ' ');
  const Arguments toml_numbers_ = split(
      "3.10 0o755 0xDEADBEEF 0b101 +49301 2024_01 1_0.50 -0 inf -nan 2026-03-04T10:20:30.500Z 07:32:00.10",
      ' ');
  Instance instance_;
};

TEST_F(ExactValues, ANumberInAFileOrASettingReachesTheCommandAsWritten) {
  const Arguments from_input{"run", "-f", "-"};
  EXPECT_EQ(instance_.must(from_input, "adapter_config.command = " + echo_of(toml_numbers_)),
            line_of(toml_numbers_));
  EXPECT_EQ(instance_.must(from_input, R"({"adapter_config": {"command": )" + echo_of(json_numbers_) + "}}"),
            line_of(json_numbers_));
  EXPECT_EQ(instance_.must({"run", "--set", "adapter_config.command=" + echo_of(json_numbers_)}),
            line_of(json_numbers_));
  EXPECT_EQ(instance_.must(from_input, R"(timeout_seconds = 1_800
      issue.id = 2024_01
      [adapter_config]
      env.MODE = 0o755
      command = ['sh', '-c', 'echo $MODE $TRIMUS_ISSUE_ID'])"),
            "0o755 2024_01\n");
}

TEST_F(ExactValues, SoDoesOneInAnAgentsFile) {
  instance_.must({"agent", "create", "numbers", "-f", "-"},
                 "adapter_config.command = " + echo_of(toml_numbers_));
  EXPECT_EQ(instance_.must({"run", "--agent", "numbers"}), line_of(toml_numbers_));
}

TEST_F(ExactValues, SoDoesOneThatIsSentToTheApi) {
  const Json task =
      http::Client(instance_.api_options())
          .send("POST", "/v1/companies/default/tasks",
                R"({"adapter_config": {"command": )" + echo_of(json_numbers_) + "}}", "application/json");
  instance_.await_end(task.at("id"));
  EXPECT_EQ(instance_.must({"logs", task.at("id")}), line_of(json_numbers_));
}

TEST_F(ExactValues, AResultIsStoredExactlyAndEscapedWhereItIsShown) {
  const std::string text = "\uFEFFa,b\r\n\u200f\u05e9\u200e\x1b]0;title\a\f" + std::string(1, '\0') + "\n";
  const std::string data = "[" + join(json_numbers_, ",") + "]";
  const std::string id = instance_.submit_script(
      R"(cd "$TRIMUS_OUTBOX"; cat >text; printf 'Why\033[2J\r\nnot?' >question; echo ')" + data +
          "' >data.json",
      {"--artifact", "none", "--set", "prompt=" + to_text(text)});
  const Json result = instance_.await_end(id).at("result");
  EXPECT_EQ(result.at("text"), text);
  EXPECT_EQ(result.at("question"), "Why\x1b[2J\r\nnot?");
  EXPECT_EQ(to_text(result.at("data")), data);
  EXPECT_EQ(result.at("incomplete"), Json::array());

  for (const std::string& shown : {instance_.must({"show", id}), instance_.must({"show", id, "--json"})}) {
    for (const char* active : {"\x1b", "\a", "\r", "\f", "\u200f"})
      EXPECT_THAT(shown, Not(HasSubstr(active)));
    EXPECT_THAT(shown,
                AllOf(HasSubstr("]0;title"), HasSubstr(" 89014103211118510720,"), HasSubstr(" 3.10,")));
  }
}

}  // namespace
}  // namespace trimus::test
