// The command of every task in a fault run. It is static, so that it runs in any container.
//
//   task MARKER LENGTH_MS STDOUT_SIZE EXIT_CODE|never STRAGGLER
//
// It appends "EVENT TASK RUN MILLISECONDS" to the ledger, a file in a volume, so that what really ran is
// known without Trimus. The events are `start`, `alive`, `saved` (its artifact), `written` (all its output)
// and `finish`.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "tests/faults/task_output.h"

namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr int kBroken = 99;
// Nothing runs for ever, even if both Trimus and the harness fail to end it.
constexpr auto kLongestLife = 30min;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) std::_Exit(kBroken);
  return value;
}

void write_whole(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0) std::_Exit(kBroken);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::string in_volume(const char* name) { return variable("TRIMUS_VOLUME_LEDGER") + "/" + name; }

void record(const std::string& event) {
  static const std::string subject = variable("TRIMUS_TASK_ID") + " " + variable("TRIMUS_RUN_ID");
  static const int ledger = ::open(in_volume("ledger").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const auto now = std::chrono::floor<milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  write_whole(ledger, event + " " + subject + " " + std::to_string(now.count()) + "\n");
}

[[noreturn]] void linger(milliseconds interval) {
  for (milliseconds lived{}; lived < kLongestLife; lived += interval) {
    record("alive");
    std::this_thread::sleep_for(interval);
  }
  std::_Exit(kBroken);
}

// A child that leaves the session, ignores SIGTERM and outlives its parent.
void leave_straggler() {
  const pid_t child = ::fork();
  if (child < 0) std::_Exit(kBroken);
  if (child > 0) return;
  ::setsid();
  std::signal(SIGTERM, SIG_IGN);
  linger(10ms);
}

void await_release() {
  for (milliseconds lived{}; ::access(in_volume("release").c_str(), F_OK) != 0; lived += 20ms) {
    if (lived > kLongestLife) std::_Exit(kBroken);
    std::this_thread::sleep_for(20ms);
  }
}

// It fails where there is no workspace, and on a full disk.
bool save_artifact() {
  std::ofstream artifact("/workspace/artifact");
  artifact << variable("TRIMUS_RUN_ID");
  artifact.close();
  return artifact.good();
}

void write_over(milliseconds length, const trimus::faults::TaskOutput& output) {
  const auto slices = static_cast<std::size_t>(std::clamp<std::int64_t>(length / 50ms, 1, 20));
  for (std::size_t i = 0; i < slices; ++i) {
    const auto slice = [&](std::string_view all) {
      const std::size_t from = all.size() * i / slices;
      return all.substr(from, all.size() * (i + 1) / slices - from);
    };
    write_whole(STDOUT_FILENO, slice(output.out));
    write_whole(STDERR_FILENO, slice(output.err));
    std::this_thread::sleep_for(length / slices);
    record("alive");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return kBroken;
  const bool is_held = ::unlink(in_volume("hold").c_str()) == 0;
  record("start");
  if (is_held) await_release();
  if (std::string_view(argv[5]) == "true") leave_straggler();
  if (save_artifact()) record("saved");
  write_over(milliseconds(std::stoi(argv[2])),
             trimus::faults::output_of(variable("TRIMUS_RUN_ID"), std::stoul(argv[3])));
  record("written");
  if (std::string_view(argv[4]) == "never") linger(100ms);
  record("finish");
  return std::stoi(argv[4]);
}
