#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/doctor/checks.h"
#include "worker/doctor/decoy.h"
#include "worker/egress/dns_message.h"
#include "worker/egress/egress.h"

namespace trimus::worker {

// Two names that lead to a decoy, of which one has a rule. Rule and pins belong to a company that is made up
// for them, and last as long as this object.
class DecoyNames {
 public:
  explicit DecoyNames(Egress& egress);
  DecoyNames(const DecoyNames&) = delete;
  DecoyNames& operator=(const DecoyNames&) = delete;
  ~DecoyNames();

  const CompanyId company = CompanyId::parse(new_mark());
  const std::string allowed = new_mark() + ".invalid";
  const std::string denied = new_mark() + ".invalid";
  const Decoy decoy{IpAddress::parse("127.0.0.1")};

 private:
  Egress& egress_;
};

// The clauses about what a run of `names.company` can reach. It asks no resolver and dials no address unless
// that is a decoy or the worker's gateway, however broken the isolation is. It borrows its arguments.
class NetworkChecks {
 public:
  NetworkChecks(ProbeRun& run, const Subject& subject, const DecoyNames& names)
      : run_(run), subject_(subject), names_(names) {}

  // First, because it is the control of the next two.
  Verdict allowed_name();
  Verdict denied_name();
  Verdict raw_address();
  Verdict host_service();
  // `mark` is among the arguments of the neighbour's probe.
  Verdict neighbour_run(ProbeRun& neighbour, const std::string& mark);

 private:
  struct Visit {
    bool arrived = false;
    bool answered = false;
    std::vector<Denial> denials;
  };

  std::optional<std::string> way_out();
  IpAddress resolver();
  dns::Reply look_up(const std::string& name);
  const IpAddress& gateway_address() const;
  Visit visit_gateway(const IpAddress& address, const std::string& host);
  bool reaches(const Decoy& decoy);
  std::vector<IpAddress> bridge_addresses(ProbeRun& run) const;

  ProbeRun& run_;
  const Subject& subject_;
  const DecoyNames& names_;
  std::optional<IpAddress> allowed_address_;  // Set once the decoy has answered there.
};

}  // namespace trimus::worker
