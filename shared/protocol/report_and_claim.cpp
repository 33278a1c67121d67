#include "shared/protocol/report_and_claim.h"

#include <nlohmann/json.hpp>

namespace trimus::protocol {

ReportAndClaim ReportAndClaim::read(const Field& object) {
  ReportAndClaim request{Report::read(object)};
  if (const auto claim = object.find("claim"))
    request.claimant = claim->at("session").parsed(SessionId::parse);
  return request;
}

Json ReportAndClaim::to_json() const {
  Json json = report.to_json();
  if (claimant) json["claim"]["session"] = claimant->str();
  return json;
}

ReportAndClaimReply ReportAndClaimReply::read(const Field& object) {
  return {ReportReply::read(object), ClaimReply::read(object).offer};
}

Json ReportAndClaimReply::to_json() const {
  Json json = report.to_json();
  if (offer) json["offer"] = offer->to_json();
  return json;
}

}  // namespace trimus::protocol
