#include "coordinator/offhost/local_source.h"

#include "coordinator/model/refusals.h"
#include "coordinator/tasks/file_parts.h"
#include "shared/os/io.h"

namespace trimus::coordinator {
namespace {

class LocalSource final : public WorkSource {
 public:
  LocalSource(Store& store, Scheduler& scheduler, Lifecycle& lifecycle, const Limits& limits,
              const Worker& host)
      : store_(store),
        scheduler_(scheduler),
        lifecycle_(lifecycle),
        largest_file_(limits.artifacts_size),
        host_(host.identity) {
    scheduler_.open_session(host_.id, session_, host.profile.value(), Clock::now());
  }

  protocol::HelloReply hello(const protocol::Hello& /*hello*/) override {
    return {.lease = scheduler_.terms().lease};
  }

  protocol::SyncReply sync(const protocol::Sync& call) override {
    protocol::Sync ours = call;
    ours.session = session_;
    return lifecycle_.sync(host_, std::move(ours), Clock::now());
  }

  protocol::ReportReply report(const protocol::Report& report) override {
    return lifecycle_.report(host_, report, Clock::now());
  }

  void fetch_workspace(const CompanyId& company, const RunId& run, const std::string& sha256,
                       int fd) override {
    const auto upload = store_.read([&](Snapshot& db) {
      const auto found = find_run(db, company, run);
      return found ? find_task_file(db, company, found->task, sha256) : std::nullopt;
    });
    if (!upload) throw not_found("the task names no such file");
    for (std::uint64_t offset = 0; offset < upload->identity.size;) {
      const std::string piece = next_piece(store_, *upload, offset);
      if (piece.empty()) throw not_found("the task's upload has been deleted");
      write_all(fd, piece);
    }
  }

  protocol::PartReply send_part(const CompanyId& company, const RunId& run, FileKind kind,
                                const protocol::FileIdentity& file, std::uint64_t offset,
                                std::string bytes) override {
    require_size_within(file.size, largest_file_, "limits.artifacts_size");
    return receive_part(store_, {company, RunFileName{run, kind}, file, offset, std::move(bytes)});
  }

  void interrupt() override { scheduler_.shut_out(host_.id, Clock::now()); }

 private:
  Store& store_;
  Scheduler& scheduler_;
  Lifecycle& lifecycle_;
  const std::uint64_t largest_file_;
  const WorkerIdentity host_;
  const SessionId session_ = SessionId::generate();
};

}  // namespace

std::unique_ptr<WorkSource> make_local_source(Store& store, Scheduler& scheduler, Lifecycle& lifecycle,
                                              const Limits& limits, const Worker& host) {
  return std::make_unique<LocalSource>(store, scheduler, lifecycle, limits, host);
}

}  // namespace trimus::coordinator
