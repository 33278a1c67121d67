#pragma once

#include <memory>

#include "certs/authority.h"
#include "certs/terms.h"
#include "coordinator/http/caller.h"
#include "coordinator/http/server/server.h"
#include "coordinator/store/accounts.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

class Dispatchers;
class Peering;
struct Site;

// What the handlers work with. It borrows the parts, and any thread may use each.
struct Services {
  Store& store;
  Scheduler& scheduler;
  Lifecycle& lifecycle;
  EventBus& event_bus;
  Dispatchers& dispatchers;
  Peering& peering;
  const certs::Authority& authority;
  const EncryptionKey& key;
  Limits limits;
  http::Url advertised_url;
  certs::Terms certificates;
  std::string trust_bundle;
  // Each listener has Services of its own, which differ in these two.
  const Site* site = nullptr;
  http::Url a2a_url;
};

// One request, and who is behind it. Refusals are http::Error or InvalidInput.
class Call {
 public:
  Call(const Services& services, http::Request& request);
  ~Call();

  // The route table calls these before the handler. Each throws a 401.
  void authenticate_token();
  // A bearer token, or else a session of the console, which stands for the token that began it.
  void authenticate_token_or_session(bool is_write);
  void authenticate_worker(certs::Validity least);
  // Also checks the company in the path, if there is one: a 404, and then a 403 for too weak a role.
  void authorise(Role role, bool has_company);
  void accept_token(Token token);
  void accept_caller(Caller caller) { caller_ = std::move(caller); }
  void accept_query(const std::vector<std::string>& keys);

  // Each throws std::bad_optional_access on a route that did not establish it.
  const Token& token() const { return token_.value(); }
  const WorkerIdentity& worker() const { return worker_.value(); }
  const Caller& caller() const { return caller_.value(); }
  const CompanyId& company() const { return company_.value(); }
  // Set if the token came by way of a session.
  const std::optional<Timestamp>& session_end() const { return session_end_; }
  // For a write. A body can take long to arrive, so the token may have been revoked since. Throws a 401.
  void confirm_token(Snapshot& db) const;
  // A 403 for a session, which must not make a credential that outlasts it.
  void refuse_session() const;

  // Whose certificate the client has, however long ago it expired, and even if that worker is revoked.
  std::optional<WorkerKey> presented_worker(Snapshot& db) const;

  // The Fields last as long as the call. Read the body once; an empty one is an empty object.
  Field query() const { return Field(*query_); }
  Field body(std::size_t max_bytes = 64 * kKiB);
  // For a body that settings bound. Past `content_bytes`, not counting JSON's escapes and spaces, it is a 413
  // with that complaint, and nothing is parsed.
  enum class Shape { object, object_or_array };
  Field body_within(std::size_t content_bytes, const std::string& complaint, Shape shape = Shape::object);
  // In place of `body`: any JSON value.
  Json read_json(std::size_t max_bytes);

  // For a handler that has taken what it needs from the body, and will now wait.
  void drop_body();
  // Before the body is read: the handler will also load a stored task, of which a tiny request can make much.
  void expect_stored(const Task& task);

  // A 404 unless the company exists and the token can see it.
  CompanyId visible_company(const CompanyId& company) const;
  // The query's `company`, if it has one.
  std::optional<CompanyId> company_filter() const;
  // That, or else the token's own. Nothing stands for every company.
  std::optional<CompanyId> company_to_list() const;
  // The query's `offset`, or 0.
  std::uint64_t offset() const;
  // The query's `wait`, from now.
  Deadline wait_deadline() const;

  const Services& services;
  http::Request& request;

 private:
  Json parse(std::string_view text) const;
  Field keep_as_body(Json json, Shape shape = Shape::object);

  std::optional<Token> token_;
  std::optional<Timestamp> session_end_;
  std::optional<WorkerIdentity> worker_;
  std::optional<Caller> caller_;
  std::optional<CompanyId> company_;
  std::unique_ptr<Json> query_;
  std::unique_ptr<Json> body_;
  std::size_t stored_memory_ = 0;
};

// The start of an id, in lowercase. Throws InvalidInput, which names `field`.
std::string parse_id_prefix(std::string_view field, std::string_view text);

// The one task of the call's company whose id starts so, among those that its token can read.
Task find_by_prefix(const Call& call, std::string_view field, std::string_view prefix);

}  // namespace trimus::coordinator
