#include "worker/egress/resolver.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <system_error>

#include "shared/base/invalid_input.h"
#include "worker/egress/dns_message.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

// Bounds the queries that one connection gets answered before others have their turn.
constexpr std::size_t kBytesPerTurn = 2048;

std::optional<Hostname> hostname_of(const dns::Query& query) {
  try {
    return Hostname::from_labels(query.labels);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> answer_query(RunContext& run, std::string_view bytes) {
  if (!run.lookups.admit(Clock::now())) {
    run.deny({.name = "*", .reason = denial_reason::kRateLimited});
    return std::nullopt;
  }
  const std::optional<dns::Query> query = dns::Query::parse(bytes);
  if (!query) return dns::reply_to_malformed(bytes);

  const std::optional<Hostname> name = hostname_of(*query);
  if (!name || (!run.names_broker(*name) && run.rules->ports_for(*name).empty())) {
    run.deny({.name = dns::printable_name(query->labels),
              .reason = name ? denial_reason::kNotAllowed : denial_reason::kInvalidName});
    return query->reply(dns::Status::no_such_name);
  }
  if (query->type != dns::kTypeA || query->record_class != dns::kClassInternet)
    return query->reply(dns::Status::ok);

  const std::optional<IpAddress> address = run.names.assign(*name);
  if (!address) {
    run.deny({.name = name->str(), .reason = denial_reason::kRateLimited});
    return query->reply(dns::Status::refused);
  }
  if (run.on_name) run.on_name(*name, *address);
  return query->reply(dns::Status::ok, address);
}

DnsStream::DnsStream(RunContext& run, UniqueFd socket, Callback done)
    : run_(run),
      done_(std::move(done)),
      socket_(run.facilities.loop, std::move(socket)),
      idle_(run.facilities.loop) {
  enable_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY);
  idle_.set(run_.facilities.config.handshake_timeout, done_);
  socket_.when_readable([this] { step(); });
}

void DnsStream::step() {
  try {
    if (exchange()) {
      if (unsent_.empty()) return socket_.when_readable([this] { step(); });
      return socket_.when_writable([this] { step(); });
    }
  } catch (const std::system_error&) {
    // Ignored: the client has gone.
  }
  socket_ = {};
  idle_.set({}, done_);
}

bool DnsStream::exchange() {
  if (unsent_.empty()) {
    const auto bytes = receive(socket_.get(), run_.facilities.loop.scratch().first(kBytesPerTurn));
    if (!bytes) return true;
    if (bytes->empty()) return false;
    received_ += *bytes;
    while (const std::optional<std::string> query = dns::take_frame(received_)) {
      const std::optional<std::string> reply = answer_query(run_, *query);
      if (!reply) {
        send_some(socket_.get(), unsent_);
        return false;
      }
      unsent_ += dns::frame(*reply);
      idle_.set(run_.facilities.config.handshake_timeout, done_);
    }
  }
  unsent_ = std::string(send_some(socket_.get(), unsent_));
  return true;
}

}  // namespace trimus::worker
