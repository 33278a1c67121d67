#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

namespace trimus::coordinator {

// Counts lengths of time in fixed buckets. Any thread may add one, for two atomic additions and no lock.
class Histogram {
 public:
  using Duration = std::chrono::microseconds;
  struct Reading {
    std::span<const Duration> bounds;
    std::vector<std::uint64_t> at_most;  // For each bound, how many did not pass it.
    std::uint64_t count = 0;
    Duration sum{};
  };

  // The bounds ascend, and outlive it.
  template <std::size_t N>
  explicit Histogram(const std::array<Duration, N>& bounds) : bounds_(bounds), buckets_(N + 1) {}

  // A negative length, as a step of the wall clock gives, counts as none.
  void add(std::chrono::nanoseconds length) {
    const Duration value = std::max(std::chrono::round<Duration>(length), Duration{});
    const auto bucket = static_cast<std::size_t>(std::ranges::lower_bound(bounds_, value) - bounds_.begin());
    buckets_[bucket].fetch_add(1, std::memory_order_relaxed);
    sum_.fetch_add(value.count(), std::memory_order_relaxed);
  }

  // The count is the buckets' own total, so the two agree even while others add.
  Reading read() const {
    Reading reading{.bounds = bounds_, .sum = Duration(sum_.load(std::memory_order_relaxed))};
    for (const auto& bucket : buckets_) {
      reading.count += bucket.load(std::memory_order_relaxed);
      if (reading.at_most.size() < bounds_.size()) reading.at_most.push_back(reading.count);
    }
    return reading;
  }

 private:
  std::span<const Duration> bounds_;
  std::vector<std::atomic<std::uint64_t>> buckets_;
  std::atomic<Duration::rep> sum_ = 0;
};

}  // namespace trimus::coordinator
