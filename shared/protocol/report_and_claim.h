#pragma once

#include "shared/protocol/messages.h"

namespace trimus::protocol {

// A Report that also claims a task, for the slot that its run has freed. It is a Report with one more key.
//
// The claim is made once the report is on disk. It never waits, and never fails the report: without an offer
// the worker goes on to an ordinary Claim, which parks or says what is wrong. It counts as the worker's one
// open claim, and its offer is like any other.
struct ReportAndClaim {
  static constexpr const char* kPath = Report::kPath;
  Report report;
  std::optional<SessionId> claimant;

  static ReportAndClaim read(const Field& object);
  Json to_json() const;
};

struct ReportAndClaimReply {
  ReportReply report;
  std::optional<Offer> offer;

  static ReportAndClaimReply read(const Field& object);
  Json to_json() const;
};

}  // namespace trimus::protocol
