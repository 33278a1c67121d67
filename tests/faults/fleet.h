#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/faults/history.h"
#include "tests/faults/sweeper.h"
#include "tests/faults/tap.h"
#include "tests/support/instance.h"
#include "tests/support/small_disk.h"

namespace trimus::faults {

inline const std::string kTasksPath = "/v1/companies/default/tasks";

struct FleetOptions {
  int workers = 1;
  int coordinators = 1;  // Several share a PostgreSQL, in place of a small disk.
  int slots = 6;
  bool containers = false;  // On the first two workers.
  std::uint64_t coordinator_disk_bytes = std::uint64_t{64} << 20U;
  std::filesystem::path logs;  // If given, it gets the daemons' logs at the end.
  bool taps = true;            // Without them, every worker has a direct connection.
  bool short_leases = true;
};

// One submitter's connections. The first passes the tap, and takes only submissions.
struct Submitter {
  Submitter(const http::ClientOptions& to_tap, const http::ClientOptions& to_coordinator)
      : tapped(to_tap), direct(to_coordinator) {}

  http::Client tapped;
  http::Client direct;
};
using Submitters = std::deque<Submitter>;

// A real coordinator, real workers and a place for a client, each in a network namespace of its own, and the
// means to do them harm. Each daemon keeps its state on a small disk. Needs root, makes this process a
// subreaper, and must be used by the thread that made it, which alone sees those disks.
class Fleet {
 public:
  explicit Fleet(FleetOptions options);
  ~Fleet();

  void inflict(const Fault& fault);
  // A killed worker is started without a wait. False if a coordinator cannot start, for want of its store.
  bool heal(const Fault& fault);
  // A count that grows as faults of that kind take effect on that host. See InflictedFault.
  std::size_t bites(const Fault& fault) const;
  // Throws if a daemon has ended that was not killed.
  void require_daemons_alive() const;

  // Without its `workspace`, which an Uploader gives.
  Json request_for(const TaskPlan& plan) const;
  std::vector<Execution> executions() const;
  // The next task program to start then edits its workspace, and does no more until it is released.
  void hold_next_program() const { replace_file(volume() / "hold", ""); }
  void release_program() const { replace_file(volume() / "release", ""); }

  // The operator's calls, made beside the coordinator, so that no cut affects them.
  void use_api(const std::function<void(http::Client&)>& calls) const;
  Json get(const std::string& path, const http::Query& query = {}) const;
  Json post(const std::string& path, const Json& body) const;

  // Any thread may run `client` in the client's place.
  void run_client(const std::function<void(Submitters&)>& client) const;

  // So that all of the coordinator's disk can be used.
  void lift_quota() const;
  // Every coordinator must have been killed.
  StoredBytes stored_bytes() const;

  // Runs each sort of task on each worker, since a worker makes some things on first use. Returns the tasks.
  std::set<std::string> warm_up() const;
  // What an idle fleet may hold, given what it holds now.
  Census allowance() const;
  // Stops the daemons as a service manager would. Returns what is left, less the state that they keep.
  Census stop();

  test::BackgroundProcess& process(const std::string& host) const;
  Territory territory() const;
  std::vector<std::string> coordinators() const { return coordinator_names(options_.coordinators); }
  const std::string& image() const { return image_.value(); }

 private:
  struct Site {
    test::NetworkNamespace network;
    std::string address;
    test::WorkerHost* worker = nullptr;
    test::Instance* coordinator = nullptr;
    std::string worker_id;
    std::optional<Tap> tap;
    bool is_killed = false;
    bool is_full = false;
    std::size_t past_complaints = 0;  // Of its earlier processes.

    bool has_live_daemon() const { return (worker != nullptr || coordinator != nullptr) && !is_killed; }
  };

  std::filesystem::path volume() const { return sweeper_.directory() / "ledger"; }
  std::filesystem::path tmpdir() const { return sweeper_.directory() / "tmp"; }
  Site& add_site(const std::string& host);
  void start_coordinators();
  void enrol_worker(int index);
  bool restart(const std::string& host);
  void switch_cut(const Fault& fault, std::string_view verb) const;
  std::size_t complaints_about_disk(const std::string& host) const;
  void keep_logs() const;

  const FleetOptions options_;
  Sweeper sweeper_;
  std::optional<std::string> image_;
  std::map<std::string, Site> sites_;
  std::optional<test::PostgresServer> postgres_;
  std::optional<test::Database> database_;
  std::list<test::Instance> instances_;
  std::map<std::string, test::SmallDisk> disks_;
  http::ClientOptions api_;
  std::vector<std::string> tokens_;  // By submitter.
};

}  // namespace trimus::faults
