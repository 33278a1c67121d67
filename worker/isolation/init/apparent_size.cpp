#include "worker/isolation/init/apparent_size.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace trimus::worker::init {
namespace {

std::optional<std::int64_t> tell_processors(std::uint64_t most, const seccomp_data& call,
                                            const CallingThread& caller) {
  // A program may pin itself to those that it was told of, so not every run is told of the same.
  static const auto first = static_cast<std::size_t>(std::max(::sched_getcpu(), 0));
  const auto thread = static_cast<pid_t>(call.args[0]);
  cpu_set_t allowed{};
  const long length =
      ::syscall(SYS_sched_getaffinity, thread == 0 ? caller.id() : thread,
                std::min<std::size_t>(static_cast<unsigned>(call.args[1]), sizeof allowed), &allowed);
  if (length < 0) return std::nullopt;
  std::uint64_t seen = 0;
  for (std::size_t step = 0; step < CPU_SETSIZE; ++step) {
    const std::size_t processor = (first + step) % CPU_SETSIZE;
    if (CPU_ISSET(processor, &allowed) && ++seen > most) CPU_CLR(processor, &allowed);
  }
  caller.write_bytes(call.args[2],
                     std::as_bytes(std::span(&allowed, 1)).first(static_cast<std::size_t>(length)));
  return length;
}

std::optional<std::int64_t> tell_memory(std::uint64_t most, const seccomp_data& call,
                                        const CallingThread& caller) {
  struct sysinfo host{};
  if (::sysinfo(&host) != 0) return std::nullopt;
  host.totalram = std::min(host.totalram, most / host.mem_unit);
  for (auto* part : {&host.freeram, &host.sharedram, &host.bufferram}) *part = std::min(*part, host.totalram);
  caller.write_bytes(call.args[0], std::as_bytes(std::span(&host, 1)));
  return 0;
}

}  // namespace

std::optional<std::int64_t> tell_size(const ApparentSize& size, const seccomp_data& call,
                                      const CallingThread& caller) {
  try {
    return call.nr == SYS_sysinfo ? tell_memory(size.memory, call, caller)
                                  : tell_processors(size.processors, call, caller);
  } catch (const ThreadHidden&) {
    return std::nullopt;
  }
}

}  // namespace trimus::worker::init
