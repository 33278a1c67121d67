#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/text/enum_names.h"

// What a fault run is to do. The seed decides all of it; how the programs interleave is up to the machine.
namespace trimus::faults {

using std::chrono::milliseconds;

enum class Setting { sandbox, workspace, container };

inline constexpr int kSubmitters = 3;  // The first is the operator, and the others are members.

// Files that a task is sent as layers, and edits. See workspaces.h.
struct WorkspacePlan {
  int submitter = 0;
  int project = 0;            // Decides the first layer.
  std::size_t bulk_size = 0;  // The same for all tasks of a project.
  int variation = 0;          // Decides the difference.
  std::size_t result_size = 0;
  bool has_artifacts = false;  // The result is then an artifact, and else in the patch.
};

struct TaskPlan {
  Setting setting = Setting::sandbox;
  int max_attempts = 1;
  milliseconds length{0};
  std::size_t stdout_size = 0;
  std::optional<int> exit_code = 0;  // Without one it runs until it is stopped.
  bool leaves_straggler = false;
  // These count from its submission.
  std::optional<milliseconds> cancel_after;
  std::optional<milliseconds> repeat_after;  // Its key is used again, with the same content and with other.
  std::optional<WorkspacePlan> workspace;    // Never with Setting::workspace, which is an empty one.

  int submitter() const { return workspace ? workspace->submitter : 0; }
};

enum class FaultKind {
  kill,
  freeze,
  fill_disk,
  cut_link,
  cut_requests,
  cut_replies,
  drop_claim_reply,
  drop_confirm_reply,
  drop_report_reply,
  drop_submit_reply,
};

inline constexpr EnumNames<FaultKind, 10> kFaultKinds{
    "fault",
    {{{FaultKind::kill, "kill"},
      {FaultKind::freeze, "freeze"},
      {FaultKind::fill_disk, "fill_disk"},
      {FaultKind::cut_link, "cut_link"},
      {FaultKind::cut_requests, "cut_requests"},
      {FaultKind::cut_replies, "cut_replies"},
      {FaultKind::drop_claim_reply, "drop_claim_reply"},
      {FaultKind::drop_confirm_reply, "drop_confirm_reply"},
      {FaultKind::drop_report_reply, "drop_report_reply"},
      {FaultKind::drop_submit_reply, "drop_submit_reply"}}}};

// The part of a host that a fault takes over. Faults on different parts may overlap.
enum class Part { process, disk, link, tap };
Part part_struck_by(FaultKind kind);

inline constexpr const char* kCoordinator = "coordinator";
inline constexpr const char* kClient = "client";
inline constexpr const char* kDatabase = "database";
// A lone one is kCoordinator. Several share kDatabase, and all lie at the end of kCoordinator's links.
std::vector<std::string> coordinator_names(int count);
bool is_one_of_several_coordinators(const std::string& host);
std::string worker_name(int index);
// Only these can have a reply dropped. The others keep a direct connection, which a tap would mask.
constexpr bool is_tapped(int worker) { return worker % 2 == 0; }

struct Fault {
  FaultKind kind = FaultKind::kill;
  std::string host;
};

struct FaultPlan {
  Fault fault;
  std::size_t after_tasks = 0;
  milliseconds length{0};
};

// Short, so that a run of minutes sees many of each lapse.
inline constexpr std::chrono::seconds kLease{3};
inline constexpr std::chrono::seconds kLostAfter{6};

struct Scale {
  std::uint64_t seed = 1;
  std::size_t tasks = 0;
  std::size_t faults = 0;
  int workers = 0;  // At least 2.
  int coordinators = 1;
};

struct Plan {
  std::vector<TaskPlan> tasks;
  std::vector<FaultPlan> faults;  // In order. They are dealt from decks, each of which holds every kind.
};

Plan make_plan(const Scale& scale);

}  // namespace trimus::faults
