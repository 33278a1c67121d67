#include "tests/bench/measuring.h"
#include "shared/text/strings.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <stdexcept>
#include <string>

namespace trimus::bench {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples.at((samples.size() - 1) / 2) + samples.at(samples.size() / 2)) / 2;
}

double milliseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

Contender timed(int runs_per_round, std::function<void()> run) {
  return {runs_per_round, [run = std::move(run)] { return milliseconds_of(run); }};
}

std::vector<std::string> hardened_docker_run(const std::string& network) {
  return split(
      "docker run --rm --cap-drop ALL --security-opt no-new-privileges --pids-limit 100 --read-only "
      "--tmpfs /tmp:rw,nosuid,size=64m --network " +
          network,
      ' ');
}

std::vector<double> medians_in_turns(int rounds, const std::vector<Contender>& contenders) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      contenders[i].sample();
      for (int n = 0; n < contenders[i].samples_per_round; ++n) samples[i].push_back(contenders[i].sample());
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

double memory_mib(pid_t process, const char* field) {
  const std::string path = "/proc/" + std::to_string(process) + "/status";
  const std::string label = std::string(field) + ":";
  std::ifstream status(path);
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return std::stod(line.substr(label.size())) / 1024;
  }
  throw std::runtime_error(path + " has no " + field);
}

}  // namespace trimus::bench
