#pragma once

// Clients that submit, claim and finish tasks as fast as a server lets them.

#include <memory>

#include "shared/text/strings.h"
#include "tests/bench/measuring.h"
#include "tests/bench/simulated_fleet.h"
#include "tests/support/expectations.h"

namespace trimus::bench {

inline constexpr int kClients = 32;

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
  // With more than one task in a request, it submits an array.
  explicit TrimusClient(SimulatedFleet& fleet, std::size_t tasks = 1)
      : worker_(fleet.enrol()),
        tasks_(tasks),
        submit_(fleet.submit(tasks == 1 ? sample_task()
                                        : "[" + join(std::vector(tasks, sample_task()), ",") + "]")) {}

  Wire& wire() override { return worker_.calls.value(); }

  void begin_cycle() override {
    is_claiming_ = false;
    wire().send(submit_);
  }

  bool take(std::string_view input) override {
    const auto body = reply_body(input);
    if (!body) return false;
    if (std::exchange(is_claiming_, true)) {
      if (count_starts(*body) != tasks_)
        throw std::runtime_error("too few tasks started: " + std::string(*body));
      return true;
    }
    const std::vector<RunId> finished = std::exchange(held_, {});
    while (held_.size() < tasks_) held_.push_back(RunId::generate());
    wire().send(worker_.sync(finished, held_));
    return false;
  }

 private:
  SimulatedWorker worker_;
  const std::size_t tasks_;
  const std::string submit_;
  std::vector<RunId> held_;
  bool is_claiming_ = false;
};

// The clients of one instance.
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
  static constexpr std::chrono::milliseconds kSampleLength{700};

  std::vector<std::unique_ptr<Client>> clients_;
  Switchboard board_;
  Deadline end_;
  std::size_t busy_ = 0;
  std::int64_t cycles_ = 0;
};

// Cycles a second.
inline std::vector<double> rates_in_turns(const std::vector<Load*>& loads) {
  std::vector<Contender> contenders;
  contenders.reserve(loads.size());
  for (Load* load : loads)
    contenders.push_back({.samples_per_round = 2, .sample = [load] { return load->cycles_a_second(); }});
  return medians_in_turns(/*rounds=*/3, contenders);
}

}  // namespace trimus::bench
