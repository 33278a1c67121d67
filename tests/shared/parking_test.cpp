// Requests that wait without a thread, and replies that wait for memory.
#include <fmt/core.h>
#include <sys/socket.h>

#include <list>

#include "coordinator/http/server/server.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "tests/support/loopback.h"

namespace trimus {
namespace {

using test::eventually;
using testing::EndsWith;
using testing::HasSubstr;

class Parking : public testing::Test {
 protected:
  Parking() {
    prepare_process();
    server_.route("GET", "/wait/:ms", [this](http::Request& request) {
      request.mark_authenticated("one");
      auto poll = std::make_shared<LongPoll>(Clock::now() +
                                             std::chrono::milliseconds(std::stoi(request.parameter("ms"))));
      const std::lock_guard lock(mutex_);
      polls_.push_back(poll);
      return http::park(poll, [this, poll]() -> std::optional<http::Response> {
        if (fails_) throw http::Error(409, "conflict", "it changed");
        if (!has_news_ && !poll->is_over()) return std::nullopt;
        return http::Response{.body = has_news_ ? "news" : "none"};
      });
    });
    server_.route("GET", "/large/:caller", [this](http::Request& request) {
      request.mark_authenticated(request.parameter("caller"));
      ++large_replies_;
      return http::Response{.body = std::string(20 * kMiB, 'x') + "end"};
    });
    server_.start();
  }

  UniqueFd ask(const std::string& path) const {
    UniqueFd socket = test::connect_to_loopback(server_.port());
    ask_again(socket, path);
    return socket;
  }
  static void ask_again(const UniqueFd& socket, const std::string& path) {
    write_all(socket.get(), "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
  }
  // Until it ends so, or the connection does.
  static std::string reply_on(const UniqueFd& socket, std::string_view end) {
    std::string reply;
    std::vector<char> buffer(kMiB);
    while (!reply.ends_with(end) && wait_readable({socket.get()}, Clock::now() + test::kPatience)) {
      const std::optional<std::size_t> size = read_some(socket.get(), buffer);
      if (size == 0U) break;
      reply.append(buffer.data(), size.value_or(0));
    }
    return reply;
  }
  std::ptrdiff_t held() {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(polls_, [](const auto& poll) { return !poll.expired(); });
  }
  void wake_all() {
    const std::lock_guard lock(mutex_);
    for (const auto& weak : polls_) {
      if (const auto poll = weak.lock()) poll->wake();
    }
  }
  static std::ptrdiff_t threads() { return std::distance(fs::directory_iterator("/proc/self/task"), {}); }

  std::mutex mutex_;
  std::vector<std::weak_ptr<LongPoll>> polls_;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> fails_ = false;
  std::atomic<int> large_replies_ = 0;
  http::Server server_{{.listen = {"127.0.0.1", 0},
                        .max_connections_per_caller = 100,
                        .transport = http::Transport::plain_on_loopback}};
};

TEST_F(Parking, HoldsNoThreadAndGoesOnAfterAWakeWithoutNews) {
  std::list<UniqueFd> clients;
  for (int i = 0; i < 100; ++i) clients.push_back(ask("/wait/600000"));
  ASSERT_TRUE(eventually([&] { return held() == 100; }));
  wake_all();
  EXPECT_TRUE(eventually([] { return threads() < 10; }));
  EXPECT_EQ(held(), 100);
  has_news_ = true;
  wake_all();
  for (const UniqueFd& client : clients) EXPECT_THAT(reply_on(client, "news"), EndsWith("\r\n\r\nnews"));
}

TEST_F(Parking, AnswersAtItsDeadlineAndTheConnectionServesAgain) {
  const UniqueFd client = ask("/wait/20");
  EXPECT_THAT(reply_on(client, "none"), EndsWith("\r\n\r\nnone"));
  ask_again(client, "/wait/600000");
  ASSERT_TRUE(eventually([&] { return held() == 1; }));
  fails_ = true;
  wake_all();
  EXPECT_THAT(reply_on(client, "}}\n"), HasSubstr("409"));
}

TEST_F(Parking, AClientThatHasGoneFreesItsPlaceAtOnce) {
  std::list<UniqueFd> clients;
  for (int i = 0; i < 100; ++i) clients.push_back(ask("/wait/600000"));
  ASSERT_TRUE(eventually([&] { return held() == 100; }));
  EXPECT_THAT(reply_on(ask("/wait/0"), "}}\n"), HasSubstr("429"));
  clients.clear();
  EXPECT_TRUE(eventually([&] { return held() == 0; }));
  EXPECT_TRUE(eventually([&] { return reply_on(ask("/wait/0"), "none").ends_with("none"); }));
}

TEST_F(Parking, ABodyIsNeverTakenForTheNextRequest) {
  const std::string hidden = "GET /large/hidden HTTP/1.1\r\nHost: localhost\r\n\r\n";
  for (const std::string& framing :
       {"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " +
            std::string(22, 'A') + "==\r\nContent-Length: " + std::to_string(hidden.size()),
        std::string("Transfer-Encoding: gzip, chunked")}) {
    const UniqueFd client = test::connect_to_loopback(server_.port());
    write_all(client.get(),
              fmt::format("GET /wait/0 HTTP/1.1\r\nHost: localhost\r\n{}\r\n\r\n{}", framing, hidden));
    ::shutdown(client.get(), SHUT_WR);
    EXPECT_TRUE(reply_on(client, "end").ends_with("none")) << framing;
  }
  EXPECT_EQ(large_replies_, 0);
}

TEST_F(Parking, UnreadRepliesHoldUpOnlyTheirOwnCallersLargeOnes) {
  std::list<UniqueFd> unread;
  for (int i = 0; i < 2; ++i) {
    unread.push_back(ask("/large/greedy"));
    ASSERT_TRUE(wait_readable({unread.back().get()}, Clock::now() + test::kPatience));
  }
  const UniqueFd third = ask("/large/greedy");
  ASSERT_TRUE(eventually([&] { return large_replies_ == 3; }));
  EXPECT_TRUE(reply_on(ask("/large/modest"), "end").ends_with("end"));
  EXPECT_FALSE(wait_readable({third.get()}, Clock::now()));
  unread.pop_front();
  EXPECT_TRUE(reply_on(third, "end").ends_with("end"));
  EXPECT_EQ(large_replies_, 5) << "the third was dropped, and made again";
}

}  // namespace
}  // namespace trimus
