#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "coordinator/store/disk.h"
#include "shared/json/field.h"
#include "shared/text/strings.h"
#include "shared/time/clock.h"

// The seam between the store's SQL and a database engine. Statements use $1, $2... and only what both SQLite
// and PostgreSQL accept.
namespace trimus::coordinator {

// The database could not be read or written. A failed write was kept whole or not at all, and whole only if
// the connection was lost during its commit.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The cause is a disk with no room.
class StoreFull : public StoreError {
 public:
  using StoreError::StoreError;
};

// The cause is a database server that cannot be reached. Its connection has logged that.
class StoreAway : public StoreError {
 public:
  using StoreError::StoreError;
};

// Borrows bytes that are not text, for the length of one statement.
struct Bytes {
  std::string_view data;
};

using Value = std::variant<std::monostate, std::int64_t, std::string, Bytes>;

// An id or an enum is kept as its name, a duration as a count of its own unit, a set as names with commas
// between, and a type with to_json() as that JSON.
template <class T>
Value to_value(const T& value) {
  if constexpr (std::same_as<T, Bytes> || std::same_as<T, Value>) {
    return value;
  } else if constexpr (std::integral<T>) {
    return static_cast<std::int64_t>(value);
  } else if constexpr (std::same_as<T, Timestamp>) {
    return std::int64_t{value.time_since_epoch().count()};
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_value(*value) : Value();
  } else if constexpr (requires { value.count(); }) {
    return std::int64_t{value.count()};
  } else if constexpr (requires { typename T::key_type; }) {
    std::string names;
    for (const auto& name : value)
      names += (names.empty() ? "" : ",") + std::get<std::string>(to_value(name));
    return names;
  } else if constexpr (requires { value.str(); }) {
    return value.str();
  } else if constexpr (requires { to_string(value); }) {
    return std::string(to_string(value));
  } else {
    return to_text(value.to_json());
  }
}

// Gives up its columns one at a time, from the left.
class Row {
 public:
  explicit Row(std::vector<Value> columns) : columns_(std::move(columns)) {}

  // The reverse of to_value. Beside its table's statements, each record specialises this to take all of its
  // columns.
  template <class T>
  T take() {
    if constexpr (std::same_as<T, Value>) {
      return std::move(columns_.at(next_++));
    } else if constexpr (std::integral<T>) {
      return static_cast<T>(std::get<std::int64_t>(columns_.at(next_++)));
    } else if constexpr (std::same_as<T, std::string>) {
      return text();
    } else if constexpr (std::same_as<T, Timestamp>) {
      return Timestamp(take<std::chrono::milliseconds>());
    } else if constexpr (requires(T value) { value.has_value(); }) {
      return take_optional<typename T::value_type>();
    } else if constexpr (requires { typename T::period; }) {
      return T(take<std::int64_t>());
    } else if constexpr (requires { typename T::key_type; }) {
      T names;
      for (std::string& name : split_list(text()))
        names.insert(from_text<typename T::key_type>(std::move(name)));
      return names;
    } else {
      return from_text<T>(text());
    }
  }

  template <class T>
  std::optional<T> take_optional() {
    if (!std::holds_alternative<std::monostate>(columns_.at(next_))) return take<T>();
    ++next_;
    return std::nullopt;
  }

  std::string text() { return std::move(std::get<std::string>(columns_.at(next_++))); }

 private:
  template <class T>
  static T from_text(auto&& text) {
    if constexpr (std::same_as<T, std::string>) {
      return std::forward<decltype(text)>(text);
    } else if constexpr (requires { T::parse(text); }) {
      return T::parse(text);
    } else {
      const auto json = parse_json(text);
      return T::read(Field(json));
    }
  }

  std::vector<Value> columns_;
  std::size_t next_ = 0;
};
using Rows = std::vector<Row>;

// Where the engines differ.
struct Engine {
  bool is_shared;                // Other coordinators may be using the same database.
  const char* text_type;         // Text that compares byte by byte.
  const char* now;               // The database's clock, in milliseconds since 1970.
  const char* count_schemas;     // Gives 1 if the first table exists, and else 0.
  const char* before_schema;     // A statement that must come before the first table's, if any.
  const char* signal_listeners;  // A statement whose commit ends every await_signal, if it is shared.
};

// One thread at a time. Every failure is a StoreError.
class Connection {
 public:
  // `listen` reads too. With `autocommit`, each statement is a transaction, which waits for no writer.
  enum class Mode { read, write, listen, autocommit };
  struct Result {
    Rows rows;
    std::int64_t changed = 0;
  };

