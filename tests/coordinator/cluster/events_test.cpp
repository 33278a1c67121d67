#include "coordinator/model/events.h"

#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator::events {
namespace {

using namespace std::chrono_literals;

const std::string kId(32, 'a');

// Coordinators of different versions read each other's lines, so these may change only with the schema.
TEST(Event, EveryKindKeepsItsLine) {
  const auto company = CompanyId::initial();
  const auto host = WorkerId::parse(kId);
  const auto token = TokenId::parse(kId);
  const Task task{.company = company,
                  .id = TaskId::parse(kId),
                  .seq = 7,
                  .priority = -2,
                  .requirements = "{}",
                  .attempts = 1,
                  .max_attempts = 3,
                  .submitted_by = token,
                  .author = token,
                  .created_at = Timestamp(5ms),
                  .agent = "fn",
                  .queue_timeout = 60s};
  const coordinator::Run run{company, RunId::parse(kId), task.id, 2, host, "w"};
  const std::string a_task = R"(["default","#",7,"queued","sandbox",-2,"{}",1,3,false,"#","#",5,"fn",60])";
  const std::string a_run = R"(["default","#","#",2,"#","w","running",false])";
  const std::vector<std::pair<Event, std::string>> lines{
      {TaskSubmitted{task, "ab"}, R"("task_submitted",)" + a_task + R"(,"ab")"},
      {TaskEndedInQueue{task}, R"("task_ended_in_queue",)" + a_task},
      {RunStarted{task, run, "ab"}, R"("run_started",)" + a_task + "," + a_run + R"(,"ab")"},
      {RunEnded{task, run}, R"("run_ended",)" + a_task + "," + a_run},
      {CancelRequested{run}, R"("cancel_requested",)" + a_run},
      {FencedRunReported{run}, R"("fenced_run_reported",)" + a_run},
      {LogChanged{task.id}, R"("log_changed","#")"},
      {HostEnrolled{
           {.identity = {host, "w", {company}}, .granted_tags = {"t"}, .draining = true, .boot_id = "s"}},
       R"("host_enrolled",["#","w",["default"],null,null,["t"],true,null,"s"])"},
      {HostRevoked{host}, R"("host_revoked","#")"},
      {HostRemoved{host}, R"("host_removed","#")"},
      {TagsProtected{{{company, {"t"}}}}, R"("tags_protected",{"default":["t"]})"},
      {ShareChanged{company, {2, 9}}, R"("share_changed","default",[2,9])"},
      {PolicyChanged{company, 4}, R"("policy_changed","default",4)"},
      {SessionOpened{host, SessionId::parse(kId), "s", {.kind = HostKind::peer, .peer = "p"}},
       R"("session_opened","#","#","s",[)" + to_text(HostProfile{}.to_json()) + R"(,["p"]])"},
      {Renewed{host, SessionId::parse(kId), {run.id}}, R"("renewed","#","#",["#"])"},
      {RoomStated{host, SessionId::parse(kId), 3, 9}, R"("room_stated","#","#",3,9)"},
      {Offered{host, QueuedTask::of(task)}, R"("offered","#",["default","#",2,-2,7,5,"{}"])"},
      {WentOffline{host}, R"("went_offline","#")"},
      {Prompted{}, R"("prompted",null)"},
      {CopyRefused{host, "a\nb", "::1"}, R"("copy_refused","#","a\nb","::1")"},
      {PeersChanged{}, R"("peers_changed")"}};

  std::set<std::size_t> kinds;
  for (const auto& [event, parts] : lines) {
    const std::string line = "[" + join(split(parts, '#'), kId) + "]";
    EXPECT_EQ(to_line(event), line);
    EXPECT_EQ(to_line(from_line(line)), line);
    kinds.insert(event.index());
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Event>);
}

TEST(Event, ALineThatIsNotUnderstoodIsRefused) {
  for (const char* line :
       {"", "{}", "[]", R"(["from_the_future"])", R"(["log_changed"])", R"(["log_changed",1])"})
    EXPECT_THROW(from_line(line), InvalidInput) << line;
}

}  // namespace
}  // namespace trimus::coordinator::events
