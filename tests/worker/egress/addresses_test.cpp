#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "tests/support/expectations.h"
#include "worker/egress/address_class.h"

namespace trimus::worker {
namespace {

using ::testing::HasSubstr;

EgressConfig read(const std::string& text) {
  const Json document = parse_document(text);
  return read_keys(EgressConfig::table(), Field(document, "egress"));
}

AddressClass class_of(const char* address) {
  return classify(IpAddress::parse(address), EgressConfig().synthetic_range, {IpAddress::parse("11.0.0.7")});
}

TEST(AddressClass, OnlyGlobalAddressesArePublic) {
  for (const char* address : {"11.0.0.8", "172.15.255.255", "172.32.0.0", "100.128.0.0", "2600::1"})
    EXPECT_EQ(class_of(address), AddressClass::public_address) << address;
  for (const char* address : {"10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.1",
                              "198.19.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fd00::1", "2001:db8::1"})
    EXPECT_EQ(class_of(address), AddressClass::private_address) << address;
  for (const char* address :
       {"0.0.0.0", "127.0.0.1", "127.255.0.1", "169.254.169.254", "100.100.100.200", "224.0.0.1",
        "255.255.255.255", "198.18.0.1", "11.0.0.7", "::", "::1", "::ffff:10.0.0.1", "::a00:1", "fe80::1",
        "ff02::1", "fd00:ec2::254", "64:ff9b::7f00:1", "2002:b00:7::"})
    EXPECT_EQ(class_of(address), AddressClass::forbidden) << address;
}

TEST(AddressClass, APrivateAddressNeedsTheRuleAndTheHost) {
  const EgressConfig config = read(R"(private_ranges = ["10.1.0.0/16", "127.0.0.0/8"])");
  const auto refusal = [&](const char* address, bool rule_allows) {
    return address_refusal(IpAddress::parse(address), rule_allows, config, {}).value_or("none");
  };
  EXPECT_EQ(refusal("10.1.2.3", true), "none");
  EXPECT_EQ(refusal("10.1.2.3", false), "private_address");
  EXPECT_EQ(refusal("10.2.2.3", true), "private_address");
  EXPECT_EQ(refusal("127.0.0.1", true), "forbidden_address");
  EXPECT_EQ(refusal("11.0.0.8", false), "none");
}

TEST(EgressConfig, ReadsResolversPinsAndCaps) {
  const EgressConfig config = read(R"(
    resolvers = ["10.0.0.2", "[fd00::2]:5353", "fd00::3"]
    max_connections = 9
    handshake_timeout = "2m"
    hosts = { "Mirror.Example:80" = "127.0.0.1:8080", "db.example:5432" = "10.0.0.9" })");
  ASSERT_EQ(config.resolvers.size(), 3U);
  EXPECT_EQ(config.resolvers[0].str(), "10.0.0.2:53");
  EXPECT_EQ(config.resolvers[1].str(), "[fd00::2]:5353");
  EXPECT_EQ(config.resolvers[2].str(), "[fd00::3]:53");
  EXPECT_EQ(config.hosts.at({Hostname::parse("mirror.example"), 80}).str(), "127.0.0.1:8080");
  EXPECT_EQ(config.hosts.at({Hostname::parse("db.example"), 5432}).str(), "10.0.0.9:5432");
  EXPECT_EQ(config.max_connections, 9U);
  EXPECT_EQ(config.handshake_timeout.count(), 120);
}

TEST(EgressConfig, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(resolver = ["10.0.0.2"])", "resolvers"},
      {R"(resolvers = ["dns.example"])", "not an IP address"},
      {R"(private_ranges = ["10.0.0.1/8"])", "bits set past its prefix"},
      {R"(synthetic_range = "127.1.0.0/16")", "outside 127.0.0.0/8"},
      {R"(synthetic_range = "fd00::/16")", "IPv4"},
      {R"(hosts = { "mirror.example" = "10.0.0.1" })", "needs a port"},
      {R"(lookups_per_second = 0)", "egress.lookups_per_second"},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(test::complaint_of([&] { read(entry.first); }), HasSubstr(entry.second)) << entry.first;
}

}  // namespace
}  // namespace trimus::worker