  virtual ~Connection() = default;
  virtual const Engine& engine() const = 0;
  // A reader gets one consistent view. A writer waits until no other, in any process, has a transaction.
  virtual void begin() = 0;
  // The statement stays prepared for the life of the connection.
  virtual Result run(std::string_view sql, const std::vector<Value>& parameters) = 0;
  // The same, but it need not wait. A failure may then be thrown by a later call.
  virtual void send(std::string_view sql, const std::vector<Value>& parameters) { run(sql, parameters); }
  // Between the transactions of a listener: waits for another process's signal, or until `stop_fd` is
  // readable. It may also return for no reason.
  virtual void await_signal(int /*stop_fd*/) {}
  // Gives a bounded part of the unused space back to the file system, and says whether to call again. Call
  // it between transactions. An engine that does this by itself has nothing to add.
  virtual bool release_space() { return false; }
  // Nothing for a disk that cannot be seen from here.
  virtual std::optional<DiskSpace> disk_space() const { return std::nullopt; }
  // Comes before a write that must work on a full disk. An engine that keeps no reserve has nothing to add.
  virtual void use_reserve() {}
  // Where its store's blobs are, unless they are rows.
  virtual std::optional<std::filesystem::path> blob_directory() const { return std::nullopt; }
};

using Connect = std::function<std::unique_ptr<Connection>(Connection::Mode)>;

// `url` is in either of libpq's forms. Throws InvalidInput, which does not repeat it.
Connect postgres_at(const std::string& url);

std::unique_ptr<Connection> open_sqlite(const std::filesystem::path& file, Connection::Mode mode);
// Writes one consistent, compact and checked view of a store, which may be in use, to a new file.
void copy_sqlite(const std::filesystem::path& file, const std::filesystem::path& copy);

// The parameters of a statement whose text is put together from optional filters.
class Parameters {
 public:
  // Returns the placeholder that stands for the value.
  template <class T>
  std::string add(const T& value) {
    values_.push_back(to_value(value));
    return "$" + std::to_string(values_.size());
  }
  // " AND agent IN (...)", for a table with that column. With no agents there is no such limit.
  std::string and_agent_among(const std::set<std::string>& agents) {
    std::string list;
    for (const std::string& agent : agents) list += (list.empty() ? "" : ", ") + add(agent);
    return list.empty() ? "" : " AND agent IN (" + list + ")";
  }
  const std::vector<Value>& values() const { return values_; }

 private:
  std::vector<Value> values_;
};

// One consistent view of the store.
class Snapshot {
 public:
  explicit Snapshot(Connection& connection) : connection_(connection) {}

  Rows query(std::string_view sql, const auto&... args) {
    return connection_.run(sql, {to_value(args)...}).rows;
  }
  Rows query(std::string_view sql, const Parameters& parameters) {
    return connection_.run(sql, parameters.values()).rows;
  }
  // Each row as a T. With several types, as a tuple of them.
  template <class T, class... More>
  auto list(std::string_view sql, const auto&... args) {
    using Record = std::conditional_t<sizeof...(More) == 0, T, std::tuple<T, More...>>;
    Rows rows = query(sql, args...);
    std::vector<Record> records;
    records.reserve(rows.size());
    for (Row& row : rows) records.push_back(Record{row.take<T>(), row.take<More>()...});
    return records;
  }
  // The first row, if there is one.
  template <class T>
  std::optional<T> find(std::string_view sql, const auto&... args) {
    Rows rows = query(sql, args...);
    if (rows.empty()) return std::nullopt;
    return rows.front().take<T>();
  }
  // For a statement that always gives a row.
  template <class T>
  T get(std::string_view sql, const auto&... args) {
    return query(sql, args...).at(0).template take<T>();
  }
  std::int64_t number(std::string_view sql, const auto&... args) { return get<std::int64_t>(sql, args...); }
  const Engine& engine() const { return connection_.engine(); }
  std::optional<DiskSpace> disk_space() const { return connection_.disk_space(); }
  Connection& connection() { return connection_; }

 protected:
  Connection& connection_;
};

// Writes that are kept together or not at all.
class Transaction : public Snapshot {
 public:
  using Hook = std::function<void()>;
  // What follows from a commit.
  struct AfterCommit {
    std::vector<Hook> hooks;
    std::string events;  // In lines.
  };
  using Snapshot::Snapshot;

  void execute(std::string_view sql, const auto&... args) { connection_.send(sql, {to_value(args)...}); }
  // The same, but it waits to say how many rows it changed.
  std::int64_t change(std::string_view sql, const auto&... args) {
    return connection_.run(sql, {to_value(args)...}).changed;
  }

  // As Connection::use_reserve.
  void use_reserve() { connection_.use_reserve(); }

  // The way to keep memory in step with the store. Hooks run on the writer's thread once the writes are on
  // disk, in the order of the writes and before their callers resume. They must not throw or use the store.
  void after_commit(Hook hook) { after_commit_.hooks.push_back(std::move(hook)); }
  // The same for the memory of other coordinators, whose Follower gets the one line that `write` returns.
  // It is not called if there can be no others.
  template <class Write>
  void tell_others(const Write& write) {
    if (engine().is_shared) after_commit_.events.append(write()).push_back('\n');
  }
  // For whoever commits it.
  AfterCommit take_after_commit() { return std::move(after_commit_); }

 private:
  AfterCommit after_commit_;
};

}  // namespace trimus::coordinator
