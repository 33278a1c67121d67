// Files as people and their editors save them give the clean file's result, or an error that names the cause.
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

std::string with_line_ends(std::string_view text, std::string_view end) {
  return join(split(text, '\n'), end);
}

// The samples keep to Latin-1, whose characters take one or two bytes in UTF-8.
std::string as_utf16(std::string_view text) {
  std::string bytes = "\xFF\xFE";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_pair = (text[i] & 0x80) != 0;
    bytes += is_pair ? static_cast<char>((text[i] << 6) | (text[i + 1] & 0x3F)) : text[i];
    bytes += '\0';
    if (is_pair) ++i;
  }
  return bytes;
}

std::map<std::string, std::string> ways_to_save(const std::string& clean) {
  return {{"CRLF", with_line_ends(clean, "\r\n")},
          {"CR", with_line_ends(clean, "\r")},
          {"BOM", "\xEF\xBB\xBF" + with_line_ends(clean, "\r\n")},
          {"no last line end", std::string(trim(clean))},
          {"blank lines and stray spaces", "\n \t\n" + with_line_ends(clean, " \t\n\n  ")}};
}

struct Slip {
  std::string text;
  const char* named;
};

class SavedFiles : public testing::Test {
 protected:
  std::string save(std::string_view text) const {
    const fs::path file = instance_.directory() / "Meine Datei ä.TXT";
    replace_file(file, text);
    return file;
  }

  template <class Read>
  void expect_however_saved(const std::string& clean, const Json& expected, Read read) const {
    EXPECT_EQ(read(clean), expected);
    for (const auto& [way, text] : ways_to_save(clean)) EXPECT_EQ(read(text), expected) << way;
  }

  void expect_named(const Arguments& command, const std::vector<Slip>& slips) const {
    for (const Slip& slip : slips) {
      const CommandResult result = instance_.trimus(command + Arguments{save(slip.text)});
      EXPECT_NE(result.status, 0) << slip.text;
      EXPECT_THAT(result.err, HasSubstr(slip.named)) << slip.text;
    }
  }

  Json config_of_task(std::string_view text) const {
    const std::string id(trim(instance_.must({"submit", "-f", save(text)})));
    return instance_.json({"show", id}).at("spec").at("adapter_config");
  }

  Instance instance_;
};

TEST_F(SavedFiles, TaskFiles) {
  const Json expected = parse_json(R"({"command": ["sleep", "0.5"], "env": {"WHO": "Zoë"}, "cpus": 1.5})");
  for (const char* clean :
       {"# ours\n[adapter_config]\ncommand = ['sleep', 0.5]\nenv.WHO = \"Zoë\" # hers\ncpus = 1.50\n",
        "{\"adapter_config\": {\n\"command\": [\"sleep\", 0.5],\n\"env\": {\"WHO\": \"Zoë\"},\n\"cpus\": "
        "\"1.5\"}}\n"})
    expect_however_saved(clean, expected, [&](const std::string& text) { return config_of_task(text); });

  // A number in text or a comment is not the task's.
  EXPECT_EQ(
      config_of_task("prompt = 'costs $1.50' # or 1.500\nadapter_config.command = ['sleep', 1.5]")["command"],
      Json::array({"sleep", "1.5"}));

  // Punctuation in text and comments is no nesting.
  const std::string dots = std::string(100, '.') + std::string(100, '[');
  EXPECT_EQ(config_of_task("# it's " + dots + "\nprompt = \"\"\"\n\\\"\"\"" + dots +
                           "\"\"\"\"\nadapter_config.command = ['\\', \"\\\"" + dots + "\"]")["command"],
            Json::array({"\\", '"' + dots}));
}

TEST_F(SavedFiles, SlipsInTaskFiles) {
  expect_named(
      {"submit", "-f"},
      {{"timeout_seconds = inf\nadapter_config.command = ['true']", "timeout_seconds: \"inf\" is not"},
       {"[adapter_config]\ncommand = ['true']\ntags = ['gpu']", "above every [section]"},
       {"prompt = \"caf\xE9\"", "line 1 is not UTF-8 text; save it as UTF-8"},
       {"{\n\"prompt\": \"caf\xE9\"}", "line 2 is not UTF-8"},
       {as_utf16("prompt = 'x'"), "line 1 is not UTF-8"},
       {as_utf16("prompt = 'x'").substr(2), "line 1 is not UTF-8"},
       {"{\u201Cprompt\u201D: 1}", "not valid JSON: parse error at line 1, column 2"},
       {"{\"prompt\": \"x\",\n}", "not valid JSON: parse error at line 2, column 1"},
       {"\nprompt: hello", "not valid TOML at line 2, column 7"},
       {"promt = 'x'\nadapter_config.command = ['true']", "did you mean \"prompt\"?"}});
  const fs::path misnamed = instance_.directory() / "task.json";
  replace_file(misnamed, "adapter_config.command = ['true']");
  EXPECT_THAT(instance_.trimus({"submit", "-f", misnamed}).err, HasSubstr("task.json: not valid JSON"));
  EXPECT_THAT(instance_.json({"list"}), IsEmpty());
}

