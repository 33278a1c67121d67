#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"

namespace trimus::cli {

// One of the two programs that are installed beside this one, run as a child with its stderr in a file. The
// kernel kills it when the thread that made it ends, so make it on the main thread.
class Daemon {
 public:
  // `argv` starts with the program's bare name.
  Daemon(const std::vector<std::string>& argv, const Environment& environment, fs::path log);

  // Waits for a line on its stdout that starts with `prefix`, and returns the rest of it. Nothing if
  // `interrupt_fd` becomes readable first. Throws if the program ends or takes too long.
  std::optional<std::string> await_line(std::string_view prefix, int interrupt_fd);

  ChildProcess& process() { return process_; }
  // Repeats the end of its log on stderr, and throws.
  [[noreturn]] void fail(std::string_view what) const;

 private:
  std::string name_;
  fs::path log_;
  Pipe output_;
  ChildProcess process_;
};

// main() calls this first. A Daemon starts as a copy of this program, which ties its life to its parent's and
// then becomes the real one. In that copy the call does not return.
void become_daemon_if_asked(std::span<char*> words);

}  // namespace trimus::cli
