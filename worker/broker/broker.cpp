#include "worker/broker/broker.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "shared/http/acceptor.h"
#include "shared/http/error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/broker/exchange.h"
#include "worker/broker/request_check.h"
#include "worker/broker/run_stream.h"
#include "worker/run/run_refused.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

// Each has a thread, and at most one connection to the provider.
constexpr std::size_t kMaxConnections = 32;
constexpr std::size_t kMaxHeadBytes = 64 * kKiB;
constexpr std::size_t kMaxBodyBytesAtOnce = 3 * kMaxBodyBytes;
constexpr auto kHeadTimeout = 10s;
constexpr auto kBodyTimeout = 60s;

// Up to a quarter of a second later, so that the runs that an outage met do not all come back at once.
Deadline with_jitter(Deadline moment) {
  return moment + std::chrono::milliseconds(static_cast<unsigned char>(random_bytes(1).front()));
}

// One request's part of a count of bytes that all of a run's requests share.
class BodyShare {
 public:
  explicit BodyShare(std::atomic<std::size_t>& total) : total_(total) {}
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;
  ~BodyShare() { total_ -= own_; }

  // Throws http::Error.
  void grow(std::size_t bytes) {
    own_ += bytes;
    const std::size_t total = total_ += bytes;
    if (own_ > kMaxBodyBytes)
      throw http::Error(413, "too_large", "the request is over the limit of " + format_size(kMaxBodyBytes));
    if (total > kMaxBodyBytesAtOnce) throw http::Error(503, "busy", "too many large requests at once");
  }

 private:
  std::atomic<std::size_t>& total_;
  std::size_t own_ = 0;
};

// Reads one request with the library. `on_head` may throw to refuse it before its body is read.
class RequestReader final : private httplib::Server {
 public:
  RequestReader(RunStream& stream, BodyShare& share) : stream_(stream), share_(share) {}

  // Nothing if it was so malformed that the library has answered it. Throws http::Error.
  std::optional<std::string> read(const std::function<void(const httplib::Request&)>& on_head) {
    std::optional<std::string> body;
    std::exception_ptr refusal;
    // Thrown from here, a refusal passes straight through the library.
    const auto check_head = [&](httplib::Request& head) {
      on_head(head);
      if (head.get_header_value_u64("Content-Length") > kMaxBodyBytes) share_.grow(kMaxBodyBytes + 1);
      if (!head.has_header("Content-Length") && !head.has_header("Transfer-Encoding"))
        throw http::Error(411, "invalid_request", "the request needs a body");
      head.headers.erase("Content-Type");  // The library would take a form apart.
      head.path = "/";
      stream_.allow(2 * kMaxBodyBytes, kBodyTimeout);
    };
    Post("/", [&](const httplib::Request&, httplib::Response&, const httplib::ContentReader& reader) {
      body = read_body(reader);
      stream_.take_from_library();
    });
    set_exception_handler([&](const auto&, auto&, std::exception_ptr error) {
      refusal = std::move(error);
      stream_.take_from_library();
    });

    stream_.allow(kMaxHeadBytes, kHeadTimeout);
    bool wants_to_close = false;
    process_request(stream_, {}, 0, {}, 0, true, wants_to_close, check_head);
    if (refusal) std::rethrow_exception(refusal);
    return body;
  }

 private:
  std::string read_body(const httplib::ContentReader& reader) {
    std::string body;
    const bool is_whole = reader([&](const char* data, std::size_t size) {
      share_.grow(size);
      body.append(data, size);
      return true;
    });
    if (!is_whole) throw http::Error(400, "invalid_request", "the request is cut short or badly framed");
    return body;
  }

  RunStream& stream_;
  BodyShare& share_;
};

class RunBroker final : public Broker {
 public:
  RunBroker(BrokerRequest request, ProviderConfig provider, Credential credential, GatewayHeaders gateway,
            std::optional<Proxy> proxy)
      : request_(std::move(request)),
        provider_(std::move(provider)),
        credential_(std::move(credential)),
        gateway_(std::move(gateway)),
        client_(provider_, std::move(proxy)) {
    acceptor_.start([this](int socket, const std::function<void()>& admit) { serve(socket, admit); });
  }
  ~RunBroker() override { close(); }

  std::uint16_t port() const override { return port_; }
  const std::string& placeholder_key() const override { return placeholder_; }
  const Credential& credential() const override { return credential_; }
  std::optional<Usage> usage() const override { return ledger_.usage(); }
  std::optional<CostGap> cost_gap() const override { return ledger_.cost_gap(); }
  std::optional<Failure> failure() const override { return ledger_.failure(); }
  bool has_dropped_notices() const override { return ledger_.has_dropped_notices(); }

  // The first attempt and the last may each be silent, with all of the patience between them.
  std::chrono::seconds longest_silence() const override {
    return 2 * provider_.timeout + provider_.patience + 1min;
  }

  void redact(const std::vector<NamedValue>& secrets) override {
    const std::lock_guard lock(check_mutex_);
    redactor_ = RequestRedactor(secrets);
  }

  void close() override {
    std::call_once(closed_, [this] {
      ledger_.close();
      closing_.set();
      client_.interrupt();
      acceptor_.stop();
    });
  }

 private:
  void serve(int socket, const std::function<void()>& admit) {
    RunStream run(socket, closing_.fd());
    try {
      forward(run, admit);
    } catch (const http::Error& error) {
      if (error.code() == "not_allowed")
        ledger_.notice(std::string("refused a model request: ") + error.what());
      send_error(run, error.status(), error.what());
    } catch (const RunRefused& refusal) {
      send_error(run, 403, "the run was stopped: " + refusal.failure().reason);
    }
    run.close_gently();
  }

