#pragma once

#include <map>
#include <string>

#include "tests/faults/history.h"

namespace trimus::faults {

struct Tally {
  std::size_t inflicted = 0;
  std::size_t bit = 0;
};

// By kind and side, as in "freeze worker". A kill or a freeze bit if the host had a run open.
std::map<std::string, Tally> tally_faults(const History& history);

// The figures of a run, as lines of text.
std::string summarise(const History& history);

}  // namespace trimus::faults
