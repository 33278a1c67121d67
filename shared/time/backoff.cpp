#include "shared/time/backoff.h"

#include <algorithm>
#include <random>

namespace trimus {

std::chrono::milliseconds Backoff::next() {
  std::random_device entropy;
  const auto delay = std::uniform_int_distribution(ceiling_.count() / 2, ceiling_.count())(entropy);
  ceiling_ = std::min(ceiling_ * 2, longest_);
  return std::chrono::milliseconds(delay);
}

}  // namespace trimus
