#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <optional>

#include "worker/isolation/init/calling_thread.h"
#include "worker/isolation/init/protocol/messages.h"

// Most runtimes size their pools by sched_getaffinity(2), and Java its heap by sysinfo(2). The kernel would
// give them the host's figures, so the init gives the run's. Pinning the run would do for the first, but two
// busy runs could then share a processor while another stood idle. Nothing is enforced here.
namespace trimus::worker::init {

// Gives the result of either call, or nothing if the kernel is to answer it after all.
std::optional<std::int64_t> tell_size(const ApparentSize& size, const seccomp_data& call,
                                      const CallingThread& caller);

}  // namespace trimus::worker::init
