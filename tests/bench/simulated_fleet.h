#pragma once

// Workers that speak the real protocol, each with a certificate of its own, and run nothing.

#include <optional>

#include "shared/protocol/messages.h"
#include "tests/bench/wire.h"
#include "tests/support/instance.h"

namespace trimus::bench {

// A task of 200 bytes, as JSON, that any worker can take.
std::string sample_task();

// The body of an HTTP reply, once all of it has come. Throws if it is a refusal.
std::optional<std::string_view> reply_body(std::string_view input);
std::size_t count_starts(std::string_view reply);
// Sends a request, and waits for the body of its reply.
std::string_view ask(Wire& wire, std::string_view request);

// It has said hello. Its methods give whole HTTP requests.
struct SimulatedWorker {
  // An idle worker holds the first, and a busy one the second too.
  Wire heartbeats;
  std::optional<Wire> calls;
  SessionId session = SessionId::generate();
  std::uint64_t policy_version = 0;
  std::uint64_t statements = 0;

  std::string heartbeat(int room, std::chrono::seconds wait = std::chrono::seconds(60));
  // Reports these as successes, and asks for a task under each of those.
  std::string sync(const std::vector<RunId>& finished, const std::vector<RunId>& free);
};

class SimulatedFleet {
 public:
  // Runs a real worker for a moment, to learn what one says of its host.
  SimulatedFleet(test::Instance& instance, int most_workers);
  // With workers like that one's.
  SimulatedFleet(const test::Instance& instance, int most_workers, const SimulatedFleet& model)
      : SimulatedFleet(instance, most_workers, model.profile_) {}

  http::TlsIdentity join();
  // It opens a session for one that has joined.
  SimulatedWorker connect(const http::TlsIdentity& identity) const;
  // One with both connections, whose heartbeat is parked.
  SimulatedWorker enrol();
  // The request with which a member of the company submits the task.
  std::string submit(std::string_view task) const;

 private:
  SimulatedFleet(const test::Instance& instance, int most_workers, HostProfile profile);

  std::uint16_t port_;
  openssl::Owned<SSL_CTX> context_;
  HostProfile profile_;
  std::string token_;
  static constexpr int kMostUses = 10'000;  // Of one invitation.
  std::vector<std::string> invitations_;
  std::optional<Wire> stranger_;
  int enrolled_ = 0;
};

}  // namespace trimus::bench
