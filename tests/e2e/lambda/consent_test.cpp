// The address guard, URLs and the operator's settings, as functions. Nothing here opens a socket.
#include "certs/authority.h"
#include "coordinator/http/outbound/outbound_consent.h"
#include "coordinator/instance/settings.h"
#include "shared/http/url.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::vector<ConsentedTarget> targets(std::string_view list) {
  std::vector<ConsentedTarget> parsed;
  for (const std::string& word : split_list(list)) parsed.push_back(ConsentedTarget::parse(word));
  return parsed;
}

// For the name svc.example, on port 8000.
std::string verdict(const OutboundConsent& consent, const char* address, bool uses_tls = true) {
  return outbound_refusal(consent, {"svc.example", 8000}, IpAddress::parse(address), uses_tls)
      .value_or("allowed");
}

TEST(OutboundConsent, APrivateAddressNeedsAnEntryThatCoversIt) {
  const struct {
    const char* consent;
    const char* address;
    bool allowed;
  } cases[] = {{"", "93.184.216.34", true},
               {"", "2606:2800::1", true},
               {"", "10.1.2.3", false},
               {"", "100.64.0.1", false},
               {"", "127.0.0.1", false},
               {"", "::1", false},
               {"", "fd00::1", false},
               {"", "64:ff9b::a00:1", false},
               {"10.0.0.0/8", "10.1.2.3", true},
               {"10.0.0.0/8", "192.168.0.1", false},
               {"10.0.0.0/8", "127.0.0.1", false},
               {"127.0.0.1", "127.0.0.1", true},
               {"127.0.0.1", "127.0.0.2", false},
               {"127.0.0.1:8000", "127.0.0.1", true},
               {"127.0.0.1:8001", "127.0.0.1", false},
               {"::1", "::1", true},
               {"[fd00::1]:8000", "fd00::1", true},
               {" SVC.example. ", "10.1.2.3", true},
               {"svc.example:443", "10.1.2.3", false},
               {"example", "10.1.2.3", false}};
  for (const auto& c : cases) {
    EXPECT_THAT(verdict({.private_targets = targets(c.consent)}, c.address),
                HasSubstr(c.allowed ? "allowed" : "`--allow-private svc.example:8000`"))
        << c.consent << " " << c.address;
  }
}

TEST(OutboundConsent, NoRangeOrNameOpensALinkLocalOrMetadataAddress) {
  const auto everything = targets("0.0.0.0/0, ::/0, 169.254.0.0/16, fe80::/10, svc.example");
  for (const char* address :
       {"169.254.169.254", "169.254.0.7", "100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fe80::1",
        "0.0.0.0", "::", "224.0.0.1", "::ffff:169.254.169.254", "::ffff:127.0.0.1", "64:ff9b::a9fe:a9fe",
        "2002:a9fe:a9fe::1"}) {
    EXPECT_THAT(verdict({everything, everything}, address), HasSubstr("link-local")) << address;
  }
  const OutboundConsent exact{.private_targets = targets("169.254.0.7")};
  EXPECT_EQ(verdict(exact, "169.254.0.7"), "allowed");
  EXPECT_THAT(verdict(exact, "169.254.0.8"), HasSubstr("link-local"));
}

TEST(OutboundConsent, PlainHttpNeedsAConsentOfItsOwn) {
  const auto named = targets("svc.example");
  EXPECT_THAT(verdict({}, "93.184.216.34", false), HasSubstr("`--allow-http svc.example:8000`"));
  EXPECT_EQ(verdict({.plain_http = named}, "93.184.216.34", false), "allowed");
  EXPECT_THAT(verdict({}, "10.0.0.1", false), HasSubstr("--allow-private svc.example:8000 --allow-http"));
  EXPECT_THAT(verdict({.private_targets = named}, "10.0.0.1", false), HasSubstr("`--allow-http"));
  EXPECT_THAT(verdict({.plain_http = named}, "10.0.0.1", false), HasSubstr("`--allow-private"));
  EXPECT_EQ(verdict({named, named}, "10.0.0.1", false), "allowed");
}

