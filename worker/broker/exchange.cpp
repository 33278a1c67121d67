#include "worker/broker/exchange.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "shared/json/json.h"
#include "shared/model/redactor.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"
#include "worker/broker/patterns.h"
#include "worker/broker/run_stream.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxReplyBytes = 128 * kMiB;
constexpr std::size_t kMaxErrorBytes = 64 * kKiB;
constexpr std::size_t kLongestQuotation = 400;
constexpr std::chrono::seconds kLongestWaitInOutage{30};

using Retry = Setback::Retry;

void send_whole(RunStream& run, int status, const HeaderList& headers, std::string_view body) {
  run.begin_reply(status, headers);
  run.send_body(body);
  run.end_reply();
}

std::optional<std::chrono::seconds> retry_after(const HeaderList& headers) {
  const std::string text = header_value(headers, "retry-after");
  std::uint32_t seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) return std::nullopt;
  return std::chrono::seconds(seconds);
}

Setback setback_in_transport(const TransportError& error) {
  const Failure failure{reason::kProviderUnavailable, error.message};
  if (error.kind == TransportError::Kind::untrusted) return {failure, "gave no usable reply", Retry::never};
  if (error.kind == TransportError::Kind::silent) return {failure, "fell silent", Retry::sparingly};
  if (error.may_have_arrived) return {failure, "broke off", Retry::sparingly};
  return {failure, "could not be reached", Retry::soon};
}

std::vector<std::string> keys_of(const Credential& credential, const GatewayHeaders& gateway) {
  std::vector<std::string> keys = gateway.credentials;
  keys.push_back(credential.value);
  return keys;
}

// A gateway that gave up waiting says nothing of what the provider behind it went on to do.
bool may_be_billed(int status) { return status / 100 == 2 || status == 504 || status == 524; }

}  // namespace

void send_error(RunStream& run, int status, std::string_view message) {
  const char* type = status >= 500 ? "api_error" : "invalid_request_error";
  const Json body{{"type", "error"},
                  {"error", {{"type", type}, {"message", "trimus: " + std::string(message)}}}};
  HeaderList headers{{"content-type", "application/json"}};
  if (status < 500) headers.emplace_back("x-should-retry", "false");
  send_whole(run, status, headers, to_text(body));
}

Exchange::Exchange(const Parties& parties)
    : parties_(parties),
      meter_(parties.api),
      keys_(keys_of(parties.credential, parties.gateway)),
      scrubber_(keys_) {}

std::optional<Deadline> Exchange::perform(ProviderClient& client, ProviderCall call) {
  call.on_head = [this](int status, const HeaderList& headers) { return on_head(status, headers); };
  call.on_body = [this](std::string_view bytes) { return on_body(bytes); };
  std::optional<TransportError> error = client.post(std::move(call));
  if (objection_) error = objection_;
  if (status_ == 0 ? error && !error->may_have_arrived : !may_be_billed(status_))
    parties_.entry.cost_nothing();
  if (parties_.run.has_replied()) {
    finish_reply(error);
    return std::nullopt;
  }
  if (status_ >= 400) return relay_error();
  return error ? fail_in_transport(*error) : std::nullopt;
}

bool Exchange::on_head(int status, const HeaderList& headers) {
  status_ = status;
  headers_ = headers_for_run(headers, keys_);
  const std::string encoding = to_lower(header_value(headers, "content-encoding"));
  const std::string url = parties_.provider.base_url.str();
  if (!encoding.empty() && encoding != "identity") {
    objection_ = {TransportError::Kind::untrusted, url + " sent a compressed reply, though asked not to"};
  } else if (status / 100 == 2) {
    parties_.run.begin_reply(status, headers_);
  } else if (status < 400) {
    objection_ = {TransportError::Kind::untrusted,
                  fmt::format("{} answered {}, and redirects are not followed; correct providers.{}.base_url",
                              url, status, parties_.provider.name)};
  }
  return !objection_;
}

bool Exchange::on_body(std::string_view bytes) {
  if (status_ >= 400) return error_body_.append(scrubber_.feed(bytes)).size() < kMaxErrorBytes;
  body_bytes_ += bytes.size();
  if (body_bytes_ > kMaxReplyBytes) {
    objection_ = {.message = "the provider's reply is over " + format_size(kMaxReplyBytes),
                  .may_have_arrived = true};
    return false;
  }
  meter_.feed(bytes);
  note_reading();
  // A reply that is all but over is read to its end, which keeps the connection for the next.
  is_abandoned_ = !parties_.run.send_body(scrubber_.feed(bytes)) && !parties_.read_to_the_end && !is_judged_;
  return !is_abandoned_;
}

void Exchange::note_reading() {
  const Reading& reading = meter_.reading();
  Ledger::Entry& entry = parties_.entry;
  if (is_judged_) return;
  entry.record(reading);
  if (!reading.complete && !reading.error) return;
  is_judged_ = true;
  if (!reading.error) return entry.succeeded();
  if (!reading.has_output && !reading.tokens) entry.cost_nothing();
  if (const auto setback = setback_in_reply(*reading.error)) {
    suffer(*setback);
  } else {
    entry.rejected();
  }
}

void Exchange::finish_reply(const std::optional<TransportError>& error) {
  if (is_abandoned_) return;
  if (!error) {
    meter_.finish();
    note_reading();
  }
  if (!is_judged_) {
    suffer(setback_in_transport(error.value_or(
        TransportError{.message = parties_.provider.base_url.str() + " left its reply unfinished",
                       .may_have_arrived = true})));
  }
  if (error) return;  // Without its last chunk, the run sees that the reply is cut short.
  parties_.run.send_body(scrubber_.finish());
  parties_.run.end_reply();
}

