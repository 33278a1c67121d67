#include "shared/protocol/messages.h"

#include <fmt/core.h>

#include "shared/json/json_of.h"

namespace trimus::protocol {
namespace {

template <class Name>
Name read_name(const Field& field) {
  return field.parsed(Name::parse);
}

template <class Name>
std::set<Name> read_names(const Field& array) {
  std::set<Name> names;
  for (const Field& item : array.items()) names.insert(read_name<Name>(item));
  return names;
}

template <class Item>
std::vector<Item> read_list(const Field& object, std::string_view key, std::size_t most = SIZE_MAX) {
  std::vector<Item> items;
  if (const auto array = object.find(key)) {
    if (array->json().size() > most) array->fail(fmt::format("has more than {} items", most));
    for (const Field& item : array->items()) items.push_back(Item::read(item));
  }
  return items;
}

template <class Item>
std::optional<Item> read_optional(const Field& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? std::optional(Item::read(*field)) : std::nullopt;
}

void add_unless_empty(Json& object, const char* key, const auto& items) {
  if (!items.empty()) object[key] = json_of(items);
}

SessionId read_session(const Field& object) { return read_name<SessionId>(object.at("session")); }

int read_small(const Field& field) { return static_cast<int>(field.integer(1, 1'000'000)); }

std::chrono::milliseconds read_delay(const Field& field) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::days(36500);
  return std::chrono::milliseconds(field.integer(0, kLongest.count()));
}

std::string read_boot_id(const Field& object) {
  constexpr std::size_t kLongest = 64;
  const Field field = object.at("boot_id");
  std::string boot_id = field.c_string();
  if (boot_id.size() > kLongest) field.fail("is longer than 64 bytes");
  return boot_id;
}

}  // namespace

std::string describe_mismatch(std::uint64_t worker_version, std::uint64_t coordinator_version) {
  return fmt::format("the worker speaks protocol {} and the coordinator {}; upgrade {}", worker_version,
                     coordinator_version,
                     worker_version < coordinator_version ? "trimus-worker" : "trimus-coordinator");
}

Join Join::read(const Field& object) {
  return {object.at("secret").text(), object.at("name").text(), object.at("certificate_request").text(),
          read_small(object.at("protocol"))};
}

Json Join::to_json() const {
  return {{"secret", secret},
          {"name", name},
          {"certificate_request", certificate_request_pem},
          {"protocol", protocol}};
}

JoinReply JoinReply::read(const Field& object) {
  return {read_name<WorkerId>(object.at("worker")),
          object.at("name").text(),
          read_names<CompanyId>(object.at("companies")),
          object.at("certificate").text(),
          object.at("authorities").text(),
          read_small(object.at("protocol"))};
}

Json JoinReply::to_json() const {
  return {{"worker", worker.str()},          {"name", name},
          {"companies", json_of(companies)}, {"certificate", certificate_pem},
          {"authorities", authorities_pem},  {"protocol", protocol}};
}

Renew Renew::read(const Field& object) { return {object.at("certificate_request").text()}; }

Json Renew::to_json() const { return {{"certificate_request", certificate_request_pem}}; }

RenewReply RenewReply::read(const Field& object) {
  return {object.at("certificate").text(), object.at("authorities").text(),
          read_delay(object.at("renew_in_ms"))};
}

Json RenewReply::to_json() const {
  return {
      {"certificate", certificate_pem}, {"authorities", authorities_pem}, {"renew_in_ms", renew_in.count()}};
}

Policy Policy::read(const Field& object) {
  Policy policy{read_name<CompanyId>(object.at("company")), object.at("version").count()};
  for (const Field& entry : object.at("rules").items()) {
    const bool allow_private = entry.at("private").boolean();
    policy.rules.push_back(entry.at("rule").parsed(
        [&](std::string_view text) { return EgressRule::parse(text, allow_private); }));
  }
  return policy;
}

Json Policy::to_json() const {
  const auto entry = [](const EgressRule& rule) {
    return Json{{"rule", rule.str()}, {"private", rule.allow_private}};
  };
  return {{"company", company.str()}, {"version", version}, {"rules", json_array(rules, entry)}};
}

Hello Hello::read(const Field& object) {
  return {read_session(object), read_small(object.at("protocol")), object.at("version").text(),
          HostProfile::read(object.at("profile")), read_boot_id(object)};
}

Json Hello::to_json() const {
  return {{"session", session.str()},
          {"protocol", protocol},
          {"version", version},
          {"profile", profile.to_json()},
          {"boot_id", boot_id}};
}

HelloReply HelloReply::read(const Field& object) {
  HelloReply reply{read_small(object.at("protocol")), object.at("lease_seconds").duration(),
                   read_list<Policy>(object, "policies")};
  if (const auto field = object.find("renew_in_ms")) reply.renew_in = read_delay(*field);
  if (const auto field = object.find("time")) reply.time = field->timestamp();
  reply.guardrails = Guardrails::read(object.section("guardrails"));
  return reply;
}

Json HelloReply::to_json() const {
  return {{"protocol", protocol},          {"lease_seconds", lease.count()},
          {"policies", json_of(policies)}, {"renew_in_ms", json_of(renew_in)},
          {"time", json_of(time)},         {"guardrails", guardrails.to_json()}};
}

Offer Offer::read(const Field& object) {
  return {read_name<CompanyId>(object.at("company")), read_name<TaskId>(object.at("task")),
          read_small(object.at("attempt"))};
}

Json Offer::to_json() const {
  return {{"company", company.str()}, {"task", task.str()}, {"attempt", attempt}};
}

