#include "coordinator/tasks/events.h"

#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus::coordinator::events {
namespace {

// How one type is written and read. This one serves for the types that have str() and parse().
template <class T>
struct Codec {
  static Json write(const T& value) { return value.str(); }
  static T read(const Json& json) { return T::parse(json.get<std::string>()); }
};

template <class... Parts>
Json pack(const Parts&... parts) {
  Json array = Json::array();
  (array.push_back(Codec<Parts>::write(parts)), ...);
  return array;
}

// Gives up an array's elements one at a time, from the left.
class Unpacker {
 public:
  explicit Unpacker(const Json& array) : array_(array) {}

  template <class T>
  T take() {
    return Codec<T>::read(array_.at(next_++));
  }

 private:
  const Json& array_;
  std::size_t next_ = 0;
};

template <class T>
  requires std::integral<T> || std::same_as<T, std::string>
struct Codec<T> {
  static Json write(const T& value) { return value; }
  static T read(const Json& json) { return json.get<T>(); }
};

template <>
struct Codec<std::chrono::seconds> {
  static Json write(std::chrono::seconds period) { return period.count(); }
  static std::chrono::seconds read(const Json& json) {
    return std::chrono::seconds(json.get<std::int64_t>());
  }
};

template <>
struct Codec<Timestamp> {
  static Json write(Timestamp time) { return time.time_since_epoch().count(); }
  static Timestamp read(const Json& json) {
    return Timestamp(std::chrono::milliseconds(json.get<std::int64_t>()));
  }
};

template <class T>
struct Codec<std::optional<T>> {
  static Json write(const std::optional<T>& value) { return value ? Codec<T>::write(*value) : Json(); }
  static std::optional<T> read(const Json& json) {
    return json.is_null() ? std::nullopt : std::optional(Codec<T>::read(json));
  }
};

template <class T>
struct Codec<std::set<T>> {
  static Json write(const std::set<T>& values) {
    Json array = Json::array();
    for (const T& value : values) array.push_back(Codec<T>::write(value));
    return array;
  }
  static std::set<T> read(const Json& json) {
    std::set<T> values;
    for (const Json& value : json) values.insert(Codec<T>::read(value));
    return values;
  }
};

template <>
struct Codec<ProtectedTags> {
  static Json write(const ProtectedTags& tags) {
    Json object = Json::object();
    for (const auto& [company, names] : tags) object[company.str()] = names;
    return object;
  }
  static ProtectedTags read(const Json& json) {
    ProtectedTags tags;
    for (const auto& entry : json.items())
      tags.emplace(CompanyId::parse(entry.key()), Codec<TagSet>::read(entry.value()));
    return tags;
  }
};

template <>
struct Codec<Share> {
  static Json write(const Share& share) { return pack(share.weight, share.max_running); }
  static Share read(const Json& json) {
    Unpacker next(json);
    return {next.take<int>(), next.take<std::optional<int>>()};
  }
};

template <>
struct Codec<Status> {
  static Json write(const Status& status) { return to_string(status.state); }
  static Status read(const Json& json) { return {parse_state(json.get<std::string>())}; }
};

template <>
struct Codec<Task> {
  static Json write(const Task& task) {
    return pack(task.company, task.id, task.seq, task.status, std::string(to_string(task.adapter)),
                task.priority, task.requirements, task.attempts, task.max_attempts, task.cancel_requested,
                task.submitted_by, task.author, task.created_at, task.agent, task.queue_timeout);
  }
  static Task read(const Json& json) {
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
};

template <>
struct Codec<QueuedTask> {
  static Json write(const QueuedTask& task) {
    return pack(task.company, task.id, task.attempt, task.priority, task.seq, task.created_at,
                task.requirements);
  }
  static QueuedTask read(const Json& json) {
    Unpacker next(json);
    return {next.take<CompanyId>(),    next.take<TaskId>(),    next.take<int>(),        next.take<int>(),
            next.take<std::int64_t>(), next.take<Timestamp>(), next.take<std::string>()};
  }
};

template <>
struct Codec<Run> {
  static Json write(const Run& run) {
    return pack(run.company, run.id, run.task, run.attempt, run.worker, run.worker_name, run.status,
                run.reported);
  }
  static Run read(const Json& json) {
    Unpacker next(json);
    return {next.take<CompanyId>(), next.take<RunId>(),       next.take<TaskId>(), next.take<int>(),
            next.take<WorkerId>(),  next.take<std::string>(), next.take<Status>(), next.take<bool>()};
  }
};

template <>
struct Codec<HostProfile> {
  static Json write(const HostProfile& profile) {
    return Json::array({profile.to_json(), pack(profile.peer)});
  }
  static HostProfile read(const Json& json) {
    HostProfile profile = HostProfile::read(Field(json.at(0)));
    profile.peer = Unpacker(json.at(1)).take<std::optional<std::string>>();
    if (profile.peer) profile.kind = HostKind::peer;
    return profile;
  }
};

template <>
struct Codec<Worker> {
  static Json write(const Worker& host) {
    return pack(host.identity.id, host.identity.name, host.identity.companies, host.profile,
                host.last_seen_at, host.granted_tags, host.draining, host.revoked_at, host.seat);
  }
  static Worker read(const Json& json) {
    Unpacker next(json);
    return {.identity = {next.take<WorkerId>(), next.take<std::string>(), next.take<std::set<CompanyId>>()},
            .profile = next.take<std::optional<HostProfile>>(),
            .last_seen_at = next.take<std::optional<Timestamp>>(),
            .granted_tags = next.take<TagSet>(),
            .draining = next.take<bool>(),
            .revoked_at = next.take<std::optional<Timestamp>>(),
            .seat = next.take<std::string>()};
  }
};

template <class Kind, class... Parts>
Kind unpack([[maybe_unused]] Unpacker& next, std::tuple<const Parts&...>* /*its_parts*/) {
  return {next.take<Parts>()...};
}

template <std::size_t index = 0>
Event read_kind(const std::string& name, Unpacker& next) {
  if constexpr (index == std::variant_size_v<Event>) {
    throw InvalidInput("there is no event called " + quote(name));
  } else {
    using Kind = std::variant_alternative_t<index, Event>;
    if (name != Kind::kName) return read_kind<index + 1>(name, next);
    return unpack<Kind>(next, static_cast<decltype(std::declval<Kind>().parts())*>(nullptr));
  }
}

}  // namespace

std::string to_line(const Event& event) {
  return std::visit(
      []<class Kind>(const Kind& kind) {
        const auto pack_after_name = [](const auto&... parts) {
          return pack(std::string(Kind::kName), parts...);
        };
        return to_text(std::apply(pack_after_name, kind.parts()));
      },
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
