#include "worker/broker/ledger.h"

#include <fmt/core.h>

#include <utility>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxNotices = 16;

std::uint64_t all_tokens(const Usage& usage) {
  return usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
}

void add_usage(Usage& sum, const Usage& part) {
  sum.input_tokens += part.input_tokens;
  sum.output_tokens += part.output_tokens;
  sum.cache_read_tokens += part.cache_read_tokens;
  sum.cache_write_tokens += part.cache_write_tokens;
  sum.cost_usd = sum.cost_usd && part.cost_usd ? std::optional(*sum.cost_usd + *part.cost_usd) : std::nullopt;
}

}  // namespace

Failure unenforceable_budget(const std::string& why) {
  return {reason::kRefusedByHost, "max_budget_usd cannot be enforced, since " + why};
}

Ledger::Entry::Entry(Ledger& ledger, Demand demand, bool billed, const std::function<bool()>& is_wanted)
    : ledger_(ledger), demand_(std::move(demand)), billed_(billed) {
  if (billed_) bill_ = bill_for(demand_, reading_, ledger_.request_.prices);
  std::unique_lock lock(ledger_.mutex_);
  ledger_.changed_.wait(lock, [&] {
    return !billed_ || ledger_.closed_ || ledger_.stopped_ || ledger_.open_.empty() ||
           ledger_.is_within_budget() || !is_wanted();
  });
  if (ledger_.closed_ || !is_wanted()) throw RunRefused({reason::kCancelled, "nobody waits for the reply"});
  if (bill_) ledger_.require_bound(*bill_);
  if (const auto limit = billed_ ? ledger_.limit_reached() : std::nullopt) ledger_.stop(*limit);
  if (ledger_.stopped_) throw RunRefused(*ledger_.stopped_);
  admitted_at_ = Clock::now();
  if (!billed_) return;
  ledger_.open_.insert(this);
  ++ledger_.turns_;
  holds_turn_ = true;
}

Ledger::Entry::~Entry() {
  const std::lock_guard lock(ledger_.mutex_);
  if (bill_) ledger_.settled_.add(*bill_);
  ledger_.open_.erase(this);
  ledger_.changed_.notify_all();
}

void Ledger::Entry::record(const Reading& reading) {
  if (!billed_ || reading == reading_) return;
  reading_ = reading;
  Bill bill = bill_for(demand_, reading_, ledger_.request_.prices);
  const std::lock_guard lock(ledger_.mutex_);
  ledger_.require_bound(bill);
  bill_ = std::move(bill);
  ledger_.changed_.notify_all();
}

void Ledger::Entry::cost_nothing() {
  const std::lock_guard lock(ledger_.mutex_);
  bill_.reset();
  return_turn();
}

void Ledger::Entry::succeeded() {
  if (!billed_) return;  // That tokens can be counted says nothing of the model.
  const std::lock_guard lock(ledger_.mutex_);
  if (!reading_.is_final && ledger_.has_budget()) {
    ledger_.stop(
        {reason::kBudget,
         unenforceable_budget("the provider's reply reports no usage; use max_turns instead").message});
  }
  ledger_.recover(demand_.model);
}

void Ledger::Entry::rejected() {
  if (!billed_) return;
  const std::lock_guard lock(ledger_.mutex_);
  ledger_.recover(demand_.model);
}

std::optional<Deadline> Ledger::Entry::failed(const Setback& setback, ModelRole role) {
  const std::lock_guard lock(ledger_.mutex_);
  // Otherwise nothing but a budget would bound the replies that break off, of a model that the run can do
  // without.
  if (role != ModelRole::side || !reading_.has_output) return_turn();
  // A gateway may forbid counting tokens, which a CLI can do without.
  if (ledger_.closed_ || !billed_) return std::nullopt;
  ledger_.trouble_ = setback.failure;
  if (setback.retry == Setback::Retry::by_cli) return std::nullopt;

  Patience& patience = ledger_.troubled_models_.try_emplace(demand_.model, ledger_.patience_).first->second;
  const std::optional<Deadline> next_try = patience.note(setback, admitted_at_, Clock::now());
  const std::string news =
      fmt::format("asked for {}, the provider {}", quote(demand_.model), setback.summary);
  if (next_try) {
    ledger_.add_notice(
        fmt::format("{}; trying again for up to {}", news, format_duration(ledger_.patience_)));
  } else if (role == ModelRole::main) {
    ledger_.stop(setback.failure);
  } else {
    ledger_.add_notice(news + "; the agent is left to do without that model");
  }
  return next_try;
}

