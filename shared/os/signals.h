#pragma once

#include <initializer_list>

#include "shared/os/unique_fd.h"

namespace trimus {

// Turns signals into something to read. It blocks them for good, so make it before any thread starts.
class SignalQueue {
 public:
  struct Signal {
    int number = 0;
    unsigned sender = 0;  // Its pid, or 0 for the kernel, which speaks for a terminal.
  };

  SignalQueue(std::initializer_list<int> signals);

  // Blocks until one arrives.
  Signal next() const;
  int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Whether the process was started under nohup. A SignalQueue receives even a signal that is ignored.
bool ignores_hangup();

// For a program's first line: ignores SIGPIPE, and opens /dev/null over any of 0, 1 and 2 that is closed.
void prepare_process();

// Raises the soft limit on descriptors to the hard one. Each connection needs one.
void raise_descriptor_limit();

}  // namespace trimus
