#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/model/log_chunk.h"
#include "shared/model/omission.h"

namespace trimus {

// Keeps a run's log within a size by leaving out its middle. The start is passed on as it comes. Near the
// limit, output is held instead, in a few mebibytes of memory of which each stream is sure of a share, and
// finish() passes on what is left of it. A log that fits comes out whole. For one thread.
class LogLimiter {
 public:
  // Notices are passed on at once, and make the log at most this much larger than its limit. A flood of them,
  // which only a peer can cause, is treated as output.
  static constexpr std::uint64_t kRoomForNotices = kMiB;
  using Sink = std::function<void(Stream stream, std::string_view bytes)>;

  // `already_logged` is the size of the log so far, for a run that is resumed.
  LogLimiter(std::uint64_t max_bytes, Sink sink, std::uint64_t already_logged = 0);

  // Redact first: a secret that is cut in two can no longer be recognised.
  void add(Stream stream, std::string_view bytes);
  // Ends the start here, before the limit. `cause` is a clause such as "the worker's disk is full".
  void end_start(const char* reason, std::string cause);
  // Whether further output would be held until finish().
  bool is_start_full() const { return room_in_start_ == 0; }
  // Passes on the end, and returns an entry for each stream that has a gap. Only notices may follow.
  std::vector<Omission> finish();

 private:
  // What is held of one stream.
  struct Held {
    std::string buffer;
    std::size_t begin = 0;      // The bytes of `buffer` before this one are gone.
    std::uint64_t taken = 0;    // How many were ever added.
    std::uint64_t dropped = 0;  // How many were left out.
    bool is_mid_line = false;   // What was passed on last did not end a line.

    std::string_view bytes() const { return std::string_view(buffer).substr(begin); }
    void remove(std::size_t count);
  };
  // The stream had been given `taken` bytes when another stream's came.
  struct StreamSwitch {
    Stream stream;
    std::uint64_t taken;
  };
  struct Cause {
    const char* reason;
    std::string clause;
  };

  void add_to_start(Stream stream, std::string_view bytes);
  void pass_on(Stream stream, std::string_view bytes);
  void hold(Stream stream, std::string_view bytes);
  void release(Stream stream, std::uint64_t up_to);
  void release_all();
  void drop(Held& held, std::size_t count);
  void drop_excess();
  void drop_partial_line(Held& held);

  const std::uint64_t max_bytes_;
  const std::size_t end_bytes_;
  const Sink sink_;
  std::uint64_t room_in_start_;
  std::uint64_t notice_bytes_ = 0;
  std::uint64_t pieces_ = 0;
  std::optional<Cause> start_ended_;
  std::map<Stream, Held> held_;
  std::size_t held_bytes_ = 0;
  std::deque<StreamSwitch> turns_;
};

}  // namespace trimus
