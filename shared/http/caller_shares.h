#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "shared/clock.h"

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

  explicit CallerShares(std::size_t share) : share_(share) {}

  // Nothing if there is no room by the deadline. A caller who holds nothing can take any amount.
  std::unique_ptr<Holding> take(const std::string& caller, std::size_t amount, Deadline deadline);
  std::size_t share() const { return share_; }

 private:
  const std::size_t share_;
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::map<std::string, std::size_t> held_;
};

}  // namespace trimus::http