TEST(Url, KeepsThePathAndQueryAsWritten) {
  for (const auto& [text, canonical] :
       {std::pair("HTTPS://Example.com", "https://example.com/"),
        std::pair("https://example.com:443?a=b%20c&d", "https://example.com/?a=b%20c&d"),
        std::pair(" http://[::1]:80/a@b#c ", "http://[::1]/a@b"),
        std::pair("http://example.com:443/é", "http://example.com:443/%C3%A9")}) {
    EXPECT_EQ(http::Url::parse(text).str(), canonical);
  }
}

TEST(Url, RefusesWhatCouldBeMisreadWithoutRepeatingIt) {
  for (const char* text :
       {"example.com/?key=hush", "ftp://example.com/hush", "https:///hush", "https://a:hush@b",
        "https://a/hush x", "https://a/hush\r\nX: y", "https://a\\hush", "https://a:0/hush",
        "https://2130706433/hush", "https://127.1/hush", "a#hush://b"}) {
    const std::string complaint = complaint_of([&] { http::Url::parse(text); });
    EXPECT_NE(complaint, "(accepted)") << text;
    EXPECT_THAT(complaint, Not(HasSubstr("hush")));
  }
}

class OutboundSettings : public testing::Test {
 protected:
  coordinator::Settings load(const std::string& file, Flags flags = {},
                             const Environment& environment = {}) const {
    replace_file(directory_.path() / "coordinator.toml", file);
    flags.emplace("--dir", directory_.path());
    return coordinator::load_settings(flags, environment);
  }

  TemporaryDirectory directory_;
};

TEST_F(OutboundSettings, AFlagWinsOverAVariableAndThatOverTheFile) {
  const std::string file = "[outbound]\nallow_private = ['10.0.0.1']\nallow_http = '10.0.0.0/8, a.example'";
  const Environment environment{{"TRIMUS_ALLOW_PRIVATE", "10.0.0.2, 10.0.0.3"}};
  const auto reachable = [](const coordinator::Settings& settings) {
    std::string found;
    for (const char* address : {"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"}) {
      if (verdict(settings.outbound, address, false) == "allowed") found += address[7];
    }
    return found;
  };
  EXPECT_EQ(reachable(load("")), "");
  EXPECT_EQ(reachable(load(file)), "1");
  EXPECT_EQ(reachable(load(file, {}, environment)), "23");
  EXPECT_EQ(reachable(load(file, {{"--allow-private", "10.0.0.4"}}, environment)), "4");
  EXPECT_EQ(reachable(load(file, {}, {{"TRIMUS_ALLOW_HTTP", "b.example"}})), "");
}

TEST_F(OutboundSettings, TheAuthoritiesAreFoundBesideTheFile) {
  const std::string pem = certs::Authority::create(wall_now()).certificate_pem();
  replace_file(directory_.path() / "own.pem", pem);
  EXPECT_EQ(load("outbound.ca_file = 'own.pem'").outbound_ca_pem, pem);
  EXPECT_EQ(load("", {}, {{"TRIMUS_OUTBOUND_CA", directory_.path() / "own.pem"}}).outbound_ca_pem, pem);
}

TEST_F(OutboundSettings, AMistakeIsNamed) {
  for (const char* target : {"https://a.example", "*.example", "10.0.0.1/8", "a.example:0", "a b", "true/8"})
    EXPECT_THAT(complaint_of([&] { load("", {{"--allow-http", target}}); }), HasSubstr("--allow-http"))
        << target;
  for (const char* name : {"absent.pem", "coordinator.toml"}) {
    EXPECT_THAT(complaint_of([&] { load("outbound.ca_file = '" + std::string(name) + "'"); }),
                HasSubstr("outbound.ca_file"));
  }
  for (const char* value : {"true", "'true'", "'yes'"}) {
    EXPECT_THAT(complaint_of([&] { load(std::string("outbound.allow_private = ") + value); }),
                HasSubstr("outbound.allow_private"));
  }
  EXPECT_THAT(complaint_of([&] { load("outbound.allow_privat = []"); }), HasSubstr("\"allow_private\""));
}

}  // namespace
}  // namespace trimus::test
