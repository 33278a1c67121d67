#include "worker/host/join_line.h"

#include "shared/http/proxy.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kHex(64, 'a');
const std::string kFlags = " --fingerprint sha256:" + kHex + " --secret trimus_join_42";

TEST(JoinLines, AreReadAsPeoplePasteThem) {
  const std::string line = "trimus-worker join https://t.example:7443" + kFlags;
  for (const std::string& text : std::vector<std::string>{
           line,
           "\xEF\xBB\xBF\r\n  " + line + " \t\r\n\r\n",
           "$ sudo /usr/bin/" + line,
           "# for the GPU hosts\n" + line + "\ntrimus: run that line on the new host\n",
           "trimus-worker\u00a0join 'https://t.example:7443' \\\n" + kFlags,
           "--secret=trimus_join_42 t.example:7443 --fingerprint=" + kHex,
           R"({"urls": ["https://t.example:7443"], "secret": "trimus_join_42", "fingerprint": ")" + kHex +
               "\"}",
       }) {
    const JoinLine read = JoinLine::parse(text);
    EXPECT_EQ(read.urls.str(), "https://t.example:7443") << text;
    EXPECT_EQ(read.fingerprint, kHex) << text;
    EXPECT_EQ(read.secret, "trimus_join_42") << text;
    EXPECT_FALSE(read.replace_enrolment) << text;
  }
  const JoinLine extended = JoinLine::parse(line + " --force --name join");
  EXPECT_TRUE(extended.replace_enrolment);
  EXPECT_EQ(extended.name, "join");
}

TEST(JoinLines, AreRefusedWithoutRepeatingTheSecret) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {"join t.example --fingerprint " + kHex, "has no --secret"},
      {"join t.example --fingerprint " + kHex + " --secret", "has no value after --secret"},
      {"join t.example --fingerprint trimus_join_42 --secret x", "malformed --fingerprint"},
      {"join t.example" + kFlags + "\njoin u.example" + kFlags, "stray word"},
      {"join t.example --secret-trimus_join_42", "unknown flag"},
      {R"({"secret": "trimus_join_42)", "malformed JSON"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(test::complaint_of([&] { JoinLine::parse(entry.first); }),
                AllOf(HasSubstr(entry.second), Not(HasSubstr("trimus_join_42"))));
  }
}

TEST(NoProxy, TakesNamesAndAddressRanges) {
  const auto is_direct = [](const char* server) {
    return !http::proxy_for(
        Endpoint::parse(server, 443),
        {{"HTTPS_PROXY", "proxy.example:3128"}, {"no_proxy", ".corp.example, 10.16.0.0/12,fd00::/8"}});
  };
  for (const char* server : {"trimus.corp.example", "10.31.255.1", "[fd12::1]", "127.0.0.1"})
    EXPECT_TRUE(is_direct(server)) << server;
  for (const char* server : {"notcorp.example", "10.32.0.1", "[fe12::1]"})
    EXPECT_FALSE(is_direct(server)) << server;
}

}  // namespace
}  // namespace trimus::worker
