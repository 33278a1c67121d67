#pragma once

#include <condition_variable>
#include <cstddef>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "shared/time/clock.h"

namespace trimus::http {

// Keeps one caller, hostile or just leaky, from taking all of something. Any thread may call it.
class CallerShares {
 public:
  // What was taken counts until this is destroyed.
  class Holding {
   public:
    Holding(CallerShares& shares, std::string caller, std::size_t amount)
        : shares_(shares), caller_(std::move(caller)), amount_(amount) {}
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding() { keep_at_most(0); }

    void keep_at_most(std::size_t amount);

   private:
    CallerShares& shares_;
    const std::string caller_;
    std::size_t amount_;
  };

  // Past `total` for all callers together, each can still have `floor`, so that a few cannot starve the rest.
  explicit CallerShares(std::size_t share, std::size_t total = std::numeric_limits<std::size_t>::max(),
                        std::size_t floor = 0)
      : share_(share), total_(total), floor_(floor) {}

  // Nothing if there is no room by the deadline. More than a share goes only to a caller who holds nothing.
  std::unique_ptr<Holding> take(const std::string& caller, std::size_t amount, Deadline deadline);
  std::size_t share() const { return share_; }

 private:
  const std::size_t share_;
  const std::size_t total_;
  const std::size_t floor_;
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::map<std::string, std::size_t> held_;
  std::size_t held_by_all_ = 0;
};

}  // namespace trimus::http
