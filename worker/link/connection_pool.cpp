#include "worker/link/connection_pool.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/log/log.h"

namespace trimus::worker {

using ServerList = std::vector<http::ClientOptions>;

ConnectionPool::ConnectionPool(ServerList servers, Clock::duration longest_spare)
    : longest_spare_(longest_spare), servers_(std::make_shared<const ServerList>(std::move(servers))) {
  idle_.push_back({std::make_unique<http::Client>(servers_->front())});
}

Json ConnectionPool::post(std::string_view path, const Json& body, const std::stop_token& stop,
                          std::optional<std::chrono::milliseconds> timeout) {
  Json reply;
  lend(
      [&](http::Client& client) {
        if (timeout) client.set_read_timeout(*timeout);
        reply = client.post(path, body);
      },
      stop);
  return reply;
}

void ConnectionPool::lend(const std::function<void(http::Client&)>& call, const std::stop_token& stop) {
  Loan loan = borrow();
  loan.client->set_read_timeout(loan.made_with->front().read_timeout);
  try {
    const auto interrupt = [&] { loan.client->interrupt(); };
    const std::stop_callback on_stop(stop, interrupt);
    const std::stop_callback on_move(loan.abandoned, interrupt);
    call(*loan.client);
  } catch (const http::Unreachable&) {
    if (!stop.stop_requested()) move_on(loan);
    throw;
  } catch (const http::Error& refusal) {
    if (refusal.is_outage()) move_on(loan);
    throw;
  }
  // An interrupted client is of no further use, and one whose call failed is dropped by the exception.
  if (!stop.stop_requested()) give_back(std::move(loan));
}

void ConnectionPool::use(const http::TlsIdentity& identity, const std::string& trusted_pem) {
  const std::lock_guard lock(mutex_);
  auto servers = std::make_shared<ServerList>(*servers_);
  for (http::ClientOptions& server : *servers) {
    server.identity = identity;
    server.trusted_pem = trusted_pem;
  }
  auto first = std::make_unique<http::Client>(servers->front());
  servers_ = std::move(servers);
  idle_.clear();
  idle_.push_back({std::move(first)});
}

ConnectionPool::Loan ConnectionPool::borrow() {
  std::unique_lock lock(mutex_);
  Loan loan{.made_with = servers_, .abandoned = abandon_.get_token()};
  if (idle_.empty()) {
    lock.unlock();
    loan.client = std::make_unique<http::Client>(loan.made_with->front());
  } else {
    loan.client = std::move(idle_.back().client);
    idle_.pop_back();
  }
  return loan;
}

void ConnectionPool::give_back(Loan loan) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::erase_if(idle_, [&](const Spare& spare) { return now - spare.since > longest_spare_; });
  if (loan.made_with == servers_) idle_.push_back({std::move(loan.client), now});
}

void ConnectionPool::move_on(const Loan& failed) {
  const std::lock_guard lock(mutex_);
  if (failed.abandoned.stop_requested()) return;
  // Behind a balancer, a new connection may reach another server.
  idle_.clear();
  if (servers_->size() == 1) return;
  auto servers = std::make_shared<ServerList>(*servers_);
  std::ranges::rotate(*servers, servers->begin() + 1);
  log::debug("turning to {}", servers->front().url.str());
  servers_ = std::move(servers);
  std::exchange(abandon_, {}).request_stop();
}

}  // namespace trimus::worker