TEST_F(SavedFiles, AgentFiles) {
  expect_however_saved("adapter = 'Claude_Sandbox'\n[adapter_config]\nmemory = '2 GB'\n", 2 * kGiB,
                       [&](const std::string& text) {
                         return instance_.json({"agent", "create", "fixer", "-f", save(text)})
                             .at("adapter_config")
                             .at("memory");
                       });
}

TEST_F(SavedFiles, RuleFiles) {
  expect_however_saved("# ours\nPyPI.org\n\"*.example.com\",\"\"\nhttps://münchen.example/a,b\n",
                       Json::array({"pypi.org", "*.example.com", "xn--mnchen-3ya.example"}),
                       [&](const std::string& text) {
                         Json rules;
                         for (const Json& rule : instance_.json({"egress", "allow", "--file", save(text)}))
                           rules.push_back(rule.at("rule"));
                         return rules;
                       });
  expect_named({"egress", "allow", "--file"},
               {{"https://a.example/,https://b.example/", "line 1: give each URL a line"},
                {R"("https://a.example/x","https://b.example/")", "line 1: give each URL a line"},
                {"a.example;b.example", "alone on a line"},
                {"a.example\tour mirror", "put # before a remark"},
                {"0.0.0.0 a.example", "is not one host"},
                {"- a.example", "is not one host"},
                {R"(["a.example", "b.example"])", "is not one host"},
                {"a.example // ours", "a remark starts with #"},
                {"a.example\nm\xFCnchen.example", "line 2 is not UTF-8"},
                {as_utf16("a.example").substr(2), "is not UTF-8"}});
  EXPECT_EQ(instance_.json({"egress", "list"}).size(), 3U);
}

TEST_F(SavedFiles, Profiles) {
  const http::ClientOptions api = instance_.api_options();
  const std::string clean =
      "url = '" + api.url.str() + "/'\nca_file = 'coordinator/ca.pem'\ntoken = '" + api.bearer_token + "'\n";
  expect_however_saved(clean, Json::array(), [&](const std::string& text) {
    Command list = instance_.trimus_command({"list", "--json"});
    list.environment["TRIMUS_CONFIG"] = save(text);
    return parse_json(run_command(list, Clock::now() + kPatience).out);
  });
}

TEST_F(SavedFiles, WorkerToml) {
  WorkerHost& host = instance_.enrol_worker();
  const std::string clean =
      "tags = ['GPU', 'region=eu']\nadapters = ['sandbox']\n[workspaces]\nkeep_for = '1h' # enough\n";
  expect_however_saved(clean, Json::array({"gpu", "region=eu"}), [&](const std::string& text) {
    replace_file(host.home() / "worker.toml", text);
    host.start();
    return instance_.json({"worker", "show", "worker"}).at("tags");
  });
  for (const Slip& slip : {Slip{"slots: 4", "not valid TOML at line 1, column 6"},
                           {"tags = [\u201Cgpu\u201D]", "not valid TOML at line 1, column 9"},
                           {"ceilings.cpus = '1,5'", "ceilings.cpus"},
                           {"[ceilings]\nslots = 4", "ceilings.slots: unknown key"}}) {
    const CommandResult result = host.call({"run", "--config", save(slip.text)});
    EXPECT_THAT(result.err, AllOf(HasSubstr("Meine Datei"), HasSubstr(slip.named)));
  }
}

TEST_F(SavedFiles, SecretsAndPrompts) {
  instance_.add_worker();
  const auto seen_by_a_run = [&](const Arguments& flags, const char* script) {
    return instance_.run_script(script + " | od -An -c | tr -d ' \\n'"s, flags).out;
  };
  for (const std::string& text : {"key-1"s, "key-1\r\n"s, "\xEF\xBB\xBFkey-1\n"s}) {
    EXPECT_THAT(instance_.trimus({"secret", "set", "KEY"}, text).err, IsEmpty());
    EXPECT_EQ(seen_by_a_run({"--secret", "KEY"}, "printf %s \"$KEY\" | rev"), "1-yek");
  }
  for (const char* text : {"key-1 \n", "key-1\n\n", "key-1\r", " key-1"})
    EXPECT_THAT(instance_.trimus({"secret", "set", "KEY"}, text).err, HasSubstr("kept as part of it"));

  EXPECT_THAT(instance_.trimus({"secret", "set", "KEY"}, as_utf16("key-1")).err,
              HasSubstr("Convert it to UTF-8"));

  EXPECT_EQ(seen_by_a_run({"--prompt-file", save("hi\r\n")}, "cat"), "hi\\r\\n");
  expect_named({"submit", "--prompt-file"},
               {{"caf\xE9", "is not UTF-8"}, {as_utf16("hi"), "Convert it to UTF-8"}});
}

}  // namespace
}  // namespace trimus::test
