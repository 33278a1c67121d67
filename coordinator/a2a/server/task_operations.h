#pragma once

#include "coordinator/a2a/server/operations.h"
#include "coordinator/http/call.h"
#include "coordinator/http/caller.h"

namespace trimus::coordinator {

// A2A over ordinary tasks. It has no state of its own, so make one wherever it is needed. Its streams may
// outlive it, but not `services`.
class TaskOperations : public a2a::Operations {
 public:
  // The public card shows what the admins of `shown` chose to show to anybody.
  explicit TaskOperations(const Services& services, CompanyId shown = CompanyId::initial())
      : services_(services), shown_(std::move(shown)) {}

  a2a::AgentCard public_card() override;
  a2a::AgentCard extended_card(const Caller& caller) override;
  void confirm(const Caller& caller) override;

  a2a::Task send(const Caller& caller, const a2a::SendRequest& request) override;
  std::unique_ptr<a2a::EventStream> watch(const Caller& caller, const std::string& task_id) override;
  a2a::Task get(const Caller& caller, const std::string& task_id) override;
  a2a::TaskPage list(const Caller& caller, const a2a::ListRequest& request) override;
  // Gives a run a few seconds to stop.
  a2a::Task cancel(const Caller& caller, const std::string& task_id) override;

 private:
  const Services& services_;
  const CompanyId shown_;
};

}  // namespace trimus::coordinator