void Ledger::Entry::return_turn() {
  if (std::exchange(holds_turn_, false)) --ledger_.turns_;
}

Deadline Ledger::next_try(const std::string& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = troubled_models_.find(model);
  return found == troubled_models_.end() || stopped_ ? Deadline::min() : found->second.next_try();
}

void Ledger::notice(const std::string& text) {
  const std::lock_guard lock(mutex_);
  add_notice(text);
}

bool Ledger::has_dropped_notices() const {
  const std::lock_guard lock(mutex_);
  return notices_.size() > kMaxNotices;
}

std::optional<Usage> Ledger::usage() const {
  const std::lock_guard lock(mutex_);
  const Totals all = totals();
  if (all.by_model.empty()) return std::nullopt;
  // It is named for the model that did most: a CLI may give small jobs to a second one.
  Usage sum{.cost_usd = 0.0};
  std::uint64_t most = 0;
  for (const auto& [model, part] : all.by_model) {
    add_usage(sum, part);
    if (all_tokens(part) < most) continue;
    most = all_tokens(part);
    sum.model = model;
  }
  return sum;
}

std::optional<CostGap> Ledger::cost_gap() const {
  const std::lock_guard lock(mutex_);
  return totals().gap;
}

std::optional<Failure> Ledger::failure() const {
  const std::lock_guard lock(mutex_);
  return stopped_ ? stopped_ : trouble_;
}

void Ledger::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void Ledger::Totals::add(const Bill& bill) {
  const auto [entry, is_new] = by_model.try_emplace(bill.usage.model, bill.usage);
  if (!is_new) add_usage(entry->second, bill.usage);
  charged_usd += bill.at_most.usd;
  if (!bill.usage.cost_usd && (!gap || !bill.is_measured)) gap = CostGap{bill.why_unknown, !bill.is_measured};
}

Ledger::Totals Ledger::totals() const {
  Totals all = settled_;
  for (const Entry* entry : open_) {
    if (entry->bill_) all.add(*entry->bill_);
  }
  return all;
}

bool Ledger::is_within_budget() const {
  return !request_.max_budget_usd || totals().charged_usd < *request_.max_budget_usd;
}

std::optional<Failure> Ledger::limit_reached() const {
  if (request_.max_turns && turns_ >= *request_.max_turns * request_.requests_for_each_turn) {
    return Failure{reason::kTurnLimit,
                   fmt::format("the run had made {} model requests and not finished, with max_turns = {}; "
                               "raise it, or reply to go on",
                               turns_, *request_.max_turns)};
  }
  if (is_within_budget()) return std::nullopt;
  const Totals all = totals();
  const std::string spent = all.gap
                                ? fmt::format("may have spent ${:.4f} ({})", all.charged_usd, all.gap->why)
                                : fmt::format("had spent ${:.4f}", all.charged_usd);
  return Failure{reason::kBudget,
                 fmt::format("the run {} and had not finished, with max_budget_usd = {}; raise "
                             "it, or reply to go on",
                             spent, request_.max_budget_usd.value_or(0))};
}

void Ledger::require_bound(const Bill& bill) {
  if (has_budget() && !bill.at_most.is_known())
    stop(unenforceable_budget(missing_price(bill.usage.model, bill.at_most.lacking)));
}

void Ledger::stop(const Failure& failure) {
  if (stopped_ || closed_) return;
  stopped_ = failure;
  request_.stop_run(failure);
  changed_.notify_all();
}

void Ledger::recover(const std::string& model) {
  troubled_models_.erase(model);
  trouble_.reset();
}

void Ledger::add_notice(const std::string& text) {
  if (closed_ || notices_.size() > kMaxNotices || !notices_.insert(text).second) return;
  if (notices_.size() <= kMaxNotices) request_.on_notice(text);
}

}  // namespace trimus::worker
