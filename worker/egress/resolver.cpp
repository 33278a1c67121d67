#include "worker/egress/resolver.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <system_error>

#include "shared/base/invalid_input.h"
#include "worker/egress/dns_message.h"
#include "worker/egress/local_names.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

// Bounds the queries that one connection gets answered before others have their turn.
constexpr std::size_t kBytesPerTurn = 2048;
// After 5 s, the C library takes a query for lost.
constexpr auto kLongestWaitForTurn = std::chrono::seconds(4);

std::optional<Hostname> hostname_of(const dns::Query& query) {
  try {
    return Hostname::from_labels(query.labels);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

// Nothing if the run is too far over its cap.
std::optional<Deadline> take_turn(RunContext& run) {
  const std::optional<Deadline> turn = run.lookups.reserve(Clock::now(), kLongestWaitForTurn);
  if (!turn) run.deny({.name = "*", .reason = denial_reason::kRateLimited});
  return turn;
}

// Nothing if the bytes are no query.
std::optional<std::string> answer_query(RunContext& run, std::string_view bytes) {
  const std::optional<dns::Query> query = dns::Query::parse(bytes);
  if (!query) return dns::reply_to_malformed(bytes);

  const std::optional<Hostname> name = hostname_of(*query);
  if (!name || (!run.names_broker(*name) && run.rules->ports_for(*name).empty())) {
    if (auto reply = name ? answer_locally(run, *query, *name) : std::nullopt) return reply;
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

}  // namespace

void DnsDatagrams::answer(std::string_view query, Send send) {
  const std::optional<Deadline> turn = take_turn(run_);
  if (!turn) return;
  if (*turn <= Clock::now()) {
    if (const auto reply = answer_query(run_, query)) send(*reply);
    return;
  }
  // One byte more than the limit still shows that a query is too long.
  waiting_.push_back({*turn, std::string(query.substr(0, dns::kMaxQueryBytes + 1)), std::move(send)});
  if (waiting_.size() == 1) await_next_turn();
}

void DnsDatagrams::await_next_turn() {
  timer_.set(waiting_.front().turn - Clock::now(), [this] {
    const Waiting first = std::move(waiting_.front());
    waiting_.pop_front();
    if (!waiting_.empty()) await_next_turn();
    if (const auto reply = answer_query(run_, first.query)) first.send(*reply);
  });
}

DnsStream::DnsStream(RunContext& run, UniqueFd socket, Callback done)
    : run_(run),
      done_(std::move(done)),
      socket_(run.facilities.loop, std::move(socket)),
      timer_(run.facilities.loop) {
  enable_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY);
  timer_.set(run_.facilities.config.handshake_timeout, done_);
  socket_.when_readable([this] { step(); });
}

void DnsStream::step() {
  try {
    if (exchange()) {
      if (!unsent_.empty()) return socket_.when_writable([this] { step(); });
      if (turn_) return timer_.set(*turn_ - Clock::now(), [this] { step(); });
      return socket_.when_readable([this] { step(); });
    }
  } catch (const std::system_error&) {
    // Ignored: the client has gone.
  }
  socket_ = {};
  timer_.set({}, done_);
}

bool DnsStream::exchange() {
  if (unsent_.empty() && !turn_) {
    const auto bytes = receive(socket_.get(), run_.facilities.loop.scratch().first(kBytesPerTurn));
    if (!bytes) return true;
    if (bytes->empty()) return false;
    received_ += *bytes;
  }
  const bool goes_on = answer_received();
  unsent_ = std::string(send_some(socket_.get(), unsent_));
  return goes_on;
}

// Stops at a query whose turn has not come.
bool DnsStream::answer_received() {
  while (true) {
    if (!turn_) {
      std::optional<std::string> query = dns::take_frame(received_);
      if (!query) return true;
      query_ = std::move(*query);
      turn_ = take_turn(run_);
      if (!turn_) return false;
    }
    timer_.set(run_.facilities.config.handshake_timeout, done_);
    if (*turn_ > Clock::now()) return true;
    turn_.reset();
    const std::optional<std::string> reply = answer_query(run_, query_);
    if (!reply) return false;
    unsent_ += dns::frame(*reply);
  }
}

}  // namespace trimus::worker
