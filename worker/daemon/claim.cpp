#include "worker/daemon/claim.h"

#include <algorithm>

#include "shared/time/sleep.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::seconds kRetryPause{2};

}  // namespace

ClaimLoop::ClaimLoop(Parts parts, CompanyId company)
    : parts_(parts),
      likely_company_(std::move(company)),
      thread_([this](const std::stop_token& stop) { loop(stop); }) {}

ClaimLoop::~ClaimLoop() {
  thread_.request_stop();  // First, so that this is not announced as a drain.
  parts_.availability.drain();
}

void ClaimLoop::loop(const std::stop_token& stop) {
  Availability& availability = parts_.availability;
  for (auto standing = availability.standing(); !standing.draining && !parts_.link.is_dismissed();
       standing = availability.standing()) {
    try {
      step(standing, stop);
    } catch (const std::system_error& error) {
      availability.pause_if_short();
      // Not what(), whose file name is another at each attempt.
      availability.set_fault("it cannot write its journal under TRIMUS_HOME: " + error.code().message());
    } catch (const std::exception& error) {
      availability.set_fault(error.what());
    }
  }
  parts_.delivery.keep_ends(false);
  parts_.intake.close();
  for (const auto& spare : std::exchange(spares_, {})) spare->journal().discard();
  if (!stop.stop_requested()) parts_.link.announce(std::nullopt, true, stop);
  finished_.set();
}

void ClaimLoop::step(const Availability::Standing& standing, const std::stop_token& stop) {
  parts_.delivery.keep_ends(!standing.paused());
  if (standing.paused()) parts_.intake.close();
  // Only a drain interrupts this: a hello that was given up could arrive after the next one.
  if (!parts_.link.announce(standing.paused(), false, parts_.availability.drain_token())) return;
  if (!standing.paused()) return fill_slots(standing.outdated, stop);
  sleep_for(standing.outdated, kRetryPause);
  if (standing.shortage) return;
  reserve({likely_company_});
  parts_.availability.set_fault(std::nullopt);
}

void ClaimLoop::fill_slots(const std::stop_token& outdated, const std::stop_token& stop) {
  const EventFd& woken = parts_.runs.freed();
  const std::stop_callback wake(outdated, [&] { woken.set(); });
  for (woken.clear(); !outdated.stop_requested() && !parts_.link.is_dismissed(); woken.clear()) {
    const std::size_t room = std::min(parts_.runs.room(), protocol::Sync::kMostItems);
    std::optional<std::vector<CompanyId>> wanted =
        parts_.intake.begin_if_changed(room, parts_.delivery.has_ends());
    if (!wanted) {
      reserve(std::vector(last_starts_, likely_company_));
      wait_readable({woken.fd(), parts_.link.dismissed_fd()});
      continue;
    }
    // The disk may have filled since it was last measured. An offer that is left costs its task nothing.
    parts_.availability.pause_if_short();
    if (parts_.availability.standing().paused()) return;
    if (wanted->empty()) wanted->assign(last_starts_, likely_company_);
    wanted->resize(std::min(wanted->size(), room), likely_company_);
    reserve(*wanted);
    const auto end = spares_.begin() + std::ssize(*wanted);
    Runs free(spares_.begin(), end);
    spares_.erase(spares_.begin(), end);
    call(std::move(free), room, outdated, stop);
  }
}

void ClaimLoop::reserve(const std::vector<CompanyId>& companies) {
  auto next = spares_.begin();
  std::vector<CompanyId> lacking;
  for (const CompanyId& company : companies) {
    const auto found = std::find_if(next, spares_.end(),
                                    [&](const auto& run) { return run->journal().company() == company; });
    found == spares_.end() ? lacking.push_back(company) : std::iter_swap(next++, found);
  }
  for (auto& journal : parts_.journal.begin(lacking))
    spares_.insert(spares_.begin(), std::make_shared<Run>(std::move(journal)));
  for (; spares_.size() > companies.size(); spares_.pop_back()) spares_.back()->journal().discard();
}

void ClaimLoop::call(Runs free, std::size_t room, const std::stop_token& outdated,
                     const std::stop_token& stop) {
  // In the table first, because an order to stop one can overtake the reply.
  for (const auto& run : free) parts_.runs.add(run, RunTable::Phase::confirming);
  const Delivery::Batch ends = parts_.delivery.take_ends();
  const auto fill = [&](protocol::Sync& call) {
    call.reports = ends.reports;
    // A drain may begin while the coordinator is away. The ids go even then, for what has started already.
    call.room = parts_.intake.numbered(outdated.stop_requested() ? 0 : room);
    for (const auto& run : free) call.free_runs.push_back({run->journal().company(), run->id()});
  };
  std::optional<protocol::SyncReply> reply;
  std::optional<std::string> problem;
  try {
    reply = parts_.link.sync(Link::OnRefusal::raise, fill, stop);
  } catch (const std::exception& error) {
    problem = std::string("the worker cannot start runs: ") + error.what();
  }
  if (!reply) {
    parts_.delivery.keep_ends(false);
    // A task may have started under any of them.
    for (const auto& run : free)
      parts_.runner.abandon(run, std::nullopt,
                            problem ? Failure{reason::kWorkerError, *problem} : worker_stopped());
    parts_.delivery.finish(ends, nullptr);
    if (problem) throw std::runtime_error(*problem);
    return;
  }

  std::size_t started = 0;
  for (const auto& run : free) {
    if (const auto start = std::ranges::find(reply->starts, run->id(), &protocol::Start::run);
        start != reply->starts.end()) {
      likely_company_ = run->journal().company();
      ++started;
      parts_.runner.start(run, Assignment::of(start->task, std::move(start->assignment)));
      continue;
    }
    parts_.runs.remove(run->id());
    reply->spent.contains(run->id()) || run->stop_cause() ? run->journal().discard() : spares_.push_back(run);
  }
  last_starts_ = std::max<std::size_t>(started, 1);
  parts_.intake.settle(room - started, reply->offers);
  parts_.delivery.finish(ends, &*reply);
}

}  // namespace trimus::worker
