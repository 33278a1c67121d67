// How a message becomes a task.
#include "coordinator/a2a/server/turn_output.h"
#include "shared/archive/archive.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/serving/fixture.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;

using Messages = Serving;

Json with_parts(const std::vector<Json>& parts) { return saying("", {{"parts", parts}}); }

TEST_F(Messages, TextAndDataPartsBecomeThePrompt) {
  caller_.send(with_parts({{{"text", "Count\r\n"}}, {{"data", {{"depth", 2}}}}}));
  EXPECT_EQ(start().at("prompt"), "Count\r\n\n\n{\"depth\":2}");
  caller_.send(from_instance(" as it is \n", {{"timeout_seconds", 90.0}, {"issue", {{"id", "7"}}}}));
  const Json spec = start();
  EXPECT_EQ(spec.at("prompt"), " as it is \n");
  EXPECT_EQ(spec.at("timeout_seconds"), 90);
  EXPECT_EQ(spec.at("issue"), Json({{"id", "7"}}));
}

TEST_F(Messages, FilePartsBecomeTheWorkspace) {
  const std::string large = random_bytes(5 * kMiB);
  const Json task = caller_.send(with_parts({raw_part("./src/é.bin", large), raw_part("", "nameless")}));
  const std::string upload = start().at("workspace").at("upload").get<std::string>();
  std::string packed;
  http::Client(coordinator_.options({}, worker_.identity))
      .download(http::with_query(protocol::kWorkspacePath,
                                 {{"company", "default"}, {"run", run_.str()}, {"sha256", upload}}),
                [&](std::string_view piece) { packed += piece; });
  const TemporaryDirectory directory;
  archive::unpack(memory_file("packed", packed).get(), directory.path(), {.limits = {.bytes = 6 * kMiB}});
  EXPECT_TRUE(read_file(directory.path() / "src/é.bin") == large);
  EXPECT_EQ(read_file(directory.path() / "attachment-2"), "nameless");

  const Json parts = task.at("history").at(0).at("parts");
  EXPECT_THAT(parts.at(0).at("text").get<std::string>(), HasSubstr("too large for the history"));
  EXPECT_EQ(parts.at(1).at("raw"), to_base64("nameless"));
}

TEST_F(Messages, ThatCannotBeRunAreRefusedAndLeaveNoTask) {
  for (const std::string& name :
       std::vector<std::string>{"../up", "a/../../up", "/etc/passwd", ".git/config", "a/.GIT/x", ".", "dir/",
                                "new\nline", std::string("a\0b", 3), std::string(300, 'n')})
    EXPECT_THAT(caller_.send(with_parts({raw_part(name, "x")})), IsRefusal(-32602, "filename")) << name;
  const std::vector<std::tuple<Json, int, const char*>> cases{
      {with_parts({raw_part("a", "1"), raw_part("./a", "2")}), -32602, "also named"},
      {with_parts({raw_part("a", "1"), raw_part("a.b", "2"), raw_part("a/b", "3")}), -32602,
       "and a directory"},
      {with_parts({{{"url", "https://files.example/a"}}}), -32005, "fetches no URL"},
      {with_parts({{{"text", "x"}, {"mediaType", "video/mp4"}}}), -32005, "video/mp4"},
      {saying("x", {{"role", "ROLE_AGENT"}}), -32602, "ROLE_USER"},
      {saying("x", {{"contextId", std::string(257, 'c')}}), -32602, "contextId"},
      {from_instance("x", {{"version", 3}}), -32602, "upgrade"},
      {from_instance("x", {{"via", {7}}}), -32602, "via"},
      {from_instance("x", {{"workspace", {{"upload", sha256_hex("never sent")}}}}), -32602,
       "no finished upload"},
  };
  for (const auto& [message, code, words] : cases) EXPECT_THAT(caller_.send(message), IsRefusal(code, words));
  EXPECT_TRUE(coordinator_.list(kTasks).empty());
  EXPECT_TRUE(caller_.listed().empty());
}

