// Durable submit, claim and finish cycles a second, beside beanstalkd and Redis streams.
//
// Each client submits a task, then finishes the one that it holds and claims the next in one round trip, and
// does so again. A Trimus client also confirms its claim, which is a third round trip and a third write.

#include <SQLiteCpp/Database.h>
#include <fmt/core.h>

#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/bench/simulated_fleet.h"
#include "tests/support/expectations.h"

namespace trimus::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kClients = 32;
constexpr int kRounds = 3;
constexpr int kSamplesPerRound = 2;
constexpr auto kSampleLength = 700ms;

class Client {
 public:
  virtual ~Client() = default;
  virtual Wire& wire() = 0;
  virtual void begin_cycle() = 0;
  // Takes all that has come of a reply, and says whether the cycle is over.
  virtual bool take(std::string_view input) = 0;
};

class TrimusClient final : public Client {
 public:
  explicit TrimusClient(SimulatedFleet& fleet)
      : worker_(fleet.enrol()), submit_(fleet.submit(sample_task())) {}

  Wire& wire() override { return worker_.calls; }

  void begin_cycle() override {
    replies_ = 0;
    wire().send(submit_);
  }

  bool take(std::string_view input) override {
    const auto body = reply_body(input);
    if (!body) return false;
    ++replies_;
    if (replies_ == 1) wire().send(held_ ? worker_.finish_and_claim(*held_) : worker_.claim(0s));
    if (replies_ == 2) wire().send(worker_.confirm(held_.emplace(RunId::generate()), *body));
    return replies_ == 3;
  }

 private:
  SimulatedWorker worker_;
  const std::string submit_;
  std::optional<RunId> held_;
  int replies_ = 0;
};

// Both peers take lines of text, and end a claim's reply with the task.
struct Dialect {
  std::string submit;
  std::string_view submitted;  // How its reply starts.
  std::string claim;
  std::string (*finish)(std::string_view id);
  std::string_view finished;
  std::string_view (*id_in)(std::string_view claimed);
};

class PeerClient final : public Client {
 public:
  PeerClient(std::uint16_t port, Dialect dialect) : wire_(port), dialect_(std::move(dialect)) {}

  Wire& wire() override { return wire_; }

  void begin_cycle() override {
    is_claiming_ = false;
    wire_.send(dialect_.submit);
  }

  bool take(std::string_view input) override {
    if (!input.ends_with(is_claiming_ ? std::string_view(task_line_) : "\r\n")) return false;
    if (!is_claiming_) {
      expect(input, dialect_.submitted);
      is_claiming_ = true;
      wire_.send(finish_ + dialect_.claim);
      return false;
    }
    if (!finish_.empty()) expect(input, dialect_.finished);
    finish_ = dialect_.finish(dialect_.id_in(input));
    return true;
  }

 private:
  static void expect(std::string_view input, std::string_view start) {
    if (!input.starts_with(start)) throw std::runtime_error("a peer answered " + quote(input));
  }

  Wire wire_;
  const Dialect dialect_;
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
          .claim = redis_command({"XREADGROUP", "GROUP", "workers", std::to_string(client), "COUNT", "1",
                                  "STREAMS", "tasks", ">"}),
          .finish = [](std::string_view id) { return redis_command({"XACK", "tasks", "workers", id}); },
          .finished = ":1\r\n",
          .id_in =
              [](std::string_view claimed) {
                return between(claimed.substr(claimed.find("tasks\r\n*1\r\n*2\r\n$") + 16), "\n", '\r');
              }};
}

// The clients of one server.
class Load {
 public:
  void add(std::unique_ptr<Client> owned) {
    Client& client = *clients_.emplace_back(std::move(owned));
    board_.add(client.wire(), [this, &client](std::string_view input) {
      if (!client.take(input)) return;
      ++cycles_;
      if (Clock::now() < end_) return client.begin_cycle();
      --busy_;
    });
  }

  double cycles_a_second() {
    const std::int64_t before = cycles_;
    const double milliseconds = milliseconds_of([&] {
      end_ = Clock::now() + kSampleLength;
      busy_ = clients_.size();
      for (const auto& client : clients_) client->begin_cycle();
      while (busy_ > 0) {
        if (!board_.serve(Clock::now() + test::kPatience))
          throw std::runtime_error("a server stopped answering");
      }
    });
    return static_cast<double>(cycles_ - before) * 1000 / milliseconds;
  }

  // Each client still holds its last task.
  std::int64_t finished() const { return cycles_ - std::ssize(clients_); }

 private:
  std::vector<std::unique_ptr<Client>> clients_;
  Switchboard board_;
  Deadline end_;
  std::size_t busy_ = 0;
  std::int64_t cycles_ = 0;
};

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
  const std::uint16_t port_ = free_port();
  test::BackgroundProcess process_;
};

std::vector<Row> measure() {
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
    trimus.add(std::make_unique<TrimusClient>(fleet));
    beanstalkd.add(std::make_unique<PeerClient>(beanstalkd_server.port(), beanstalkd_dialect()));
    redis.add(std::make_unique<PeerClient>(redis_server.port(), redis_dialect(i)));
  }
  const auto contender = [](Load& load) {
    return Contender{kSamplesPerRound, [&load] { return load.cycles_a_second(); }};
  };
  const std::vector<double> rates =
      medians_in_turns(kRounds, {contender(trimus), contender(beanstalkd), contender(redis)});

  SQLite::Database store(instance.directory() / "coordinator/trimus.db", SQLite::OPEN_READONLY);
  if (store.execAndGet("SELECT COUNT(*) FROM tasks WHERE state = 'succeeded'").getInt64() !=
      trimus.finished())
    throw std::runtime_error("the store does not hold one succeeded task for each cycle");
  return {{.what = "Durable cycles, 32 clients",
           .unit = "cycles/s",
           .trimus = rates.at(0),
           .peer = {"beanstalkd -f0", rates.at(1)},
           .reach = Reach::at_least_times,
           .bound = 1.25,
           .others = {{"Redis streams", rates.at(2)}}}};
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
