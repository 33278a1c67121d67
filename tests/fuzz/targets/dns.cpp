// The same bytes as a run's query, as a resolver's reply, and as a TCP stream of either.
#include "shared/net/hostname.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"
#include "worker/egress/dns_message.h"

namespace trimus::fuzz {
namespace {

using namespace worker::dns;

void check_query(const Query& query, std::string_view input) {
  const std::string bytes = query.bytes();
  const auto again = Query::parse(bytes);
  require(again && again->labels == query.labels && again->bytes() == bytes, "a query's bytes give it back");

  const std::string shown = printable_name(query.labels);
  require(shown.size() <= 253 && printable(shown) == shown, "a denied name is short and printable");
  if (const auto name = accepted([&] { return Hostname::from_labels(query.labels); })) {
    require(name->str() == shown && split(shown, '.').size() == query.labels.size(),
            "a label cannot pose as several");
  }

  const std::string denial = query.reply(Status::no_such_name);
  require(denial.size() <= 512 && denial.starts_with(input.substr(0, 2)), "a reply is small, and has the id");
  require(!Query::parse(denial) && !reply_to_malformed(denial), "no reply draws another");
  const auto denied = Reply::parse(denial, query);
  require(denied && denied->status == Status::no_such_name && denied->addresses.empty(),
          "a denial reads as one");

  if (query.type != kTypeA) return;
  const IpAddress address = IpAddress::from_number(0xC6120001);
  const auto answered = Reply::parse(query.reply(Status::ok, address), query);
  require(answered && answered->addresses == std::vector{address}, "an answer reads as one");
}

void check_dns_reply(std::string_view input, std::uint16_t type) {
  const auto reply = Reply::parse(input, {.id = 0x1234, .labels = {"example", "com"}, .type = type});
  if (!reply) return;
  require(input.starts_with("\x12\x34"), "a reply to another query is ignored");
  for (const IpAddress& address : reply->addresses) {
    require(address.is_ipv4() == (type == kTypeA), "an address is of the family that was asked for");
    require(input.find(address.bytes()) != input.npos, "an address comes from the reply");
  }
  if (!reply->alias) return;
  const auto next = Query::parse(Query{.labels = *reply->alias}.bytes());
  require(next && next->labels == *reply->alias, "an alias can be asked for in its turn");
}

void check_frames(std::string_view input) {
  std::string stream;
  std::string taken;
  for (const std::string_view piece : cut_up(input)) {
    stream += piece;
    while (const auto message = take_frame(stream)) taken += frame(*message);
  }
  require(taken + stream == input, "framing neither loses nor invents a byte");
}

}  // namespace

void dns(std::string_view input) {
  if (const auto query = Query::parse(input)) {
    check_query(*query, input);
  } else if (const auto refusal = reply_to_malformed(input)) {
    require(refusal->size() <= input.size() && !reply_to_malformed(*refusal),
            "a refusal is no larger than its cause, and draws no other");
  }
  check_dns_reply(input, kTypeA);
  check_dns_reply(input, kTypeAaaa);
  check_frames(input);
}

}  // namespace trimus::fuzz
