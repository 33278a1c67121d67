#include "coordinator/offhost/lambda.h"

#include <fmt/core.h>

#include <algorithm>
#include <stop_token>

#include "coordinator/offhost/endpoint_privacy.h"
#include "coordinator/offhost/lambda_payload.h"
#include "shared/model/redactor.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

using Kind = http::Unreachable::Kind;

constexpr std::uint64_t kMaxReplyBytes = 8 * kMiB;
constexpr std::size_t kExcerptBytes = 300;
// The dispatcher stops a run at the task's own deadline, and should be the first to.
constexpr std::chrono::seconds kDeadlineSlack{10};
constexpr const char* kCallingState = R"({"version":1,"stage":"calling"})";

Outcome failed(const char* reason, std::string message) {
  const State state = reason == std::string_view(reason::kEndpointTimeout) ? State::timed_out : State::failed;
  return {.state = state, .failure = Failure{reason, std::move(message)}};
}

const char* reason_for(const http::Unreachable& error) {
  switch (error.kind()) {
    case Kind::not_allowed:
      return reason::kEndpointNotAllowed;
    case Kind::unreachable:
      return reason::kEndpointUnreachable;
    case Kind::untrusted:
    case Kind::rejected:
      return reason::kEndpointCertificate;
    case Kind::timed_out:
      return reason::kEndpointTimeout;
    case Kind::interrupted:
      return reason::kEndpointInterrupted;
    case Kind::too_large:
      return reason::kEndpointReplySize;
    case Kind::broken:
      break;
  }
  return reason::kEndpointBadReply;
}

Outcome failed_call(const http::Unreachable& error) {
  std::string message = error.what();
  if (error.kind() == Kind::untrusted) message += "; the operator can add its authority with `--outbound-ca`";
  message += error.may_have_started() ? ". The call may have had effects" : ". Nothing was sent";
  return failed(reason_for(error), message);
}

// A secret holds the value of Authorization, or a whole header such as `X-Api-Key: VALUE`.
std::pair<std::string, std::string> credential_header(std::string_view secret) {
  secret = trim(secret);
  const std::size_t colon = secret.find(": ");
  if (colon == secret.npos || secret.find(' ') < colon) return {"authorization", std::string(secret)};
  return {to_lower(secret.substr(0, colon)), std::string(trim(secret.substr(colon + 2)))};
}

// A redirect's path is as private as the endpoint's, and is often the same.
std::string describe_redirect(const http::Url& from, std::string location) {
  if (location.starts_with("//")) location.insert(0, from.uses_tls ? "https:" : "http:");
  if (location.starts_with('/')) location.insert(0, from.origin());
  const auto path_of = [](const http::Url& url) { return url.target.substr(0, url.target.find('?')); };
  try {
    const http::Url to = http::Url::parse(location);
    if (path_of(to) == path_of(from)) return "the same path at " + to.origin();
    if (path_of(to) == path_of(from) + "/") return "the same path with a final slash at " + to.origin();
    return "another path at " + to.origin();
  } catch (const InvalidInput&) {
    return "another path";
  }
}

class LambdaCall {
 public:
  LambdaCall(Job& job, const http::OutboundOptions& options)
      : job_(job), endpoint_(job.facts().spec.config.endpoint.value()), client_(options) {}

  Outcome run() {
    if (!job_.state().empty()) {
      return failed(reason::kEndpointInterrupted,
                    "the coordinator stopped during the call, which may have had effects");
    }
    prepare();
    if (const auto problem = add_credential()) return failed(reason::kSecretUnavailable, *problem);
    for (const auto& [name, value] : private_in_answers(endpoint_)) job_.conceal(name, value);

    job_.save_state(kCallingState);
    const std::stop_callback abort(job_.stop_token(), [this] { client_.interrupt(); });
    try {
      client_.stream(request_, {.on_head = [this](const http::ReplyHead& head) { return take_head(head); },
                                .on_body = [this](std::string_view piece) { return take_body(piece); }});
    } catch (const http::Unreachable& error) {
      // A refusal's status says more than what became of its body.
      if (head_.status == 0 || is_success()) return failed_call(error);
      is_cut_off_ = true;
    }
    return is_success() ? judge_reply() : judge_refusal();
  }

 private:
  void prepare() {
    const JobFacts& facts = job_.facts();
    const auto remaining = std::max(std::chrono::ceil<std::chrono::seconds>(facts.deadline - Clock::now()),
                                    std::chrono::seconds(1));
    request_ = {.method = endpoint_.method,
                .url = http::Url::parse(endpoint_.url),
                .timeout = endpoint_.timeout.value_or(remaining + kDeadlineSlack),
                .max_reply_bytes = kMaxReplyBytes};
    if (endpoint_.method == "GET") {
      if (!facts.spec.prompt.empty())
        job_.log(Stream::notice, "the prompt is not sent, since this agent's method is GET\n");
    } else {
      request_.body =
          endpoint_.sends_bare_prompt
              ? facts.spec.prompt
              : write_lambda_request(facts, std::min(remaining, endpoint_.timeout.value_or(remaining)));
      set_header("content-type", "application/json");
    }
    set_header("accept", "*/*");
    for (const auto& [name, value] : endpoint_.headers) set_header(name, value);
    set_header("accept-encoding", "identity");
    set_header("idempotency-key", facts.run.str());
    set_header("trimus-task-id", facts.task.str());
  }

