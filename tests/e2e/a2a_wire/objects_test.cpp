#include "coordinator/a2a/wire/objects.h"

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/requests.h"
#include "tests/support/expectations.h"

namespace trimus::a2a {
namespace {

using testing::HasSubstr;

std::string rewritten_part(const char* text) { return to_text(encode(read_part(Field(parse_json(text))))); }

TEST(A2aObjects, APartIsReadInAnySpellingAndWrittenInOne) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"text":""})", R"({"text":""})"},
      {R"({"data":null})", R"({"data":null})"},
      {R"({"data":false})", R"({"data":false})"},
      {R"({"data":[1]})", R"({"data":[1]})"},
      {R"({"text":"a","data":null,"raw":null,"kind":"text","metadata":{}})", R"({"text":"a"})"},
      {R"({"raw":"-_8","media_type":"a/b"})", R"({"mediaType":"a/b","raw":"+/8="})"},
      {R"({"raw":""})", R"({"raw":""})"},
      {R"({"url":"https://a.example","filename":"f"})", R"({"filename":"f","url":"https://a.example"})"},
  };
  for (const auto& [given, written] : cases) EXPECT_EQ(rewritten_part(given), written);
  for (const char* bad : {"{}", "7", R"({"text":"a","raw":""})", R"({"text":7})", R"({"raw":"a"})",
                          R"({"text":"a","metadata":[]})"}) {
    EXPECT_THROW(rewritten_part(bad), InvalidInput) << bad;
  }
}

TEST(A2aObjects, EventsTakeSnakeCaseNumbersForEnumsAndAnyFraction) {
  const Json given = parse_json(R"({"status_update":{"task_id":"t","context_id":"c","novelty":1,"status":{
      "state":6,"timestamp":"2026-03-04T05:06:07.089123456Z",
      "message":{"message_id":"m","role":2,"parts":[{"text":"?"}]}}}})");
  EXPECT_EQ(encode_event(read_event(Field(given))),
            parse_json(R"({"statusUpdate":{"taskId":"t","contextId":"c","status":{
                "state":"TASK_STATE_INPUT_REQUIRED","timestamp":"2026-03-04T05:06:07.089Z",
                "message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"?"}]}}}})"));
  EXPECT_THAT(test::complaint_of([] { read_state(Field(Json("TASK_STATE_CANCELLED"))); }),
              HasSubstr("did you mean \"TASK_STATE_CANCELED\""));
}

TEST(A2aObjects, HistoryLengthTellsAbsentFromZero) {
  EXPECT_EQ(read_history_length(Field(parse_json(R"({"historyLength":null})"))), std::nullopt);
  EXPECT_EQ(read_history_length(Field(parse_json(R"({"historyLength":"0"})"))), 0U);
  EXPECT_EQ(encode(SendRequest{.history_length = 0}).at("configuration").at("historyLength"), 0);
}

TEST(A2aObjects, AnErrorIsKnownByItsCodeOrItsReasonAndNotByItsStatus) {
  const Error error(Fault::task_not_cancelable, "too\x1b late");
  for (const Json& json : {encode_rpc_error(error), encode_http_error(error)}) {
    EXPECT_EQ(read_error(json).value().fault(), Fault::task_not_cancelable);
    EXPECT_STREQ(read_error(json).value().what(), "too\\x1b late");
  }
  for (const Json& json : {encode_http_error(404, "not_found", "no"), Json("text"), Json{{"details", 7}}})
    EXPECT_FALSE(read_error(json).has_value()) << json;
}

TEST(A2aObjects, AnOldCardGivesInterfacesOfItsVersion) {
  const AgentCard card = read_agent_card(Field(parse_json(R"({"url":"https://a.example/rpc"})")));
  ASSERT_EQ(card.interfaces.size(), 1U);
  EXPECT_EQ(card.interfaces[0].binding, kJsonRpc);
  EXPECT_EQ(card.interfaces[0].version, kOldVersion);
  EXPECT_THROW(read_agent_card(Field(Json::object())), InvalidInput);
}

}  // namespace
}  // namespace trimus::a2a
