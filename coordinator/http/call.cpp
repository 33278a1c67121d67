#include "coordinator/http/call.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/http/session_cookie.h"
#include "coordinator/http/site.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/sessions.h"
#include "shared/json/outline.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// The most that a request takes in memory, with the copies that handling it makes.
constexpr std::size_t kMemoryForValue = 256;
constexpr std::size_t kMemoryForByte = 5;

void require_valid(const std::optional<Token>& token) {
  if (token && token->is_valid(wall_now())) return;
  const char* fault = "is not one of this coordinator's";
  if (token) fault = token->revoked_at ? "was revoked" : "has expired";
  throw unauthenticated(
      fmt::format("the token {}; an admin can make another with `trimus token create`", fault));
}

}  // namespace

Call::Call(const Services& services, http::Request& request)
    : services(services), request(request), query_(std::make_unique<Json>(Json::object())) {}

Call::~Call() = default;

void Call::authenticate_token() {
  const auto secret = request.bearer_token();
  if (!secret) throw unauthenticated("this route needs a token; send `Authorization: Bearer TOKEN`");
  auto token = services.store.read([&](Snapshot& db) { return find_token(db, *secret); });
  require_valid(token);
  accept_token(*std::move(token));
}

void Call::confirm_token(Snapshot& db) const { require_valid(find_token(db, token().id)); }

void Call::authenticate_token_or_session(bool is_write) {
  if (request.bearer_token() || request.header(kSessionKeyHeader).empty()) return authenticate_token();
  check_same_origin(*services.site, request, is_write);
  std::optional<Pass> session;
  if (const auto secret = SessionSecret::presented_by(request))
    session = services.store.read(
        [&](Snapshot& db) { return find_pass(db, PassKind::session, secret->whole(), wall_now()); });
  if (!session) throw unauthenticated("this session has ended; run `trimus console` for a new link");
  session_end_ = session->expires_at;
  accept_token(std::move(session->token));
}

void Call::accept_token(Token token) {
  request.mark_authenticated(token.company ? "the company " + token.company->str() : "the operator");
  token_ = std::move(token);
}

void Call::refuse_session() const {
  if (session_end_)
    throw forbidden(
        "a session of the console cannot make a token or a link, which could outlast it; use `trimus`");
}

std::optional<WorkerKey> Call::presented_worker(Snapshot& db) const {
  const auto& certificate = request.client_certificate();
  const auto id = certificate ? certs::worker_named_by(certificate->uri) : std::nullopt;
  auto key = id ? find_worker_key(db, *id) : std::nullopt;
  if (key && key->key_fingerprint != certificate->key_fingerprint) key.reset();
  return key;
}

void Call::authenticate_worker(certs::Validity least) {
  const auto& certificate = request.client_certificate();
  if (!certificate) {
    throw unauthenticated("this route needs an enrolled worker's certificate; see `trimus worker invite`");
  }
  auto key = services.store.read([&](Snapshot& db) { return presented_worker(db); });
  if (!key) {
    throw http::Error(401, protocol::code::kWorkerRevoked,
                      "it was removed, or has enrolled again, or joined after the backup that was restored");
  }
  if (key->revoked) throw worker_revoked();

  const certs::Validity validity = services.certificates.judge(certificate->expires_at, wall_now());
  if (validity == certs::Validity::lapsed) {
    throw http::Error(
        401, protocol::code::kCertificateLapsed,
        fmt::format("its certificate expired at {}, longer ago than the grace period of {}",
                    format_timestamp(certificate->expires_at), format_duration(services.certificates.grace)));
  }
  if (validity != certs::Validity::current && validity != least)
    throw http::Error(401, protocol::code::kCertificateExpired,
                      "the certificate has expired; renew it first");
  worker_ = std::move(key->worker);
  request.mark_authenticated("the worker " + worker_->id.str());
}

void Call::authorise(Role role, bool has_company) {
  // The instance's monitor sees every company's name, so it can be told that its role is the obstacle.
  if (has_company && (token().company || token().role == Role::instance_operator)) {
    const Json name = request.parameter("company");
    company_ = visible_company(Field(name, "company").parsed(CompanyId::parse));
  }
  if (token().role < role) {
    throw forbidden(fmt::format("this needs the role {}, and the token has the role {}", to_string(role),
                                to_string(token().role)));
  }
}

void Call::accept_query(const std::vector<std::string>& keys) {
  for (const auto& [key, value] : request.query()) {
    if (std::ranges::find(keys, key) == keys.end()) {
      throw InvalidInput(fmt::format("unknown query parameter {}; {}", quote(key),
                                     keys.empty() ? "this route takes none" : suggest(key, keys)));
    }
    (*query_)[key] = value;
  }
}