  void set_header(const std::string& name, const std::string& value) {
    std::erase_if(request_.headers, [&](const auto& header) { return header.first == name; });
    request_.headers.emplace_back(name, value);
  }

  // Nothing, or what is wrong with the secret.
  std::optional<std::string> add_credential() {
    if (!endpoint_.auth_secret) return std::nullopt;
    const std::string& secret = *endpoint_.auth_secret;
    const auto found = job_.facts().secrets.find(secret);
    if (found == job_.facts().secrets.end()) {
      return fmt::format(
          "the secret {0} no longer exists, or the agent no longer sends it to this endpoint; `trimus retry` "
          "takes the agent as it is now, and `trimus secret set {0}` makes the secret",
          secret);
    }
    const auto [name, value] = credential_header(found->second);
    try {
      http::check_header(name, value);
    } catch (const InvalidInput&) {  // Its message could hold a part of the secret.
      return fmt::format("the secret {} must be one line, such as `Bearer TOKEN` or `X-Api-Key: KEY`",
                         secret);
    }
    set_header(name, value);
    job_.conceal(secret, value);
    return std::nullopt;
  }

  // For a reply that failed, which may repeat any of the request.
  void conceal_request() {
    for (const auto& [name, value] : private_in_complaints(endpoint_)) job_.conceal(name, value);
  }

  // A caller reads the log, and is not to learn where the service is. Members have that in the failure.
  void log_complaint(std::string_view text) {
    const Redactor host(RunSecrets{.for_run = {{"URL_HOST", request_.url.endpoint.host}}});
    job_.log(Stream::err, host.redact(job_.redactor().redact(text)));
  }

  bool is_success() const { return head_.status / 100 == 2; }
  bool is_json() const {
    const std::string type = head_.media_type();
    return type == "application/json" || type.ends_with("+json");
  }
  bool is_compressed() const {
    const std::string encoding = to_lower(head_.header("content-encoding"));
    return !encoding.empty() && encoding != "identity";
  }

  bool take_head(const http::ReplyHead& head) {
    head_ = head;
    return head.status / 100 != 3 && !is_compressed();
  }

  bool take_body(std::string_view piece) {
    body_ += piece;
    if (!is_success()) {
      is_cut_off_ = body_.size() >= http::kMaxRefusalBytes;
      return !is_cut_off_;
    }
    if (!is_json()) job_.log(Stream::out, piece);
    return true;
  }

  Outcome judge_reply() {
    const std::string origin = request_.url.origin();
    if (is_compressed())
      return failed(reason::kEndpointBadReply, origin + " compressed its reply, though it was asked not to");
    if (body_.empty()) return {};
    if (!is_json()) return is_utf8(body_) ? Outcome{.result = RunResult{.text = body_}} : Outcome{};

    LambdaReply reply;
    try {
      reply = read_lambda_reply(body_);
    } catch (const InvalidInput& error) {
      conceal_request();
      log_complaint(body_);
      return failed(reason::kEndpointBadReply,
                    fmt::format("{} sent a malformed reply: {}", origin, complaint_without_secrets(error)));
    }
    if (reply.error) conceal_request();
    job_.log(Stream::out, reply.output);
    Outcome outcome;
    if (reply.error) outcome = failed(reason::kEndpointError, origin + " reported" + excerpt(*reply.error));
    outcome.result = std::move(reply.result);
    return outcome;
  }

  // A complaint quotes the reply and cuts it short, perhaps within a secret that would then go unnoticed.
  std::string complaint_without_secrets(const InvalidInput& error) const {
    return job_.redactor().redact(body_) == body_ ? error.what() : "see its log";
  }

  Outcome judge_refusal() {
    const std::string answer = fmt::format("{} answered {}", request_.url.origin(), head_.status);
    if (head_.status / 100 == 3) {
      return failed(reason::kEndpointRedirect,
                    answer + ", and redirects are not followed; set endpoint_url to where it leads" +
                        excerpt(describe_redirect(request_.url, head_.header("location"))));
    }
    conceal_request();
    if (is_cut_off_) {
      job_.omit({Omission::Part::log,
                 body_.size() < http::kMaxRefusalBytes ? Omission::kInterrupted : Omission::kSizeLimit,
                 "stderr has only the start of the service's refusal"});
      // The stream holds back an ending that could be the start of the credential.
      body_ = RedactingStream(job_.redactor()).feed(body_);
    }
    if (!body_.empty()) log_complaint(body_.ends_with('\n') ? body_ : body_ + "\n");
    const bool is_about_credential = head_.status == 401 || head_.status == 403;
    return failed(head_.status / 100 == 4 ? reason::kEndpointRejected : reason::kEndpointError,
                  answer + (is_about_credential ? " (check the agent's auth_header)" : "") + excerpt(body_));
  }

  // ": TEXT" for a message. It is redacted before it is cut or escaped.
  std::string excerpt(std::string_view text) const {
    const std::string clean = job_.redactor().redact(trim(text));
    if (clean.empty()) return "";
    return ": " + printable(clean.substr(0, kExcerptBytes)) + (clean.size() > kExcerptBytes ? "..." : "");
  }

  Job& job_;
  const EndpointSpec& endpoint_;
  http::OutboundClient client_;
  http::OutboundRequest request_;
  http::ReplyHead head_;
  std::string body_;
  bool is_cut_off_ = false;
};

}  // namespace

Executor lambda_executor(http::OutboundOptions options) {
  return [options = std::move(options)](Job& job) { return LambdaCall(job, options).run(); };
}

}  // namespace trimus::coordinator
