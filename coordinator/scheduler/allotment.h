#pragma once

#include <cstdint>

#include "shared/model/placement.h"

namespace trimus::coordinator {

// What a run keeps from the other runs on its host, or what a host has left. Only memory that a task asks for
// counts: a host's default is a bound for the one run, and no promise to it.
struct Allotment {
  int gpus = 0;
  std::int64_t memory = 0;

  static Allotment of(const Requirements& needs) {
    return {needs.gpus, static_cast<std::int64_t>(needs.limits.memory.value_or(0))};
  }

  bool is_empty() const { return gpus == 0 && memory == 0; }
  // `free` may be overdrawn, which stands in the way only of those that want some of it.
  bool has_gpus_in(const Allotment& free) const { return gpus == 0 || gpus <= free.gpus; }
  bool has_memory_in(const Allotment& free) const { return memory == 0 || memory <= free.memory; }
  bool fits_in(const Allotment& free) const { return has_gpus_in(free) && has_memory_in(free); }
  // Whether smaller tasks could keep taking what it lacks. Nothing is smaller than one GPU.
  bool could_starve_with(const Allotment& free) const {
    return (gpus > 1 && !has_gpus_in(free)) || !has_memory_in(free);
  }

  Allotment& operator-=(const Allotment& taken) {
    gpus -= taken.gpus;
    memory -= taken.memory;
    return *this;
  }
};

}  // namespace trimus::coordinator
