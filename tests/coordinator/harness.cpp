#include "tests/coordinator/harness.h"

#include "certs/certificate.h"
#include "shared/json/document.h"
#include "shared/os/signals.h"

namespace trimus::coordinator {

Verdict verdict_of(const std::function<void()>& call) {
  try {
    call();
    return {};
  } catch (const http::Error& error) {
    return {error.status(), error.code(), error.what()};
  }
}

Json task_with(const Json& fields) {
  Json task = parse_json(R"({"adapter_config": {"command": ["true"]}})");
  task.merge_patch(fields);
  return task;
}

std::string id_of(const Json& object) { return object.at("id").get<std::string>(); }

Json column(const Json& items, const std::string& key) {
  Json values = Json::array();
  for (const Json& item : items) values.push_back(item.at(key));
  return values;
}

HostProfile sandbox_host(TagSet tags, int slots) {
  return {.tags = std::move(tags), .slots = slots, .adapters = {{Adapter::sandbox, AdapterSupport{}}}};
}

Outcome exited(int code) {
  if (code == 0) return {.exit_code = 0};
  return {State::failed, code, Failure{reason::kExitCode, "exited with " + std::to_string(code)}};
}

TestCoordinator::TestCoordinator(const std::function<void(Settings&)>& adjust) {
  prepare_process();
  settings.directory = directory_.path() / "state";
  settings.listen.port = 0;
  settings.database_url = store.database_url();
  if (adjust) adjust(settings);
  // On PostgreSQL, a coordinator makes no key by itself.
  if (settings.database_url && !settings.encryption_key) {
    make_private_directory(settings.directory);
    replace_file(file(kKeyFile), EncryptionKey::generate().hex() + "\n");
  }
  start();
}

void TestCoordinator::start() {
  instance_.emplace(settings);
  operator_.emplace(options(profile().at("token").get<std::string>()));
}

void TestCoordinator::restart() {
  stop();
  start();
}

Json TestCoordinator::profile() const { return load_document(file("client.toml")); }

http::ClientOptions TestCoordinator::options(const std::string& token,
                                             std::optional<http::TlsIdentity> identity) const {
  const Json written = profile();
  return {.url = http::Url::parse_coordinator(written.at("url").get<std::string>()),
          .trusted_pem = read_file(written.at("ca_file").get<std::string>()),
          .identity = std::move(identity),
          .bearer_token = token};
}

Json TestCoordinator::make_token(const std::string& role, const std::string& company) {
  operator_->post("/v1/companies", {{"id", company}});
  return operator_->post("/v1/tokens", {{"role", role}, {"company", company}});
}

http::Client TestCoordinator::connect_as(const std::string& role, const std::string& company) {
  return http::Client(options(make_token(role, company).at("secret").get<std::string>()));
}

std::string TestCoordinator::submit(const Json& fields) {
  return id_of(operator_->post(kTasks, task_with(fields)));
}

Json TestCoordinator::list(const std::string& path, http::Query query, int limit) {
  query["limit"] = std::to_string(limit);
  Json items = Json::array();
  for (int pages = 0; pages < 1000; ++pages) {
    const Json page = operator_->get(path, query);
    EXPECT_LE(std::ssize(page.at("items")), limit);
    for (const Json& item : page.at("items")) items.push_back(item);
    if (page.at("next_cursor").is_null()) return items;
    query["cursor"] = page.at("next_cursor").get<std::string>();
  }
  throw std::runtime_error("the pages of " + path + " do not end");
}

TestWorker::TestWorker(TestCoordinator& coordinator, const std::string& name, HostProfile profile,
                       const std::vector<std::string>& companies)
    : identity{.key_pem = certs::generate_key()}, coordinator_(&coordinator), profile_(std::move(profile)) {
  const Json invitation = coordinator.as_operator().post("/v1/invitations", {{"companies", companies}});
  const protocol::Join join{invitation.at("secret").get<std::string>(), name,
                            certs::make_request(identity.key_pem)};
  const Json reply = http::Client(coordinator.options()).post(protocol::Join::kPath, join.to_json());
  identity.certificate_pem = protocol::JoinReply::read(Field(reply)).certificate_pem;
  hello();
}

TestWorker TestWorker::at(TestCoordinator& other) const {
  TestWorker same = *this;
  same.coordinator_ = &other;
  return same;
}

Json TestWorker::post(const char* path, const Json& body) const {
  return http::Client(coordinator_->options({}, identity)).post(path, body);
}

protocol::HelloReply TestWorker::hello() {
  const protocol::Hello request{
      .session = session, .version = "1.0", .profile = profile_, .boot_id = boot_id};
  auto reply = protocol::HelloReply::read(Field(post(protocol::Hello::kPath, request.to_json())));
  for (const protocol::Policy& policy : reply.policies) policies[policy.company] = policy.version;
  return reply;
}

std::optional<protocol::Offer> TestWorker::claim(std::chrono::seconds wait) const {
  return test::offer_in(sync(test::claiming(session, wait)));
}

protocol::Assignment TestWorker::confirm(const protocol::Offer& offer, const RunId& run) const {
  return test::assignment_in(sync(test::confirming(session, run, offer, policies)));
}

RunId TestWorker::start_next() const {
  RunId run = RunId::generate();
  confirm(claim().value(), run);
  return run;
}

std::uint64_t TestWorker::report(const RunId& run, std::vector<LogChunk> chunks,
                                 std::optional<Outcome> outcome, std::vector<DenialTally> denials) const {
  const protocol::Report request{CompanyId::initial(), run, std::move(chunks), std::move(denials),
                                 std::move(outcome)};
  return protocol::ReportReply::read(Field(post(protocol::Report::kPath, request.to_json()))).log_size;
}

protocol::SyncReply TestWorker::heartbeat(std::set<RunId> runs) const {
  return sync(test::beating(session, {std::move(runs)}, policies, std::chrono::seconds(60)));
}

protocol::SyncReply TestWorker::sync(const protocol::Sync& call) const {
  return protocol::SyncReply::read(Field(post(protocol::Sync::kPath, call.to_json())));
}

}  // namespace trimus::coordinator
