#pragma once

#include <stdexcept>

namespace trimus {

// Something a person or another program supplied is wrong. The message names the cause and the remedy, and
// is safe to show to whoever supplied it. The API answers it with a 400, and a command prints it.
class InvalidInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace trimus
