#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace trimus::bench {

double median(std::vector<double> samples);
double milliseconds_of(const std::function<void()>& work);

struct Contender {
  int samples_per_round = 1;
  std::function<double()> sample;
};

Contender timed(int runs_per_round, std::function<void()> run);

// `docker run`, confined much as a sandbox is, up to the image's name.
std::vector<std::string> hardened_docker_run(const std::string& network);

// The median of each contender's samples. They take turns, so that a change in the machine's load falls on
// all alike. Each turn starts with a sample that is not counted: it meets cold caches, and the clean-up after
// the turn before.
std::vector<double> medians_in_turns(int rounds, const std::vector<Contender>& contenders);

// A field of /proc/PID/status, such as "VmRSS" or its peak, "VmHWM".
double memory_mib(pid_t process, const char* field);

}  // namespace trimus::bench