Assignment Assignment::read(const Field& object) {
  const auto values = [&](std::string_view key) {
    Environment secrets;
    for (const auto& [name, value] : object.section(key).entries()) secrets.emplace(name, value.c_string());
    return secrets;
  };
  Assignment reply{object.at("spec").text(),
                   read_optional<Policy>(object, "policy"),
                   {values("run_secrets"), values("worker_secrets")}};
  if (const auto names = object.find("secrets_allowed_in_files")) {
    for (const Field& name : names->items()) reply.secrets.allowed_in_files.insert(name.text());
  }
  if (const auto prices = object.find("prices")) reply.prices = prices->text();
  if (const auto size = object.find("max_log_size")) reply.max_log_size = size->count();
  if (const auto submitter = object.find("submitter")) reply.submitter = submitter->text();
  return reply;
}

Json Assignment::to_json() const {
  return {{"spec", spec},
          {"policy", json_of(policy)},
          {"run_secrets", secrets.for_run},
          {"worker_secrets", secrets.for_worker},
          {"secrets_allowed_in_files", secrets.allowed_in_files},
          {"prices", prices},
          {"submitter", submitter},
          {"max_log_size", json_of(max_log_size)}};
}

Report Report::read(const Field& object) {
  Report report{read_name<CompanyId>(object.at("company")), read_name<RunId>(object.at("run")),
                read_list<LogChunk>(object, "chunks"), read_list<DenialTally>(object, "denials"),
                read_optional<Outcome>(object, "outcome")};
  for (std::size_t i = 1; i < report.chunks.size(); ++i) {
    if (report.chunks[i].offset != report.chunks[i - 1].end()) {
      object.at("chunks").fail("each chunk must start where the one before it ends");
    }
  }
  return report;
}

Json Report::to_json() const {
  return {{"company", company.str()},
          {"run", run.str()},
          {"chunks", json_of(chunks)},
          {"denials", json_of(denials)},
          {"outcome", json_of(outcome)}};
}

ReportReply ReportReply::read(const Field& object) { return {object.at("log_size").count()}; }

Json ReportReply::to_json() const { return {{"log_size", log_size}}; }

Heartbeat Heartbeat::read(const Field& object) {
  return {read_names<RunId>(object.at("runs")), read_names<RunId>(object.at("stopping")),
          read_names<RunId>(object.at("executing"))};
}

Json Heartbeat::to_json() const {
  return {{"runs", json_of(runs)}, {"stopping", json_of(stopping)}, {"executing", json_of(executing)}};
}

Room Room::read(const Field& object) {
  return {static_cast<int>(object.at("slots").integer(0, Sync::kMostItems)), object.at("number").count()};
}

Json Room::to_json() const { return {{"slots", slots}, {"number", number}}; }

FreeRun FreeRun::read(const Field& object) {
  return {read_name<CompanyId>(object.at("company")), read_name<RunId>(object.at("run")),
          read_optional<Offer>(object, "offer")};
}

Json FreeRun::to_json() const {
  return {{"company", company.str()}, {"run", run.str()}, {"offer", json_of(offer)}};
}

Sync Sync::read(const Field& object) {
  Sync call{.session = read_session(object),
            .reports = read_list<Report>(object, "reports", kMostItems),
            .room = read_optional<Room>(object, "room"),
            .free_runs = read_list<FreeRun>(object, "free_runs", kMostItems),
            .heartbeat = read_optional<Heartbeat>(object, "heartbeat")};
  for (const auto& entry : object.section("policies").entries()) {
    call.policies.emplace(entry.second.blamed([&] { return CompanyId::parse(entry.first); }),
                          entry.second.count());
  }
  if (const auto claims = object.find("claims")) call.claims = claims->boolean();
  if (const auto wait = object.find("wait_seconds")) call.wait = std::chrono::seconds(wait->integer(0, 60));
  return call;
}

Json Sync::to_json() const {
  Json json{{"session", session.str()}, {"policies", json_of(policies)}};
  add_unless_empty(json, "reports", reports);
  add_unless_empty(json, "free_runs", free_runs);
  if (room) json["room"] = room->to_json();
  if (claims) json["claims"] = true;
  if (heartbeat) json["heartbeat"] = heartbeat->to_json();
  if (wait.count() > 0) json["wait_seconds"] = wait.count();
  return json;
}

Start Start::read(const Field& object) {
  return {read_name<RunId>(object.at("run")), read_name<TaskId>(object.at("task")), Assignment::read(object)};
}

Json Start::to_json() const {
  Json json = assignment.to_json();
  json["run"] = run.str();
  json["task"] = task.str();
  return json;
}

Stop Stop::read(const Field& object) {
  return {read_name<RunId>(object.at("run")), object.at("reason").text()};
}

Json Stop::to_json() const { return {{"run", run.str()}, {"reason", reason}}; }

SyncReply SyncReply::read(const Field& object) {
  SyncReply reply{.starts = read_list<Start>(object, "starts"),
                  .offers = read_list<Offer>(object, "offers"),
                  .stop = read_list<Stop>(object, "stop"),
                  .policies = read_list<Policy>(object, "policies")};
  if (const auto spent = object.find("spent")) reply.spent = read_names<RunId>(*spent);
  if (const auto sizes = object.find("log_sizes")) {
    for (const Field& size : sizes->items())
      reply.log_sizes.push_back(size.json().is_null() ? std::nullopt : std::optional(size.count()));
  }
  return reply;
}

Json SyncReply::to_json() const {
  Json json = Json::object();
  add_unless_empty(json, "log_sizes", log_sizes);
  add_unless_empty(json, "starts", starts);
  add_unless_empty(json, "spent", spent);
  add_unless_empty(json, "offers", offers);
  add_unless_empty(json, "stop", stop);
  add_unless_empty(json, "policies", policies);
  return json;
}

}  // namespace trimus::protocol
