#include "coordinator/model/events.h"

#include <nlohmann/json.hpp>

#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::events {
namespace {

// The members that a line has of each type. Those of a type with no decode() of its own are its first, in
// order.
auto parts_of(const Share& share) { return std::tie(share.weight, share.max_running); }

auto parts_of(const QueuedTask& task) {
  return std::tie(task.company, task.id, task.attempt, task.priority, task.seq, task.created_at,
                  task.requirements);
}

auto parts_of(const Run& run) {
  return std::tie(run.company, run.id, run.task, run.attempt, run.worker, run.worker_name, run.status,
                  run.reported);
}

auto parts_of(const Task& task) {
  return std::tie(task.company, task.id, task.seq, task.status, task.adapter, task.priority,
                  task.requirements, task.attempts, task.max_attempts, task.cancel_requested,
                  task.submitted_by, task.author, task.created_at, task.agent, task.queue_timeout);
}

auto parts_of(const Worker& host) {
  return std::tie(host.identity.id, host.identity.name, host.identity.companies, host.profile,
                  host.last_seen_at, host.granted_tags, host.draining, host.revoked_at, host.boot_id);
}

template <class T>
Json encode(const T& value) {
  if constexpr (requires { parts_of(value); }) {
    return encode(parts_of(value));
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply([](const auto&... parts) { return Json::array({encode(parts)...}); }, value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? encode(*value) : Json();
  } else if constexpr (std::same_as<T, Timestamp>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::same_as<T, Status>) {
    return to_string(value.state);
  } else if constexpr (std::same_as<T, HostProfile>) {
    return Json::array({value.to_json(), encode(std::tie(value.peer))});
  } else {
    return json_of(value);
  }
}

template <class T>
T decode(const Json& json);

// Gives up an array's elements one at a time, from the left.
class Unpacker {
 public:
  explicit Unpacker(const Json& array) : array_(array) {}

  template <class T>
  T take() {
    return decode<T>(array_.at(next_++));
  }
  // A T whose first members have the types of `Parts`.
  template <class T, class... Parts>
  T take_parts(std::type_identity<std::tuple<const Parts&...>> /*types*/) {
    return {take<Parts>()...};
  }

 private:
  const Json& array_;
  std::size_t next_ = 0;
};

template <class T>
T decode(const Json& json) {
  if constexpr (requires(T value) { parts_of(value); }) {
    return Unpacker(json).take_parts<T>(std::type_identity<decltype(parts_of(std::declval<T>()))>());
  } else if constexpr (requires(T value) { value.has_value(); }) {
    return json.is_null() ? T() : T(decode<typename T::value_type>(json));
  } else if constexpr (std::same_as<T, Timestamp>) {
    return T(decode<typename T::duration>(json));
  } else if constexpr (requires { typename T::period; }) {
    return T(json.get<std::int64_t>());
  } else if constexpr (std::same_as<T, Status>) {
    return {parse_state(json.get<std::string>())};
  } else if constexpr (std::same_as<T, ProtectedTags>) {
    T tags;
    for (const auto& entry : json.items())
      tags.emplace(CompanyId::parse(entry.key()), decode<typename T::mapped_type>(entry.value()));
    return tags;
  } else if constexpr (requires { typename T::key_type; }) {
    T values;
    for (const Json& value : json) values.insert(decode<typename T::key_type>(value));
    return values;
  } else if constexpr (requires { T::parse(""); }) {
    return T::parse(json.get<std::string>());
  } else {
    return json.get<T>();
  }
}

template <>
HostProfile decode(const Json& json) {
  HostProfile profile = HostProfile::read(Field(json.at(0)));
  profile.peer = decode<std::optional<std::string>>(json.at(1).at(0));
  if (profile.peer) profile.kind = HostKind::peer;
  return profile;
}

template <>
Task decode(const Json& json) {
  Unpacker next(json);
  return {.company = next.take<CompanyId>(),
          .id = next.take<TaskId>(),
          .seq = next.take<std::int64_t>(),
          .status = next.take<Status>(),
          .adapter = parse_adapter(next.take<std::string>()),
          .priority = next.take<int>(),
          .requirements = next.take<std::string>(),
          .attempts = next.take<int>(),
          .max_attempts = next.take<int>(),
          .cancel_requested = next.take<bool>(),
          .submitted_by = next.take<TokenId>(),
          .author = next.take<TokenId>(),
          .created_at = next.take<Timestamp>(),
          .agent = next.take<std::optional<std::string>>(),
          .queue_timeout = next.take<std::optional<std::chrono::seconds>>()};
}

template <>
Worker decode(const Json& json) {
  Unpacker next(json);
  return {.identity = {next.take<WorkerId>(), next.take<std::string>(), next.take<std::set<CompanyId>>()},
          .profile = next.take<std::optional<HostProfile>>(),
          .last_seen_at = next.take<std::optional<Timestamp>>(),
          .granted_tags = next.take<TagSet>(),
          .draining = next.take<bool>(),
          .revoked_at = next.take<std::optional<Timestamp>>(),
          .boot_id = next.take<std::string>()};
}

template <std::size_t index = 0>
Event read_kind(const std::string& name, Unpacker& next) {
  if constexpr (index == std::variant_size_v<Event>) {
    throw InvalidInput("there is no event called " + quote(name));
  } else {
    using Kind = std::variant_alternative_t<index, Event>;
    if (name != Kind::kName) return read_kind<index + 1>(name, next);
    return next.take_parts<Kind>(std::type_identity<decltype(std::declval<Kind>().parts())>());
  }
}

}  // namespace

std::string to_line(const Event& event) {
  return std::visit(
      [](const auto& kind) { return to_text(encode(std::tuple_cat(std::tie(kind.kName), kind.parts()))); },
      event);
}

Event from_line(std::string_view line) {
  try {
    const Json json = parse_json(line);
    Unpacker next(json);
    return read_kind(next.take<std::string>(), next);
  } catch (const Json::exception& error) {
    throw InvalidInput(std::string("an event is malformed: ") + error.what());
  }
}

}  // namespace trimus::coordinator::events
