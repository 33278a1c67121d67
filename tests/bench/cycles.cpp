// Durable submit, claim and finish cycles a second, beside beanstalkd and Redis streams.
//
// Each client submits a task, then finishes the one that it holds and claims the next in one round trip, and
// does so again. With 16 tasks in a request, the peers get 16 commands at once.

#include <SQLiteCpp/Database.h>
#include <fmt/core.h>

#include "shared/text/strings.h"
#include "tests/bench/cycle_load.h"
#include "tests/bench/row.h"
#include "tests/support/expectations.h"
#include "tests/support/loopback.h"

namespace trimus::bench {
namespace {

// Both peers take lines of text, and end a claim's reply with the task.
struct Dialect {
  std::string submit;
  std::string_view submitted;  // How its reply starts.
  std::size_t submitted_lines = 1;
  std::string claim;
  std::string (*finish)(std::string_view id);
  std::string_view finished;
  std::string_view (*id_in)(std::string_view claimed);
};

std::size_t count_of(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

class PeerClient final : public Client {
 public:
  PeerClient(std::uint16_t port, Dialect dialect, std::size_t tasks)
      : wire_(port), dialect_(std::move(dialect)), tasks_(tasks) {}

  Wire& wire() override { return wire_; }

  void begin_cycle() override {
    is_claiming_ = false;
    wire_.send(repeated(dialect_.submit));
  }

  bool take(std::string_view input) override {
    if (!is_claiming_) {
      expect(input, dialect_.submitted);
      if (!input.ends_with("\r\n") || count_of("\r\n", input) < tasks_ * dialect_.submitted_lines)
        return false;
      is_claiming_ = true;
      wire_.send(finish_ + repeated(dialect_.claim));
      return false;
    }
    if (count_of(task_line_, input) < tasks_) return false;
    if (!std::exchange(finish_, {}).empty()) expect(input, dialect_.finished);
    for (; !input.empty(); input.remove_prefix(input.find(task_line_) + task_line_.size()))
      finish_ += dialect_.finish(dialect_.id_in(input));
    return true;
  }

 private:
  static void expect(std::string_view input, std::string_view start) {
    if (!input.starts_with(start)) throw std::runtime_error("a peer answered " + quote(input));
  }
  std::string repeated(const std::string& command) const { return join(std::vector(tasks_, command), ""); }

  Wire wire_;
  const Dialect dialect_;
  const std::size_t tasks_;
  const std::string task_line_ = sample_task() + "\r\n";
  std::string finish_;
  bool is_claiming_ = false;
};

std::string_view between(std::string_view text, std::string_view before, char after) {
  text = text.substr(text.find(before)).substr(before.size());
  return text.substr(0, text.find(after));
}

Dialect beanstalkd_dialect() {
  return {.submit = fmt::format("put 0 0 120 {}\r\n{}\r\n", sample_task().size(), sample_task()),
          .submitted = "INSERTED",
          .claim = "reserve\r\n",
          .finish = [](std::string_view id) { return fmt::format("delete {}\r\n", id); },
          .finished = "DELETED",
          .id_in = [](std::string_view claimed) { return between(claimed, "RESERVED ", ' '); }};
}

std::string redis_command(std::initializer_list<std::string_view> words) {
  std::string command = fmt::format("*{}\r\n", words.size());
  for (const std::string_view word : words) command += fmt::format("${}\r\n{}\r\n", word.size(), word);
  return command;
}

Dialect redis_dialect(int client) {
  return {.submit = redis_command({"XADD", "tasks", "*", "task", sample_task()}),
          .submitted = "$",
          .submitted_lines = 2,
          .claim = redis_command({"XREADGROUP", "GROUP", "workers", std::to_string(client), "COUNT", "1",
                                  "STREAMS", "tasks", ">"}),
          .finish = [](std::string_view id) { return redis_command({"XACK", "tasks", "workers", id}); },
          .finished = ":1\r\n",
          .id_in =
              [](std::string_view claimed) {
                return between(claimed.substr(claimed.find("tasks\r\n*1\r\n*2\r\n$") + 16), "\n", '\r');
              }};
}

// `line` has {0} for the server's directory and {1} for its port.
class PeerServer {
 public:
  explicit PeerServer(const char* line)
      : process_({.argv = split(fmt::format(fmt::runtime(line), directory_.path().string(), port_), ' '),
                  .environment = {{"PATH", variable(current_environment(), "PATH").value_or("")}}},
                 directory_.path() / "server") {
    const auto listens = [&] {
      try {
        return Wire(port_).fd() >= 0;
      } catch (const std::system_error&) {
        return false;
      }
    };
    if (!test::eventually(listens)) throw std::runtime_error(fmt::format("`{}` does not listen", line));
  }

  std::uint16_t port() const { return port_; }

 private:
  const TemporaryDirectory directory_;
  const std::uint16_t port_ = test::LoopbackPort().port;  // It was free a moment ago.
  test::BackgroundProcess process_;
};

Row compare(const char* what, std::size_t tasks, double bound) {
  test::Instance instance;
  SimulatedFleet fleet(instance, kClients);
  const PeerServer beanstalkd_server("beanstalkd -b {0} -l 127.0.0.1 -p {1} -f0");
  const PeerServer redis_server(
      "redis-server --dir {0} --bind 127.0.0.1 --port {1} --appendonly yes --appendfsync always");
  Wire setup(redis_server.port());
  setup.send(redis_command({"XGROUP", "CREATE", "tasks", "workers", "$", "MKSTREAM"}));
  if (setup.receive() != "+OK\r\n") throw std::runtime_error("Redis did not make the stream");

  Load trimus;
  Load beanstalkd;
  Load redis;
  for (int i = 0; i < kClients; ++i) {
    trimus.add(std::make_unique<TrimusClient>(fleet, tasks));
    beanstalkd.add(std::make_unique<PeerClient>(beanstalkd_server.port(), beanstalkd_dialect(), tasks));
    redis.add(std::make_unique<PeerClient>(redis_server.port(), redis_dialect(i), tasks));
  }
  std::vector<double> rates = rates_in_turns({&trimus, &beanstalkd, &redis});
  for (double& rate : rates) rate *= static_cast<double>(tasks);

  SQLite::Database store(instance.directory() / "coordinator/trimus.db", SQLite::OPEN_READONLY);
  if (store.execAndGet("SELECT COUNT(*) FROM tasks WHERE state = 'succeeded'").getInt64() !=
      trimus.finished() * static_cast<std::int64_t>(tasks))
    throw std::runtime_error("the store does not hold one succeeded task for each cycle");
  return {.what = what,
          .unit = "cycles/s",
          .trimus = rates.at(0),
          .peer = {"beanstalkd -f0", rates.at(1)},
          .reach = Reach::at_least_times,
          .bound = bound,
          .others = {{"Redis streams", rates.at(2)}}};
}

std::vector<Row> measure() {
  return {compare("Durable cycles, 32 clients", 1, 1.25), compare("The same, 16 tasks a request", 16, 2.5)};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
