// Connections that never authenticate, on each of the coordinator's listeners.
#include <sys/resource.h>

#include <thread>

#include "certs/authority.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "tests/limits/capped_instance.h"
#include "tests/limits/raw_connection.h"

namespace trimus::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kCrowd = 500;

struct Listener {
  std::uint16_t port = 0;
  bool uses_tls = true;
};

// Connections that are stuck at each stage of a request in equal numbers. At each, half send a byte now and
// then, and half nothing.
class Crowd {
 public:
  explicit Crowd(const std::vector<Listener>& listeners) {
    for (const Listener& listener : listeners) {
      for (std::size_t i = 0; i < kCrowd; ++i)
        connections_.push_back(stuck_at(listener, static_cast<Stage>(i / 2 % kStages), i % 2 == 0));
    }
    dribbler_ = std::thread([this] {
      do {
        for (std::size_t i = 0; i < connections_.size(); i += 2) connections_[i].send_some("x");
      } while (!done_.wait_until(Clock::now() + 300ms));
    });
  }
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  ~Crowd() {
    done_.set();
    dribbler_.join();
  }

  std::size_t still_open() const {
    return connections_.size() -
           static_cast<std::size_t>(std::ranges::count_if(connections_, &RawConnection::has_answer));
  }

 private:
  enum class Stage { before_handshake, after_handshake, in_head, in_body };
  static constexpr std::size_t kStages = 4;

  static RawConnection stuck_at(const Listener& listener, Stage stage, bool dribbles) {
    RawConnection connection(listener.port);
    if (listener.uses_tls && stage == Stage::before_handshake) {
      // The start of a record of 16 KiB, for a hello that never ends.
      if (dribbles) connection.send(std::string_view("\x16\x03\x01\x40\x00", 5));
      return connection;
    }
    if (listener.uses_tls) connection.start_tls();
    const std::string origin = listener.uses_tls ? "https://127.0.0.1" : "http://127.0.0.1";
    const std::string head = "POST /v1/console/sessions HTTP/1.1\r\nHost: 127.0.0.1\r\nOrigin: " + origin;
    if (stage == Stage::in_head) connection.send(head + "\r\nA: ");
    if (stage == Stage::in_body) connection.send(head + "\r\nContent-Length: 60000\r\n\r\n{");
    return connection;
  }

  std::vector<RawConnection> connections_;
  EventFd done_;
  std::thread dribbler_;
};

class Strangers : public CappedInstance {
 protected:
  // The deadline is put off, so that a worker gets in beside the crowd, and not after it.
  void start_with_a_run_under_way() {
    const auto identity = certs::Authority::create(wall_now()).issue_server({"127.0.0.1"}, wall_now(), 1h);
    replace_file(directory() / "cert.pem", identity.certificate_pem);
    replace_file(directory() / "key.pem", identity.key_pem);
    start(384 * kMiB, R"(
        limits.unauthenticated_seconds = "1h"
        public = { listen = "127.0.0.1:0", url = "https://127.0.0.1:0", cert_file = "cert.pem", key_file = "key.pem" })");
    instance().add_worker({.name = "early", .config = "tags = ['early']\nslots = 2"});
    held_ = instance().submit_script("echo began; exec sleep 600", {"--tag", "early"});
    ASSERT_TRUE(instance().await_output(held_, "began"));
  }

  std::vector<Listener> listeners() {
    const auto number_in = [](const std::string& text) {
      return static_cast<std::uint16_t>(std::stoi(text));
    };
    constexpr std::string_view kAnnouncement = "A2A clients at https://127.0.0.1:";
    const std::string log = instance().coordinator().err();
    return {{port()},
            {number_in(log.substr(log.find(kAnnouncement) + kAnnouncement.size()))},
            {number_in(read_file(instance().state() / "console.port")), false}};
  }

  void expect_workers_to_be_served() {
    instance().add_worker({.name = "late", .config = "tags = ['late']"});
    for (const char* tag : {"late", "early"})
      EXPECT_EQ(instance().run_script("echo served", {"--tag", tag}).out, "served\n") << tag;

    // The cancel reaches the early worker over a poll that it has held all along.
    instance().must({"cancel", held_});
    const Json task = instance().await_end(held_);
    EXPECT_EQ(task.at("state"), "cancelled");
    EXPECT_EQ(task.at("runs").size(), 1U);
  }

  static int health_at(const Listener& listener) {
    RawConnection connection(listener.port);
    if (listener.uses_tls) connection.start_tls();
    connection.send("GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
    return connection.await_reply().status;
  }

 private:
  std::string held_;
};

TEST_F(Strangers, FiveHundredOnEachListenerLockNobodyOut) {
  start_with_a_run_under_way();
  const Crowd crowd(listeners());
  expect_workers_to_be_served();
  for (const Listener& listener : listeners()) EXPECT_EQ(health_at(listener), 200);
  EXPECT_EQ(crowd.still_open(), 3 * kCrowd);
}

TEST_F(Strangers, CannotTakeEveryDescriptor) {
  start_with_a_run_under_way();
  const rlimit few{1024, 1024};
  checked(::prlimit(instance().coordinator().pid(), RLIMIT_NOFILE, &few, nullptr), "limit descriptors");
  const Crowd crowd(listeners());
  expect_workers_to_be_served();
  for (const Listener& listener : listeners()) EXPECT_EQ(health_at(listener), 200);
  EXPECT_GT(crowd.still_open(), 0U);
}

TEST_F(Strangers, CannotTakeEveryThread) {
  start_with_a_run_under_way();
  cap(instance().coordinator(), {.pids_limit = 200});
  const Crowd crowd({Listener{port()}});
  expect_workers_to_be_served();
  EXPECT_GT(crowd.still_open(), 0U);
  EXPECT_LT(crowd.still_open(), kCrowd);
}

}  // namespace
}  // namespace trimus::test
