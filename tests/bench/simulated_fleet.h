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
// Sends a request, and waits for the body of its reply.
std::string_view ask(Wire& wire, std::string_view request);

// It has said hello. Its methods give whole HTTP requests.
struct SimulatedWorker {
  // A real worker has these two: its heartbeat is always parked on one.
  Wire calls;
  Wire heartbeats;
  SessionId session = SessionId::generate();
  std::uint64_t policy_version = 0;

  std::string claim(std::chrono::seconds wait) const;
  std::string heartbeat() const;
  // Throws unless `reply` holds an offer.
  std::string confirm(const RunId& run, std::string_view reply) const;
  static std::string finish(const RunId& run);
  std::string finish_and_claim(const RunId& run) const;
};

class SimulatedFleet {
 public:
  // Runs a real worker for a moment, to learn what one says of its host.
  SimulatedFleet(test::Instance& instance, int most_workers);
  // With workers like that one's.
  SimulatedFleet(const test::Instance& instance, int most_workers, const SimulatedFleet& model)
      : SimulatedFleet(instance, most_workers, model.profile_) {}

  // One with a single slot, whose heartbeat is parked.
  SimulatedWorker enrol();
  // The request with which a member of the company submits the task.
  std::string submit(std::string_view task) const;

 private:
  SimulatedFleet(const test::Instance& instance, int most_workers, HostProfile profile);

  std::uint16_t port_;
  openssl::Owned<SSL_CTX> context_;
  HostProfile profile_;
  std::string token_;
  std::string invitation_;
  std::optional<Wire> stranger_;
  int enrolled_ = 0;
};

}  // namespace trimus::bench
