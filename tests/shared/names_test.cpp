#include "shared/http/url.h"
#include "shared/net/egress_rule.h"
#include "shared/net/endpoint.h"
#include "shared/net/hostname.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

RuleSet rules_of(const std::vector<std::string>& texts) {
  std::vector<EgressRule> rules;
  rules.reserve(texts.size());
  for (const std::string& text : texts) rules.push_back(EgressRule::parse(text));
  return RuleSet(rules);
}

TEST(Hostname, HasOneSpelling) {
  EXPECT_EQ(Hostname::parse("API.Example.COM.").str(), "api.example.com");
  EXPECT_EQ(Hostname::parse_typed("  Bücher.example ").str(), "xn--bcher-kva.example");
  EXPECT_EQ(Hostname::from_labels({"_Srv", "example"}).str(), "_srv.example");
}

TEST(Hostname, RefusesAllThatCouldBeReadTwoWays) {
  for (const std::string& bad :
       {""s, "."s, "a..example"s, "example.com.."s, "evil.test\0.example.com"s, "a\r\n.example"s,
        "a b.example"s, "a/b.example"s, "a@b.example"s, "bücher.example"s, "10.0.0.1"s, "127.1"s,
        "0x7f000001"s, "[::1]"s, std::string(64, 'a') + ".example",
        join(std::vector<std::string>(128, "a"), ".")}) {
    const std::string complaint = complaint_of([&] { Hostname::parse(bad); });
    EXPECT_THAT(complaint, HasSubstr("is not a hostname")) << printable(bad);
    EXPECT_EQ(complaint, printable(complaint));
  }
  EXPECT_THAT(complaint_of([] { Hostname::from_labels({"evil.example", "com"}); }),
              HasSubstr("a label may hold"));
}

TEST(Rules, AllowExactlyWhatTheySay) {
  const RuleSet rules = rules_of({"example.com", "*.cdn.example", "db.example:5432"});
  const struct {
    const char* name;
    std::uint16_t port;
    const char* rule;
  } cases[] = {
      {"example.com", 80, "example.com"},
      {"example.com", 443, "example.com"},
      {"example.com", 22, ""},
      {"www.example.com", 443, ""},
      {"badexample.com", 443, ""},
      {"example.com.evil.test", 443, ""},
      {"a.cdn.example", 443, "*.cdn.example"},
      {"a.b.cdn.example", 80, "*.cdn.example"},
      {"cdn.example", 443, ""},
      {"acdn.example", 443, ""},
      {"db.example", 5432, "db.example:5432"},
      {"db.example", 443, ""},
  };
  for (const auto& c : cases) {
    const auto rule = rules.match(Hostname::parse(c.name), c.port);
    EXPECT_EQ(rule ? rule->str() : "", c.rule) << c.name << ":" << c.port;
    EXPECT_EQ(rules.ports_for(Hostname::parse(c.name)).contains(c.port), rule.has_value()) << c.name;
    EXPECT_FALSE(RuleSet().match(Hostname::parse(c.name), c.port));
  }
}

TEST(Rules, ThatAreMalformedSayHowToWriteThem) {
  const std::pair<const char*, const char*> cases[] = {{"*", "*.example.com"},
                                                       {"a.*.example", "only at the front"},
                                                       {".example.com", "*.example.com"},
                                                       {"example.com/x", "just the host"},
                                                       {"example.com:0", "port"},
                                                       {"example.com:65536", "port"},
                                                       {"10.0.0.1", "use a name"},
                                                       {"fd00::1", "use a name"}};
  for (const auto& c : cases) {
    EXPECT_THAT(complaint_of([&] { EgressRule::parse(c.first); }), HasSubstr(c.second)) << c.first;
  }
}

TEST(Rules, CannotPutAWildcardOnAPublicSuffix) {
  const auto complaint = [](const char* rule) {
    return complaint_of([&] { EgressRule::parse(rule).refuse_public_suffix(); });
  };
  for (const char* open : {"*.com", "*.co.uk", "*.github.io"})
    EXPECT_THAT(complaint(open), HasSubstr("public suffix"));
  for (const char* owned : {"*.example.com", "*.example.co.uk", "github.io"})
    EXPECT_EQ(complaint(owned), "(accepted)");
}

