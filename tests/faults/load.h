#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <set>
#include <string>

#include "tests/faults/fleet.h"
#include "tests/faults/uploader.h"

namespace trimus::faults {

// The client of a fault run, on a thread of its own. It uploads, submits, repeats and cancels as planned,
// tries every call again until it is answered, and notes how it first sees each task end.
class Load {
 public:
  Load(const Fleet& fleet, const std::vector<TaskPlan>& plans);
  ~Load() { stopping_ = true; }

  // How many tasks it may have submitted.
  void allow(std::size_t tasks) { allowed_ = tasks; }
  std::size_t submitted() const { return submitted_; }
  std::size_t ended() const { return ended_; }
  // It has done all that was planned and seen every task end, or it has failed.
  bool is_done() const;
  // Stops it, and gives up what it was told. Throws if it has failed.
  void record_in(History& history);

 private:
  void run(Submitters& submitters);
  void submit_next(Submitters& submitters);
  void repeat(http::Client& tapped, const std::string& key);
  void look_for_endings(http::Client& direct);
  Json request_for(const std::string& key) const;
  // Notes a refusal before passing it on.
  Json write(http::Client& client, const std::string& path, const Json& body);

  const Fleet& fleet_;
  const std::vector<TaskPlan>& plans_;
  std::map<std::string, Submission> submissions_;
  std::vector<Span> refusals_;
  Uploader uploader_;
  std::map<std::string, Json> workspaces_;        // By key.
  std::map<std::string, std::string> open_keys_;  // By the id of a task that has not been seen to end.
  std::multimap<Deadline, std::function<void()>> errands_;
  std::atomic<std::size_t> allowed_ = 0;
  std::atomic<std::size_t> submitted_ = 0;
  std::atomic<std::size_t> ended_ = 0;
  std::atomic<bool> stopping_ = false;
  std::future<void> thread_;
};

// Every task that the coordinator has, with its runs and their logs, and the results of those among
// `submissions` that were sent files.
std::vector<StoredTask> read_store(http::Client& api, const std::set<std::string>& except,
                                   const std::map<std::string, Submission>& submissions = {});

}  // namespace trimus::faults
