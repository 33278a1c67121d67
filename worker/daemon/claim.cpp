#include "worker/daemon/claim.h"

#include <system_error>
#include <utility>

#include "shared/time/sleep.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::seconds kRetryPause{2};

}  // namespace

ClaimLoop::ClaimLoop(Link& link, const Journal& journal, RunTable& runs, Runner& runner,
                     Availability& availability, CarriedClaim& carried, CompanyId company)
    : link_(link),
      journal_(journal),
      runs_(runs),
      runner_(runner),
      availability_(availability),
      carried_(carried),
      likely_company_(std::move(company)),
      thread_([this](const std::stop_token& stop) { loop(stop); }) {}

ClaimLoop::~ClaimLoop() {
  thread_.request_stop();  // First, so that this is not announced as a drain.
  availability_.drain();
}

void ClaimLoop::loop(const std::stop_token& stop) {
  for (auto standing = availability_.standing(); !standing.draining && !link_.is_dismissed();
       standing = availability_.standing()) {
    try {
      step(standing, stop);
    } catch (const std::system_error& error) {
      availability_.pause_if_short();
      // Not what(), whose file name is another at each attempt.
      availability_.set_fault("it cannot write its journal under TRIMUS_HOME: " + error.code().message());
    } catch (const std::exception& error) {
      availability_.set_fault(error.what());
    }
  }
  release_reserved_run();
  if (!stop.stop_requested()) link_.announce(std::nullopt, true, stop);
  finished_.set();
}

void ClaimLoop::step(const Availability::Standing& standing, const std::stop_token& stop) {
  // Only a drain interrupts this: a hello that was given up could arrive after the next one.
  if (!link_.announce(standing.paused(), false, availability_.drain_token())) return;
  if (!standing.paused()) return claim_one(standing.outdated, stop);
  sleep_for(standing.outdated, kRetryPause);
  if (standing.shortage) return;
  reserve_run(likely_company_);
  availability_.set_fault(std::nullopt);
}

void ClaimLoop::claim_one(const std::stop_token& outdated, const std::stop_token& stop) {
  // The id must be on disk before it is confirmed. Putting it there ahead of the offer means that no task
  // waits for that sync, and that a worker whose disk fails is offered nothing.
  reserve_run(likely_company_);
  const auto offer = next_offer(outdated);
  if (!offer) return;
  // The disk may have filled since it was last measured. An offer that is left costs its task nothing.
  availability_.pause_if_short();
  if (availability_.standing().paused()) return;
  likely_company_ = offer->company;
  reserve_run(likely_company_);
  confirm(std::exchange(reserved_, nullptr), *offer, stop);
}

std::optional<protocol::Offer> ClaimLoop::next_offer(const std::stop_token& outdated) {
  carried_.lend();
  const bool has_room = runs_.wait_for_room(outdated);
  auto offer = carried_.collect(outdated);
  if (!has_room) return std::nullopt;
  if (offer) return offer;
  const auto reply = link_.claim(outdated);
  return reply ? reply->offer : std::nullopt;
}

void ClaimLoop::reserve_run(const CompanyId& company) {
  if (reserved_ && reserved_->journal().company() == company) return;
  release_reserved_run();
  reserved_ = std::make_shared<Run>(journal_.begin(company, RunId::generate()));
}

void ClaimLoop::release_reserved_run() {
  if (reserved_) std::exchange(reserved_, nullptr)->journal().discard();
}

void ClaimLoop::confirm(const std::shared_ptr<Run>& run, const protocol::Offer& offer,
                        const std::stop_token& stop) {
  // In the table first, because an order to stop it can overtake the reply.
  runs_.add(run, RunTable::Phase::confirming);
  std::optional<protocol::ConfirmReply> reply;
  try {
    reply = link_.confirm(run->id(), offer, stop);
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const http::Error*>(&error);
    if (refusal != nullptr && refusal->code() == protocol::code::kOfferGone) {
      run->journal().discard();
      runs_.settle(run->id());
      runs_.advance(run->id(), RunTable::Phase::ended);
    } else {
      runner_.abandon(
          run, offer.task,
          {reason::kWorkerError, std::string("the worker cannot confirm the run: ") + error.what()});
    }
    return;
  }
  if (reply) {
    runner_.start(run, {offer.task, std::move(reply->spec), std::move(reply->secrets),
                        std::move(reply->prices), reply->max_log_size});
  } else {
    runner_.abandon(run, offer.task, worker_stopped());
  }
}

}  // namespace trimus::worker
