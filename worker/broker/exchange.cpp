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
#include "worker/broker/run_stream.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxReplyBytes = 128 * kMiB;
constexpr std::size_t kMaxErrorBytes = 64 * kKiB;
constexpr std::size_t kLongestQuotation = 400;
constexpr std::chrono::seconds kLongestRetryWait{120};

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

Patience patience_with(const TransportError& error) {
  if (error.kind == TransportError::Kind::untrusted) return Patience::none;
  return error.kind == TransportError::Kind::silent ? Patience::silence : Patience::outage;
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

void Exchange::perform(ProviderClient& client, ProviderCall call) {
  call.on_head = [this](int status, const HeaderList& headers) { return on_head(status, headers); };
  call.on_body = [this](std::string_view bytes) { return on_body(bytes); };
  std::optional<TransportError> error = client.post(std::move(call));
  if (objection_) error = objection_;
  if (status_ == 0 ? error && !error->may_have_arrived : !may_be_billed(status_))
    parties_.entry.cost_nothing();
  if (parties_.run.has_replied()) {
    finish_reply(error);
  } else if (status_ >= 400) {
    relay_error();
  } else if (error) {
    fail_in_transport(*error);
  }
}

bool Exchange::on_head(int status, const HeaderList& headers) {
  status_ = status;
  headers_ = headers_for_run(headers, parties_.credential);
  const std::string encoding = to_lower(header_value(headers, "content-encoding"));
  const std::string url = parties_.provider.base_url.str();
  if (!encoding.empty() && encoding != "identity") {
    objection_ = {.message = url + " sent a compressed reply, though asked not to"};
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
    objection_ = {.message = "the provider's reply is over " + format_size(kMaxReplyBytes)};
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

  const std::string& type = reading.error->type;
  const std::string message =
      parties_.provider.base_url.str() + " failed in mid-reply" + quotation(*reading.error);
  if (type.starts_with("rate_limit") || type == "insufficient_quota") {
    entry.failed({reason::kRateLimited, message}, Patience::rate_limit);
  } else if (type == "api_error" || type.starts_with("server_") || type.starts_with("overloaded")) {
    entry.failed({reason::kProviderUnavailable, message}, Patience::outage);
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
    const TransportError cause = error.value_or(
        TransportError{.message = parties_.provider.base_url.str() + " left its reply unfinished"});
    parties_.entry.failed({reason::kProviderUnavailable, cause.message}, patience_with(cause));
  }
  if (error) return;  // Without its last chunk, the run sees that the reply is cut short.
  parties_.run.send_body(scrubber_.finish());
  parties_.run.end_reply();
}

void Exchange::relay_error() {
  if (error_body_.size() < kMaxErrorBytes) error_body_ += scrubber_.finish();
  const std::string url = parties_.provider.base_url.str();
  const std::string words = quotation(ProviderError::read(error_body_));
  if (status_ == 401 || status_ == 403) {
    // A provider's 401 may quote the key's first and last characters, which no search for it would find.
    const std::string message = fmt::format("{} refused {} with {}{}; {}", url, parties_.credential.origin,
                                            status_, status_ == 401 ? "" : words, parties_.credential.remedy);
    parties_.entry.failed({reason::kProviderAuth, message}, Patience::none);
    return send_error(parties_.run, status_, "the provider refused the credential");
  }
  const std::string message = fmt::format("{} answered {}{}", url, status_, words);
  if (status_ == 429) {
    relay_rate_limit({reason::kRateLimited, message});
  } else if (status_ >= 500 || status_ == 408) {
    parties_.entry.failed({reason::kProviderUnavailable, message}, Patience::outage);
  } else {
    parties_.entry.rejected();
  }
  // A gateway's error may repeat its own address, and whoever reads the run's output would see that.
  const BaseUrl& base = parties_.provider.base_url;
  const Redactor address =
      Redactor::of({{"", url}, {"", base.prefix}, {"", base.endpoint.host}}).without_names();
  send_whole(parties_.run, status_, headers_, address.redact(error_body_));
}

void Exchange::relay_rate_limit(const Failure& failure) {
  const std::optional<std::chrono::seconds> wait = retry_after(headers_);
  if (wait && *wait > kLongestRetryWait) {
    parties_.entry.failed({failure.reason, failure.message + "; try again in " + format_duration(*wait)},
                          Patience::none);
    return;
  }
  const int in_a_row =
      parties_.entry.failed({failure.reason, failure.message + "; try again later"}, Patience::rate_limit);
  if (wait) return;
  // Some CLIs try again only if they are told when.
  std::erase_if(headers_, [](const auto& header) { return header.first == "retry-after"; });
  headers_.emplace_back("retry-after",
                        std::to_string(1U << static_cast<unsigned>(std::clamp(in_a_row - 1, 0, 3))));
}

void Exchange::fail_in_transport(const TransportError& error) {
  parties_.entry.failed({reason::kProviderUnavailable, error.message}, patience_with(error));
  send_error(parties_.run, error.kind == TransportError::Kind::silent ? 504 : 502,
             "the provider could not be reached, or gave no usable reply");
}

std::string Exchange::quotation(const ProviderError& error) const {
  // Searched again, since JSON's escapes may have hidden the key the first time.
  const std::string text = without_key(error.message, parties_.credential.value);
  return text.empty() ? "" : " (" + printable(shortened(text, kLongestQuotation)) + ")";
}

}  // namespace trimus::worker