TEST_F(Messages, BringNoFilesToAnAgentThatAcceptsNone) {
  api().post(kAgents + "/echo", task_with({{"accepts_workspaces", false}}));
  const TestCaller admin(coordinator_, coordinator_.make_token("admin"));
  for (const TestCaller* caller : {&std::as_const(caller_), &admin}) {
    for (const Json& message :
         {with_parts({raw_part("Makefile", "x")}), from_instance("x", {{"artifacts", {"*"}}}),
          from_instance("x", {{"workspace", {{"upload", sha256_hex("")}}}})})
      EXPECT_THAT(caller->send(message), IsRefusal(-32005, "accepts_workspaces"));
  }
  const Json task = run(saying("text will do"), asking("More?"));
  Json answer = with_parts({raw_part("Makefile", "x")});
  answer["taskId"] = task.at("id");
  EXPECT_THAT(caller_.send(answer), IsRefusal(-32005, "accepts_workspaces"));
}

TEST_F(Messages, CanNameAnUploadOfTheirOwnCompanyOnly) {
  const std::string target = "/a2a/trimus/uploads/" + sha256_hex("abcd") + "?size=4&offset=";
  const Json workspace{{"workspace", {{"upload", sha256_hex("abcd")}}}};
  EXPECT_EQ(caller_.http().send("POST", target + "0", "ab"), protocol::PartReply({2, false}).to_json());
  EXPECT_EQ(caller_.http().send("POST", target + "2", "cd"), protocol::PartReply({4, true}).to_json());
  caller_.send(from_instance("x", workspace));
  EXPECT_EQ(start().at("workspace"), workspace.at("workspace"));

  const TestCaller foreigner = new_caller("research");
  publish("echo", Json::object(), Json::object(), "research");
  EXPECT_THAT(foreigner.send(from_instance("x", workspace)), IsRefusal(-32602, "no finished upload"));
}

TEST_F(Messages, ThatAreRepeatedRunOnce) {
  const Json message = with_parts({raw_part("a", "1")});
  const Json first = caller_.send(message);
  coordinator_.restart();
  EXPECT_EQ(caller_.send(message).at("id"), first.at("id"));

  const Json reused{{"messageId", message.at("messageId")}};
  EXPECT_NE(caller_.send(saying("other words", reused)).at("id"), first.at("id"));
  const Json ours = caller_.send(from_instance("x", {{"timeout_seconds", 60}}, reused));
  EXPECT_EQ(caller_.send(from_instance("x", {{"timeout_seconds", 50}}, reused)).at("id"), ours.at("id"))
      << "from another instance, the id alone decides";
  EXPECT_EQ(coordinator_.list(kTasks).size(), 3U);
}

TEST_F(Messages, ThatArriveTogetherRunOnce) {
  const auto send_at_once = [&](const Json& message) {
    std::vector<std::future<Json>> replies;
    replies.reserve(8);
    for (int i = 0; i < 8; ++i)
      replies.push_back(std::async(std::launch::async, [&] { return caller_.send(message); }));
    std::set<std::string> turns;
    for (auto& reply : replies) turns.insert(turn_of(reply.get()));
    EXPECT_EQ(turns.size(), 1U);
    return *turns.begin();
  };
  const std::string task = send_at_once(from_instance("go"));
  start();
  finish(asking("Where?"));
  send_at_once(from_instance("home", Json::object(), {{"taskId", task}}));
  EXPECT_EQ(coordinator_.list(kTasks).size(), 2U);
}

TEST_F(Messages, ThatComeBackToWhereTheyWereDelegatedAreRefused) {
  const auto hop = [&](const char* company) {
    return Store(coordinator_.store.connect()).read([&](Snapshot& db) {
      return hop_id(db, CompanyId::parse(company));
    });
  };
  const auto by_way_of = [](const std::vector<std::string>& via) {
    return from_instance("x", {{"via", via}});
  };
  EXPECT_THAT(caller_.send(by_way_of({"first", hop("default"), "last"})),
              IsRefusal(-32004, "delegation_loop: "));
  EXPECT_THAT(caller_.send(by_way_of(std::vector<std::string>(kMaxDelegations + 1, "far"))),
              IsRefusal(-32004, "delegation_loop: "));
  EXPECT_TRUE(coordinator_.list(kTasks).empty());

  caller_.send(by_way_of({"first", hop("research")}));
  EXPECT_EQ(start().at("via"), Json::array({"first", hop("research")}))
      << "an agent that delegates adds to it";
}

}  // namespace
}  // namespace trimus::coordinator