std::optional<Deadline> Exchange::relay_error() {
  if (error_body_.size() < kMaxErrorBytes) error_body_ += scrubber_.finish();
  const std::optional<Setback> setback = setback_of_status();
  if (!setback) {
    parties_.entry.rejected();
  } else if (const auto next_try = suffer(*setback)) {
    return next_try;
  } else if (setback->retry != Retry::by_cli) {
    set_header(headers_, "x-should-retry", "false");
  }
  if (status_ == 401 || status_ == 403) {
    send_error(parties_.run, status_, "the provider refused the credential for this model");
    return std::nullopt;
  }
  // A gateway's error may repeat its own address, and whoever reads the run's output would see that.
  const BaseUrl& base = parties_.provider.base_url;
  const Redactor redactor = redactor_of({{"", base.str()}, {"", base.prefix}, {"", base.endpoint.host}});
  send_whole(parties_.run, status_, headers_, redactor.redact(error_body_));
  return std::nullopt;
}

std::optional<Deadline> Exchange::fail_in_transport(const TransportError& error) {
  if (const auto next_try = suffer(setback_in_transport(error))) return next_try;
  send_error(parties_.run, error.kind == TransportError::Kind::silent ? 504 : 502,
             "the provider could not be reached, or gave no usable reply");
  return std::nullopt;
}

std::optional<Deadline> Exchange::suffer(const Setback& setback) {
  const auto for_model = parties_.entry.failed(setback, parties_.role);
  const auto for_request = parties_.patience.note(setback, parties_.entry.admitted_at(), Clock::now());
  return for_model && for_request ? std::max(for_model, for_request) : std::nullopt;
}

std::optional<Setback> Exchange::setback_of_status() const {
  const std::string url = parties_.provider.base_url.str();
  const ProviderError error = ProviderError::read(error_body_);
  // A provider's 401 may quote the key's first and last characters, which no search for it would find.
  const std::string words = status_ == 401 ? "" : quotation(error);
  const std::string summary = fmt::format("answered {}", status_);
  std::string message = fmt::format("{} {}{}", url, summary, words);
  // With this header, Anthropic says that a subscription has used up its hours or its week.
  const bool is_subscription_spent =
      status_ == 429 && header_value(headers_, "anthropic-ratelimit-unified-status") == "rejected";
  if (status_ == 402 || error.is_out_of_quota || is_subscription_spent) return out_of_quota(message);
  if (status_ == 401 || status_ == 403) {
    const Credential& credential = parties_.credential;
    message =
        fmt::format("{} refused {} with {}{}; {}", url, credential.origin, status_, words, credential.remedy);
    if (!parties_.gateway.headers.empty())
      message += fmt::format(", or check providers.{}.headers", parties_.provider.name);
    return Setback{{reason::kProviderAuth, message}, summary};
  }
  if (status_ != 408 && status_ != 429 && status_ < 500) return std::nullopt;

  std::optional<std::chrono::seconds> wait = retry_after(headers_);
  // During an outage it is only a guess.
  if (wait && status_ != 429) wait = std::min(*wait, kLongestWaitInOutage);
  if (status_ == 429) message += wait ? "; try again in " + format_duration(*wait) : "; try again later";
  Retry retry = may_be_billed(status_) ? Retry::sparingly : Retry::soon;
  const bool cli_may_fall_back = parties_.role == ModelRole::replaceable && status_ >= 500;
  if (cli_may_fall_back || header_value(headers_, "x-should-retry") == "false") retry = Retry::by_cli;
  return Setback{
      {status_ == 429 ? reason::kRateLimited : reason::kProviderUnavailable, message}, summary, retry, wait};
}

std::optional<Setback> Exchange::setback_in_reply(const ProviderError& error) const {
  const std::string summary = "failed in mid-reply";
  const std::string message =
      fmt::format("{} {}{}", parties_.provider.base_url.str(), summary, quotation(error));
  if (error.is_out_of_quota) return out_of_quota(message);
  if (is_one_of(error.type, {"rate_limit*", "slow_down"}))
    return Setback{{reason::kRateLimited, message}, summary, Retry::sparingly};
  if (!is_one_of(error.type, {"api_error", "timeout_error", "server_*", "overloaded*"})) return std::nullopt;
  return Setback{{reason::kProviderUnavailable, message},
                 summary,
                 parties_.role == ModelRole::replaceable ? Retry::by_cli : Retry::sparingly};
}

Setback Exchange::out_of_quota(const std::string& message) const {
  return {
      {reason::kQuotaExhausted,
       fmt::format("{}; {} has no credit or quota left, so add credit or raise its limit with the provider",
                   message, parties_.credential.origin)},
      "said that no credit or quota is left"};
}

std::string Exchange::quotation(const ProviderError& error) const {
  // Searched again, since JSON's escapes may have hidden a key the first time.
  const std::string text = redactor_of({}).redact(without_keys(error.message, keys_));
  return text.empty() ? "" : " (" + printable(shortened(text, kLongestQuotation)) + ")";
}

// An error is no work of the model's, so even the plainest of the gateway's headers can be taken out of it.
Redactor Exchange::redactor_of(std::vector<NamedValue> values) const {
  for (const auto& [name, value] : parties_.gateway.headers) values.push_back({name, value});
  return Redactor::of(values).without_names();
}

}  // namespace trimus::worker