Json Call::parse(std::string_view text) const {
  // A worker reports what its runs gave, and must be heard whatever submitters are held to.
  const std::size_t max_depth = worker_ ? Limits{}.json_depth : services.limits.json_depth;
  const Outline outline = Outline::of_json(text);
  if (outline.depth > max_depth) {
    throw InvalidInput(fmt::format(
        "the JSON is nested deeper than the depth limit of {} (the coordinator's limits.json_depth)",
        max_depth));
  }
  if (outline.values > kMaxValues)
    throw InvalidInput(fmt::format("the request body is over the limit of {} JSON values", kMaxValues));
  request.reserve_memory(outline.values * kMemoryForValue + text.size() * kMemoryForByte + stored_memory_);
  return trim(text).empty() ? Json::object() : parse_json(text);
}

Json Call::read_json(std::size_t max_bytes) { return parse(request.read_body(max_bytes)); }

Field Call::body(std::size_t max_bytes) { return keep_as_body(read_json(max_bytes)); }

Field Call::body_within(std::size_t content_bytes, const std::string& complaint, Shape shape) {
  constexpr std::size_t kLongestEscape = 6;  // As in \u0001.
  std::string text;
  try {
    text = request.read_body(kLongestEscape * content_bytes);
  } catch (const http::Error& error) {
    if (error.status() != 413) throw;
    throw http::Error(413, error.code(), complaint);
  }
  if (text.size() > content_bytes && Outline::of_json(text).content_bytes > content_bytes)
    throw http::Error(413, "too_large", complaint);
  return keep_as_body(parse(text), shape);
}

Field Call::keep_as_body(Json json, Shape shape) {
  body_ = std::make_unique<Json>(std::move(json));
  if (!body_->is_object() && !(body_->is_array() && shape == Shape::object_or_array))
    throw InvalidInput("the request body must be a JSON object");
  return Field(*body_);
}

void Call::drop_body() {
  body_.reset();
  request.give_back_memory();
}

void Call::expect_stored(const Task& task) {
  constexpr std::size_t kLeastBytesOfValue = 3;  // As in `"",`.
  const ContentSize size = services.store.read([&](Snapshot& db) { return content_size(db, task); });
  stored_memory_ = size.spec / kLeastBytesOfValue * kMemoryForValue + size.prompt * kMemoryForByte;
}

CompanyId Call::visible_company(const CompanyId& company) const {
  // A token's own company exists, since the token refers to it.
  if (token().company == company) return company;
  if (token().can_see(company) &&
      services.store.read([&](Snapshot& db) { return find_company(db, company).has_value(); })) {
    return company;
  }
  throw not_found("no company " + quote(company.str()) + "; see `trimus company list`");
}

std::optional<CompanyId> Call::company_filter() const {
  const auto field = query().find("company");
  if (!field) return std::nullopt;
  return visible_company(field->parsed(CompanyId::parse));
}

std::optional<CompanyId> Call::company_to_list() const {
  const std::optional<CompanyId> named = company_filter();
  return named ? named : token().company;
}

std::uint64_t Call::offset() const {
  const auto field = query().find("offset");
  return field ? field->count() : 0;
}

Deadline Call::wait_deadline() const {
  const auto wait = query().find("wait");
  return Clock::now() + std::chrono::seconds(wait ? wait->integer(0, 60) : 0);
}

std::string parse_id_prefix(std::string_view field, std::string_view text) {
  std::string prefix = to_lower(trim(text));
  if (prefix.size() < 4 || prefix.size() > 32 ||
      prefix.find_first_not_of("0123456789abcdef") != prefix.npos) {
    // The text is not repeated: it may be a token's secret, given in place of its id.
    throw InvalidInput(
        fmt::format("{}: not an id; give at least the first four of its 32 hex digits", field));
  }
  return prefix;
}

Task find_by_prefix(const Call& call, std::string_view field, std::string_view prefix) {
  const std::string start = parse_id_prefix(field, prefix);
  std::vector<Task> tasks = call.services.store.read(
      [&](Snapshot& db) { return find_tasks_by_prefix(db, call.company(), start, call.token().agents); });
  if (tasks.empty())
    throw not_found(fmt::format("no task {} in the company {}", start, call.company().str()));
  if (tasks.size() > 1)
    throw InvalidInput(fmt::format("{}: several tasks start with {}; give more digits", field, start));
  return std::move(tasks.front());
}

}  // namespace trimus::coordinator
