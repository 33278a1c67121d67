#include "worker/link/connection_pool.h"

#include <nlohmann/json.hpp>

#include "certs/authority.h"
#include "coordinator/http/server/server.h"
#include "shared/os/signals.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

// A server with room for two connections, so that a newcomer shows whether the pool holds both.
class SpareConnections : public testing::Test {
 protected:
  SpareConnections() {
    prepare_process();
    server_.route("POST", "/call", [](http::Request& request) {
      request.mark_authenticated("worker");
      return http::json_response({{"size", request.read_body(100).size()}});
    });
    server_.start();
  }

  http::ClientOptions options() const {
    return {.url = {{"127.0.0.1", server_.port()}}, .trusted_pem = authority_.certificate_pem()};
  }

  static void open_two(ConnectionPool& pool) {
    pool.lend(
        [&](http::Client& first) {
          first.post("/call", Json::object());
          pool.post("/call", Json::object(), {});
        },
        {});
  }

  bool has_room_after_a_call(ConnectionPool& pool) const {
    pool.post("/call", Json::object(), {});
    try {
      http::Client(options()).post("/call", Json::object());
      return true;
    } catch (const http::Unreachable&) {
      return false;
    }
  }

  const certs::Authority authority_ = certs::Authority::create(wall_now());
  http::Server server_{{.listen = {"127.0.0.1", 0},
                        .identity = authority_.issue_server({"127.0.0.1"}, wall_now(), 1h),
                        .max_connections = 2}};
};

TEST_F(SpareConnections, AreKeptForAWhile) {
  ConnectionPool pool({options()}, 1h);
  open_two(pool);
  EXPECT_FALSE(has_room_after_a_call(pool));
}

TEST_F(SpareConnections, AreClosedOnceTheyHaveLongBeenSpare) {
  ConnectionPool pool({options()}, 100ms);
  open_two(pool);
  EXPECT_TRUE(test::eventually([&] { return has_room_after_a_call(pool); }));
}

}  // namespace
}  // namespace trimus::worker
