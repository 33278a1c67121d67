#include "tests/bench/simulated_fleet.h"

#include <SQLiteCpp/Database.h>
#include <fmt/core.h>

#include <charconv>
#include <csignal>

#include "certs/certificate.h"
#include "shared/base/version.h"

namespace trimus::bench {
namespace {

// With the headers that the real client sends.
std::string post(std::string_view path, std::string_view body, std::string_view more_headers = {}) {
  return fmt::format(
      "POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: */*\r\nUser-Agent: trimus-bench\r\n{}"
      "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      path, more_headers, body.size(), body);
}

template <class Reply, class Request>
Reply call(Wire& wire, const Request& request) {
  const Json reply = parse_json(ask(wire, post(Request::kPath, to_text(request.to_json()))));
  return Reply::read(Field(reply));
}

HostProfile real_profile(test::Instance& instance) {
  const test::WorkerHost& host = instance.add_worker({.name = "real", .config = "slots = 1"});
  const SQLite::Database store(instance.directory() / "coordinator/trimus.db", SQLite::OPEN_READONLY);
  SQLite::Statement query(store, "SELECT profile FROM workers");
  query.executeStep();
  const Json profile = parse_json(query.getColumn(0).getString());
  host.process().signal(SIGTERM);
  host.process().wait();
  instance.must({"worker", "remove", "real"});
  return HostProfile::read(Field(profile));
}

}  // namespace

std::string sample_task() {
  const std::string start = R"({"adapter_config":{"command":["echo",")";
  const std::string end = R"("]}})";
  return start + std::string(200 - start.size() - end.size(), 'x') + end;
}

std::optional<std::string_view> reply_body(std::string_view input) {
  constexpr std::string_view kLength = "\r\nContent-Length: ";
  const std::size_t head_size = input.find("\r\n\r\n");
  if (head_size == input.npos) return std::nullopt;
  const std::string_view digits = input.substr(input.find(kLength)).substr(kLength.size());
  std::size_t length = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), length);
  const std::string_view body = input.substr(head_size + 4);
  if (body.size() < length) return std::nullopt;
  if (!input.starts_with("HTTP/1.1 20"))
    throw std::runtime_error("a request was refused: " + std::string(body));
  return body;
}

std::string_view ask(Wire& wire, std::string_view request) {
  wire.send(request);
  for (;;) {
    if (const auto body = reply_body(wire.receive())) return *body;
  }
}

std::size_t count_starts(std::string_view reply) {
  constexpr std::string_view kMark = R"("submitter":)";
  std::size_t count = 0;
  for (auto at = reply.find(kMark); at != reply.npos; at = reply.find(kMark, at + 1)) ++count;
  return count;
}

std::string SimulatedWorker::heartbeat(int room, std::chrono::seconds wait) {
  const protocol::Sync call{.session = session,
                            .policies = {{CompanyId::initial(), policy_version}},
                            .room = {{room, ++statements}},
                            .claims = true,
                            .heartbeat = protocol::Heartbeat(),
                            .wait = wait};
  return post(protocol::Sync::kPath, to_text(call.to_json()));
}

// By hand, as the peers' requests are, since the load shares its processors with the server.
std::string SimulatedWorker::sync(const std::vector<RunId>& finished, const std::vector<RunId>& free) {
  static const std::string outcome =
      R"(,"chunks":[],"denials":[],"outcome":)" + to_text(Outcome{.exit_code = 0}.to_json());
  const auto list = [](const std::vector<RunId>& runs, std::string_view more) {
    std::string items;
    for (const RunId& run : runs)
      items.append(items.empty() ? "" : ",")
          .append(R"({"company":"default","run":")")
          .append(run.str())
          .append("\"")
          .append(more)
          .append("}");
    return items;
  };
  return post(protocol::Sync::kPath,
              fmt::format(R"({{"session":"{}","policies":{{"default":{}}},"reports":[{}],"free_runs":[{}],)"
                          R"("room":{{"slots":{},"number":{}}}}})",
                          session.str(), policy_version, list(finished, outcome), list(free, ""), free.size(),
                          ++statements));
}

SimulatedFleet::SimulatedFleet(test::Instance& instance, int most_workers)
    : SimulatedFleet(instance, most_workers, real_profile(instance)) {}

SimulatedFleet::SimulatedFleet(const test::Instance& instance, int most_workers, HostProfile profile)
    : port_(instance.api_options().url.endpoint.port),
      context_(openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS")),
      profile_(std::move(profile)) {
  openssl::restrict_trust(context_.get(), instance.api_options().trusted_pem);
  http::Client api(instance.api_options());
  token_ = api.post("/v1/tokens", {{"role", "member"}, {"company", "default"}}).at("secret");
  for (int invited = 0; invited < most_workers; invited += kMostUses) {
    invitations_.push_back(
        api.post("/v1/invitations", {{"companies", {"default"}}, {"uses", kMostUses}}).at("secret"));
  }
}

http::TlsIdentity SimulatedFleet::join() {
  http::TlsIdentity identity{.key_pem = certs::generate_key()};
  const std::string& invitation = invitations_.at(static_cast<std::size_t>(enrolled_ / kMostUses));
  const protocol::Join request{invitation, fmt::format("host-{}-{}", port_, ++enrolled_),
                               certs::make_request(identity.key_pem)};
  if (!stranger_) stranger_.emplace(port_, context_.get(), nullptr);
  identity.certificate_pem = call<protocol::JoinReply>(*stranger_, request).certificate_pem;
  return identity;
}

SimulatedWorker SimulatedFleet::connect(const http::TlsIdentity& identity) const {
  SimulatedWorker worker{Wire(port_, context_.get(), &identity)};
  const protocol::Hello hello{
      .session = worker.session, .version = std::string(version()), .profile = profile_};
  worker.policy_version = call<protocol::HelloReply>(worker.heartbeats, hello).policies.at(0).version;
  return worker;
}

SimulatedWorker SimulatedFleet::enrol() {
  const http::TlsIdentity identity = join();
  SimulatedWorker worker = connect(identity);
  worker.calls.emplace(port_, context_.get(), &identity);
  worker.heartbeats.send(worker.heartbeat(0));
  return worker;
}

std::string SimulatedFleet::submit(std::string_view task) const {
  return post("/v1/companies/default/tasks", task, "Authorization: Bearer " + token_ + "\r\n");
}

}  // namespace trimus::bench
