// The command of every task in a fault run. It is static, so that it runs in any container.
//
//   task MARKER LENGTH_MS STDOUT_SIZE EXIT_CODE|never STRAGGLER [RESULT_SIZE]
//
// It appends "EVENT TASK RUN MILLISECONDS" to the ledger, a file in a volume, so that what really ran is
// known without Trimus. The events are `start`, `alive`, `saved` (its artifact), `written` (all its output)
// and `finish`. With RESULT_SIZE it edits a workspace that it was sent, between `found=FINGERPRINT` and
// `edited`.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include "tests/faults/listing.h"
#include "tests/faults/task_output.h"

namespace {

namespace fs = std::filesystem;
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

void write_file(const fs::path& path, const std::string& content, std::ios::openmode mode = std::ios::out) {
  std::ofstream file(path, mode);
  file << content;
  file.close();
  if (!file.good()) throw std::runtime_error("cannot write " + path.string());
}

// The places outside the workspace's files where an earlier run could have left something.
std::vector<fs::path> hiding_places() {
  return {".git/left-behind", fs::path(variable("HOME")) / "left-behind"};
}

std::string survey_workspace() {
  try {
    trimus::faults::Listing found = trimus::faults::list_tree(fs::current_path());
    for (const fs::path& place : hiding_places()) {
      if (fs::exists(place)) found[place] = "an earlier run's";
    }
    return trimus::faults::fingerprint(found);
  } catch (const std::exception&) {
    return "unreadable";
  }
}

// results_expected() in workspaces.cpp predicts this. It fails on a full disk.
bool edit_workspace(std::size_t result_size) {
  const std::string run = variable("TRIMUS_RUN_ID");
  try {
    write_file("src/0.txt", run + "\n", std::ios::app);
    // Neither its size nor its time shows this one.
    const fs::file_time_type time = fs::last_write_time("src/1.txt");
    write_file("src/1.txt", run, std::ios::in);
    fs::last_write_time("src/1.txt", time);
    fs::remove("src/2.txt");
    for (const char* directory : {"moved", "empty", "ignored"}) fs::create_directory(directory);
    fs::rename("src/3.txt", "moved/3.txt");
    fs::permissions("src/4.txt", fs::perms::owner_exec, fs::perm_options::add);
    fs::create_symlink(run, "link");
    write_file("out/result.bin", trimus::faults::noise(run + " result", result_size));
    write_file("ignored/left-behind", run);
    for (const fs::path& place : hiding_places()) write_file(place, run);
    return true;
  } catch (const std::exception&) {
    return false;
  }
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
  if (argc != 6 && argc != 7) return kBroken;
  const bool is_held = ::unlink(in_volume("hold").c_str()) == 0;
  record("start");
  const bool was_sent_files = argc == 7;
  if (was_sent_files) {
    record("found=" + survey_workspace());
    if (edit_workspace(std::stoul(argv[6]))) record("edited");
  }
  if (is_held) await_release();
  if (std::string_view(argv[5]) == "true") leave_straggler();
  if (!was_sent_files && save_artifact()) record("saved");
  write_over(milliseconds(std::stoi(argv[2])),
             trimus::faults::output_of(variable("TRIMUS_RUN_ID"), std::stoul(argv[3])));
  record("written");
  if (std::string_view(argv[4]) == "never") linger(100ms);
  record("finish");
  return std::stoi(argv[4]);
}
