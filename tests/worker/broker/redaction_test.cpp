// What a broker takes out of a request, and what it must leave.

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/worker/broker/broker_fixture.h"

namespace trimus::worker {
namespace {

constexpr const char* kToken = "npm_4f9a1c77e02b5d38";

class Redaction : public BrokerTest, public testing::WithParamInterface<AgentCli> {
 protected:
  void SetUp() override {
    open(GetParam());
    broker_->redact({{"TOKEN", kToken},
                     {"ODD", "pä\"ss/😀-word\\"},
                     {"LONG", long_value_},
                     {"PIN", "73914682"},
                     {"WORD", "assistant"},
                     {"STAGE", "production"},
                     {"PORT", "8080"},
                     {"FLAG", "true"}});
  }

  // With spaces, an order of keys, escapes and a number that writing it anew would change.
  static std::string body_with(const std::string& members) {
    return R"({ "store":false, "model" : "m", "z\"":[1.50, null, {}, "\u00e9\/\\"],)" + members + " }\n";
  }
  // `$` stands for the token.
  static std::string with_token(const std::string& text) { return join(split(text, '$'), kToken); }

  std::string forwarded(const std::string& body) {
    const Answer answer = ask(body);
    EXPECT_EQ(answer.status, 200) << answer.text;
    return model_.requests().at(model_.requests().size() - 1).body;
  }

  const std::string long_value_ = sha256_hex("a") + sha256_hex("b") + sha256_hex("c");
};

TEST_P(Redaction, ReplacesASecretAndNoOtherByte) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("system":"$")", R"("system":"[redacted TOKEN]")"},
      {R"("b":"é\u00e9\u20ac\ud83d\ude00\u0000\n$\t$$\"","a":["x","=$"])",
       R"("b":"é\u00e9\u20ac\ud83d\ude00\u0000\n[redacted TOKEN]\t[redacted TOKEN][redacted TOKEN]\"",)"
       R"("a":["x","=[redacted TOKEN]"])"},
      {R"("text":"<\u006epm_4f9a1c77e02b5d3\u0038>")", R"("text":"<[redacted TOKEN]>")"},
      {R"("text":"p\u00e4\"ss\/\ud83d\ude00-word\\")", R"("text":"[redacted ODD]")"},
      {R"("output":"{\"out\":\"pä\\\"ss/😀-word\\\\\"}")", R"("output":"{\"out\":\"[redacted ODD]\"}")"},
      {R"("text":"()" + long_value_ + R"x()")x", R"x("text":"([redacted LONG])")x"},
      {R"("text":")" + to_base64(kToken) + R"(")", R"("text":"[redacted TOKEN]")"},
      {R"("source":{"data":"$","type":"text"})", R"("source":{"data":"[redacted TOKEN]","type":"text"})"},
      {R"("role":"assistant","n":73914682,"text":"assistant 73914682")",
       R"("role":"assistant","n":73914682,"text":"[redacted WORD] [redacted PIN]")"}};
  for (const auto& [sent, seen] : cases) EXPECT_EQ(forwarded(body_with(with_token(sent))), body_with(seen));
  EXPECT_THAT(notices(), testing::HasSubstr("a secret was redacted"));

  // The broker writes this one anew.
  EXPECT_EQ(forwarded(with_token(R"({"text":"$", "store":false, "model":"m", "fallbacks":["other"]})")),
            R"({"model":"m","store":false,"text":"[redacted TOKEN]"})");
}

TEST_P(Redaction, ForwardsEverythingElseByteForByte) {
  for (const char* members :
       {R"("text":"if (production && true) listen(8080);")", R"("text":"\npm_4f9a1c77e02b5d38")",
        R"("$":73914682)", R"("content":[{"thinking":"$","signature":"$","type":"thinking"}])",
        R"("content":[{"type":"redacted_thinking","data":"$"}])",
        R"("source":{"data":"$","type":"base64","media_type":"image/png"})",
        R"("input":[{"type":"reasoning","encrypted_content":"$"}])",
        R"("content":[{"image_url":"data:image/png;base64,$"},{"file_data":"$"}])",
        R"("item":{"model":"$","call_id":"$","name":"$","required":["$"]})"}) {
    const std::string body = body_with(with_token(members));
    EXPECT_EQ(forwarded(body), body);
  }
  EXPECT_EQ(notices(), "");
}

TEST_P(Redaction, SendsNothingThatItCannotSearch) {
  const std::string body = body_with(with_token(R"("text":"$")"));
  const std::string compressed = test::must_run({"gzip"}, body);
  EXPECT_EQ(ask(compressed, {"-H", "Content-Encoding: gzip"}).status, 415);
  EXPECT_EQ(ask(compressed).status, 400);
  EXPECT_EQ(ask(body + body).status, 400);
  EXPECT_EQ(ask(body.substr(0, body.size() - 2)).status, 400);

  broker_->redact({{std::string(100, 'N'), "k3y9z7"}});
  std::string grows;
  while (grows.size() < 2 * kMiB) grows += "k3y9z7";
  EXPECT_EQ(ask(body_with(R"("text":")" + grows + "\"")).status, 413);
  EXPECT_THAT(model_.requests(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, Redaction, testing::Values(AgentCli::claude, AgentCli::codex),
                         [](const auto& test) { return std::string(to_string(test.param)); });

}  // namespace
}  // namespace trimus::worker