TEST(Endpoints, TakeNamesAndBothKindsOfAddress) {
  EXPECT_EQ(Endpoint::parse(" Host.Example:0 ").str(), "host.example:0");
  EXPECT_EQ(Endpoint::parse("[::1]:7443").host, "::1");
  EXPECT_EQ(Endpoint::parse("::1", 53).str(), "[::1]:53");
  EXPECT_THAT(complaint_of([] { Endpoint::parse("host"); }), HasSubstr("has no port"));
}

TEST(UrlParts, EndTheHostWhereAClientWould) {
  const struct {
    const char* text;
    const char* endpoint;
    const char* rest;
  } cases[] = {
      {"https://a.example", "a.example:443", ""},
      {" HTTP://A.Example/Path/ ", "a.example:80", "/Path/"},
      {"a.example:7443/", "a.example:7443", "/"},
      {"a.example/?next=https://b.example", "a.example:443", "/?next=https://b.example"},
      {"https://b.example:1@a.example/", "a.example:443", "/"},
      {"https://a.example/@b.example", "a.example:443", "/@b.example"},
      {"https://a.example?@b.example/", "a.example:443", "?@b.example/"},
      {"https://a.example#@b.example/#?", "a.example:443", "#@b.example/#?"},
      {"https://a.example//x/../?#", "a.example:443", "//x/../?#"},
      {"https://192.0.2.1:8443/a:b", "192.0.2.1:8443", "/a:b"},
      {"https://[FD00::1]/", "[fd00::1]:443", "/"},
      {"http://[::1]:8080?a[]={1|2}", "[::1]:8080", "?a[]={1|2}"},
      {"https://a.example/100%?b=%2F%zz", "a.example:443", "/100%?b=%2F%zz"},
      {"https://Bücher.example/é", "xn--bcher-kva.example:443", "/é"},
  };
  for (const auto& c : cases) {
    const UrlParts url = UrlParts::parse(c.text);
    EXPECT_EQ(url.endpoint().str(), c.endpoint) << c.text;
    EXPECT_EQ(url.path + url.query + url.fragment, c.rest) << c.text;
  }
  EXPECT_EQ(UrlParts::parse("https://@a.example").login, "");
  EXPECT_EQ(UrlParts::parse("https://a.example/@").login, std::nullopt);
  EXPECT_EQ(UrlParts::parse("Git+SSH://me:p%40@A.example:22/x?y#z").str(),
            "git+ssh://me:p%40@A.example:22/x?y#z");
}

TEST(UrlParts, RefuseWhatCouldBeMisreadWithoutRepeatingIt) {
  for (const char* text :
       {"", "https://", "https:///hush", "https://hush@", "://a.example/hush", "https://a.example\\@hush",
        "https://hush@b@a.example", "https://me:hush/x@a.example", "https://a.example/hush x",
        "https://a.example/hush\r\nX:y", "https://a.example:/hush", "https://a.example:65536/hush",
        "https://[::1/hush", "https://[::1]x/hush", "https://a%2eexample/hush", "https://127.1/hush",
        "https://a.example／b.example/hush"}) {
    const std::string complaint = complaint_of([&] { UrlParts::parse(text).endpoint(); });
    EXPECT_NE(complaint, "(accepted)") << text;
    EXPECT_THAT(complaint, testing::Not(HasSubstr("hush")));
  }
}

TEST(Urls, TakeOnlyWhatTheirUseAllows) {
  EXPECT_EQ(http::Url::parse_coordinator("host").str(), "https://host:443");
  for (const char* text : {"https://me:hush@host", "host/hush", "host?hush", "host#hush", "host//"}) {
    EXPECT_EQ(complaint_of([&] { http::Url::parse_coordinator(text); }),
              "the URL has more than a host and port; write https://HOST:PORT");
  }
  EXPECT_EQ(http::Url::parse("HTTP://Host:80?a[]=é#b").str(), "http://host/?a[]=%C3%A9");
}

TEST(Urls, AreHttpsOnlyAndEncodeWhatTheyCarry) {
  EXPECT_EQ(http::Url::parse_coordinator("https://Host:7443/").str(), "https://host:7443");
  EXPECT_THAT(complaint_of([] { http::Url::parse_coordinator("http://host:7443"); }), HasSubstr("https"));
  EXPECT_EQ(http::with_query("/x", {{"q", "a&b=c\r\n"}}), "/x?q=a%26b%3Dc%0D%0A");
}

}  // namespace
}  // namespace trimus::test
