#pragma once

#include <fcntl.h>

#include <map>

#include "coordinator/offhost/job.h"
#include "shared/os/files.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

struct Crash {};

// What is durable of a run. It outlives a Crash.
class StoredJob final : public Job {
 public:
  const JobFacts& facts() const override { return facts_; }
  std::stop_token stop_token() const override { return stop_.get_token(); }
  std::stop_token detach_token() const override { return {}; }
  std::optional<StopCause> stop_cause() const override {
    return stop_.stop_requested() ? std::optional(StopCause::cancelled) : std::nullopt;
  }
  void conceal(const std::string& /*name*/, const std::string& /*value*/) override {}
  const Redactor& redactor() const override { return redactor_; }
  void omit(Omission omission) override { omissions.push_back(std::move(omission)); }
  void log(Stream stream, std::string_view bytes) override {
    write();
    log_size_ += bytes.size();
    if (stream == Stream::out) out += bytes;
  }
  std::uint64_t log_size() const override { return log_size_; }
  const std::string& state() const override { return state_; }
  void save_state(std::string state) override {
    write();
    state_ = std::move(state);
  }
  UniqueFd fetch_workspace(const std::string& sha256) override {
    return memory_file("stored", files.at(sha256));
  }
  UniqueFd scratch_file() override { return open_file(scratch_.path() / "f", O_RDWR | O_CREAT | O_TRUNC); }
  void store_file(FileKind /*kind*/, int fd) override { patch = protocol::read_part(fd, 0); }

  TaskSpec& spec() { return facts_.spec; }
  void cancel() { stop_.request_stop(); }

  std::map<std::string, std::string> files;  // By SHA-256.
  int writes_before_crash = -1;
  std::string out;
  std::string patch;
  std::vector<Omission> omissions;

 private:
  void write() {
    if (writes_before_crash-- == 0) throw Crash();
  }

  JobFacts facts_{.company = CompanyId::initial(), .task = TaskId::generate(), .run = RunId::generate()};
  const Redactor redactor_;
  TemporaryDirectory scratch_;
  std::stop_source stop_;
  std::uint64_t log_size_ = 0;
  std::string state_;
};

}  // namespace trimus::coordinator