  void forward(RunStream& run, const std::function<void()>& admit) {
    ProviderCall call;
    ModelEndpoint endpoint;
    BodyShare share(body_bytes_);
    std::optional<std::string> body = RequestReader(run, share).read([&](const httplib::Request& head) {
      HeaderList headers;
      for (const auto& [name, value] : head.headers) headers.emplace_back(to_lower(name), value);
      endpoint = find_endpoint(*request_.api, head.method, head.target);
      if (!carries_key(headers, placeholder_))
        throw http::Error(401, "unauthenticated", "not this run's key");
      admit();
      call.target = head.target;
      call.headers = headers_for_provider(headers, *request_.api, credential_, gateway_.headers);
    });
    if (!body) return;

    const std::size_t received = body->size();
    CheckedBody checked = check(endpoint, *std::move(body));
    if (checked.text.size() > received) share.grow(checked.text.size() - received);
    call.body = std::move(checked.text);
    if (endpoint.billed) {
      models_.admit(checked.demand.model);
      for (const std::string& model : checked.further_models) models_.admit(model);
    }
    send_until_answered(run, call, checked.demand, endpoint.billed);
  }

  // The CLIs give up within seconds, so the broker does the waiting. Each attempt is admitted and counted
  // by itself, and holds no part of the budget while it waits.
  void send_until_answered(RunStream& run, const ProviderCall& call, const Demand& demand, bool billed) {
    const ModelRole role = billed ? models_.role_of(demand.model) : ModelRole::side;
    Patience patience(provider_.patience);
    std::optional<Deadline> next_try = billed ? ledger_.next_try(demand.model) : Deadline::min();
    while (next_try && run.stays_until(with_jitter(*next_try))) {
      Ledger::Entry entry(ledger_, demand, billed, [&] { return !run.has_left(); });
      next_try = Exchange({run, entry, patience, role, provider_, credential_, gateway_, *request_.api,
                           ledger_.has_budget()})
                     .perform(client_, call);
    }
  }

  CheckedBody check(const ModelEndpoint& endpoint, std::string body) {
    // One at a time, which bounds the memory and CPU that a run can make the worker spend on parsing.
    const std::lock_guard lock(check_mutex_);
    if (closing_.is_set()) throw RunRefused({reason::kCancelled, "the run has ended"});
    ServerTools rule = ledger_.has_budget() ? ServerTools::kept_within_budget : ServerTools::allowed;
    if (!provider_.allow_server_tools) rule = ServerTools::kept_off_the_network;
    CheckedBody checked = check_body(*request_.api, endpoint, rule, redactor_, std::move(body));
    if (checked.is_redacted) {
      ledger_.notice(
          "a secret was redacted from what the model reads; if the model must see it to edit a file, set it "
          "again with --allow-in-files");
    }
    for (const std::string& tool : checked.removed_tools) {
      ledger_.notice(fmt::format("the model is not offered the provider's tool {}, which {}", quote(tool),
                                 objection_to(rule, *request_.api)));
    }
    return checked;
  }

  const BrokerRequest request_;
  const ProviderConfig provider_;
  const Credential credential_;
  const GatewayHeaders gateway_;
  const std::string placeholder_ = "trimus-run-" + to_hex(random_bytes(24));
  ModelGate models_{request_.models, request_.model, request_.prices};
  Ledger ledger_{request_, provider_.patience};
  ProviderClient client_;
  std::atomic<std::size_t> body_bytes_ = 0;
  std::mutex check_mutex_;
  RequestRedactor redactor_;  // Guarded by `check_mutex_`.
  std::once_flag closed_;
  EventFd closing_;
  http::Acceptor acceptor_{{"127.0.0.1", 0}, {kMaxConnections, kMaxConnections}};
  const std::uint16_t port_ = acceptor_.port();
};

}  // namespace

const ProviderApi& api_of(const ModelProvider& provider) {
  for (const ProviderApi* api : {&anthropic_api(), &openai_api()}) {
    if (api->provider.name == provider.name) return *api;
  }
  throw std::logic_error("the broker has no API for " + std::string(provider.name));
}

std::optional<Failure> Brokers::missing_credential(const ProviderApi& api, const CompanyId& company,
                                                   const Environment& secrets) const {
  try {
    choose_credential(api, company, secrets);
    return std::nullopt;
  } catch (const RunRefused& refusal) {
    return refusal.failure();
  }
}

std::unique_ptr<Broker> Brokers::open(BrokerRequest request) const {
  const ProviderConfig& provider = config_.*request.api->config;
  Credential credential = choose_credential(*request.api, request.company, request.secrets);
  if (!std::ranges::all_of(credential.value, [](char c) { return c > ' ' && c < '\x7f'; })) {
    throw RunRefused({reason::kProviderAuth,
                      credential.origin + " holds a space, a line break or a character that no key has; " +
                          credential.remedy});
  }
  GatewayHeaders gateway = GatewayHeaders::resolve(provider, environment_, *request.api, credential);
  request.prices.tables.insert(request.prices.tables.begin(), provider.prices);
  if (request.max_budget_usd && request.model && !request.prices.find({*request.model}))
    throw RunRefused(unenforceable_budget(missing_price(*request.model)));

  std::optional<Proxy> proxy;
  try {
    proxy = proxy_for(provider.base_url, environment_);
  } catch (const InvalidInput& error) {
    throw RunRefused({reason::kProviderUnavailable, error.what()});
  }
  request.secrets.clear();
  return std::make_unique<RunBroker>(std::move(request), provider, std::move(credential), std::move(gateway),
                                     std::move(proxy));
}

}  // namespace trimus::worker
