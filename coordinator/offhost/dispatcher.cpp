#include "coordinator/offhost/dispatcher.h"

#include <algorithm>
#include <condition_variable>
#include <nlohmann/json.hpp>
#include <thread>

#include "coordinator/offhost/dispatched_job.h"
#include "coordinator/offhost/patience.h"
#include "shared/base/version.h"
#include "shared/http/error.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kLongestWait{40};
// So that another instance which holds no poll open cannot make this one spin.
constexpr std::chrono::milliseconds kShortestEmptyPoll{250};

}  // namespace

// Three threads, for claims, heartbeats and timeouts, and one for each run.
class Dispatcher::Loops {
 public:
  Loops(Store& store, Options options, std::unique_ptr<WorkSource> source, Executor executor)
      : store_(store),
        options_(std::move(options)),
        source_(std::move(source)),
        executor_(std::move(executor)) {
    try {
      for (const auto loop : {&Loops::keep_claiming, &Loops::keep_leases, &Loops::keep_time})
        loops_.emplace_back(loop, this);
    } catch (const std::system_error&) {
      detach();
      throw;
    }
  }
  ~Loops() { detach(); }

  void detach() {
    if (!detached_.request_stop()) return;
    {
      const std::lock_guard lock(mutex_);
      for (auto& [id, slot] : slots_) slot.stop.request(StopCause::detached);
    }
    source_->interrupt();
  }

  void stop_runs(StopCause cause, Deadline deadline) {
    std::unique_lock lock(mutex_);
    for (auto& [id, slot] : slots_) slot.stop.request(cause);
    changed_.wait_until(lock, detached_.get_token(), deadline, [&] { return slots_.empty(); });
  }

 private:
  struct Slot {
    StopSwitch stop;
    bool confirmed = false;
    bool finished = false;
    Deadline deadline = Deadline::max();
    std::jthread thread;
  };

  void keep_claiming() {
    keep("read its journal", [&] { resume_runs(); }, /*once=*/true);
    keep("claim", [&] {
      if (!wait_for([&] { return std::ssize(slots_) < options_.slots; })) return;
      const Deadline asked_at = Clock::now();
      const protocol::Sync claim{
          .session = session_, .room = {{.slots = 1}}, .claims = true, .wait = kLongestWait};
      const auto reply = in_session([&] { return source_->sync(claim); });
      if (reply.offers.empty()) {
        sleep_until(detached_.get_token(), asked_at + kShortestEmptyPoll);
        return;
      }
      start({{options_.company, options_.id, RunId::generate()}, reply.offers.front(), wall_now()}, false);
    });
  }

  void resume_runs() {
    const auto list = [&](Snapshot& db) {
      return list_open_journal_entries(db, options_.company, options_.id);
    };
    for (JournalEntry& entry : store_.read(list)) start(std::move(entry), true);
    change([&] { has_resumed_ = true; });
  }

  void keep_leases() {
    // A run's cancel is told once to a heartbeat that omits it.
    wait_for([&] { return has_resumed_; });
    keep("renew its leases", [&] {
      try {
        const Deadline asked_at = Clock::now();
        const auto reply = in_session([&] {
          return source_->sync({.session = session_, .heartbeat = heartbeat(), .wait = kLongestWait});
        });
        if (reply.stop.empty()) sleep_until(detached_.get_token(), asked_at + kShortestEmptyPoll);
        for (const protocol::Stop& stop : reply.stop) {
          const std::lock_guard lock(mutex_);
          const auto slot = slots_.find(stop.run);
          if (slot == slots_.end()) continue;
          slot->second.stop.request(stop.reason == reason::kCancelled ? StopCause::cancelled
                                                                      : StopCause::superseded);
        }
      } catch (const http::Error& refusal) {
        if (refusal.code() != protocol::code::kWorkerRevoked) throw;
        const std::lock_guard lock(mutex_);
        for (auto& [id, slot] : slots_) slot.stop.request(StopCause::superseded);
        throw;
      }
    });
  }

  protocol::Heartbeat heartbeat() {
    protocol::Heartbeat heartbeat;
    const std::lock_guard lock(mutex_);
    for (const auto& [id, slot] : slots_) {
      heartbeat.runs.insert(id);
      if (slot.stop.cause()) heartbeat.stopping.insert(id);
      if (slot.confirmed) heartbeat.executing.insert(id);
    }
    return heartbeat;
  }

  // It also frees the slots, since a run's thread cannot join itself.
  void keep_time() {
    std::unique_lock lock(mutex_);
    while (!detached_.stop_requested()) {
      if (std::erase_if(slots_, [](const auto& slot) { return slot.second.finished; }) > 0)
        changed_.notify_all();
      const Deadline now = Clock::now();
      Deadline next = now + std::chrono::hours(1);
      for (auto& [id, slot] : slots_) {
        if (slot.deadline <= now) {
          slot.stop.request(StopCause::timed_out);
        } else {
          next = std::min(next, slot.deadline);
        }
      }
      changed_.wait_until(lock, detached_.get_token(), next,
                          [&, seen = changes_] { return changes_ != seen; });
    }
  }

  void start(JournalEntry entry, bool resumed) {
    const std::lock_guard lock(mutex_);
    if (detached_.stop_requested()) return;
    const auto [place, is_new] = slots_.try_emplace(entry.key.run);
    if (!is_new) return;
    try {
      place->second.thread = std::jthread([this, &slot = place->second, entry = std::move(entry), resumed] {
        run_to_end(slot, entry, resumed);
        change([&] { slot.finished = true; });
      });
    } catch (const std::system_error&) {
      slots_.erase(place);
      throw;
    }
  }

  void run_to_end(Slot& slot, const JournalEntry& entry, bool resumed) {
    const log::About about({entry.key.company, entry.offer.task, entry.key.run});
    try {
      if (!confirm_and_run(slot, entry, resumed)) return;
    } catch (const std::exception& error) {
      if (detached_.stop_requested()) return;
      log::warn("{} gave up run {}: {}", options_.name, entry.key.run.str(), printable(error.what()));
    }
    try {
      write([&](Transaction& db) { close_journal_entry(db, entry.key, wall_now()); });
    } catch (const std::exception&) {
      // Ignored: the next process finds that the run has ended, and closes it.
    }
  }

  // Whether the run has ended.
  bool confirm_and_run(Slot& slot, JournalEntry entry, bool resumed) {
    if (!resumed) write([&](Transaction& db) { save_journal_entry(db, entry); });
    const protocol::Sync confirm{.session = session_,
                                 .free_runs = {{entry.offer.company, entry.key.run, entry.offer}}};
    protocol::SyncReply answer =
        patiently(detached_.get_token(), [&] { return in_session([&] { return source_->sync(confirm); }); });
    if (answer.starts.empty()) return true;  // The task was cancelled, or another run has taken it.
    protocol::Assignment& reply = answer.starts.front().assignment;

    JobFacts facts{.company = entry.offer.company,
                   .task = entry.offer.task,
                   .run = entry.key.run,
                   .attempt = entry.offer.attempt,
                   .secrets = std::move(reply.secrets.for_worker),
                   .max_log_size = reply.max_log_size,
                   .resumed = resumed};
    const Executor executor = read_spec(reply.spec, facts.spec);
    if (const auto& continues = facts.spec.continues) {
      const JournalKey previous{options_.company, options_.id, continues->previous};
      facts.previous_state = patiently(detached_.get_token(), [&] {
        return store_.read([&](Snapshot& db) { return find_journal_state(db, previous); });
      });
    }
    // Only here does the wall clock bear on a timeout: nothing else can tell how long we were away.
    const Timestamp now = wall_now();
    if (entry.state.empty()) entry.started_at = now;
    facts.deadline = Clock::now() + facts.spec.timeout - (now - std::min(entry.started_at, now));
    change([&] {
      slot.confirmed = true;
      slot.deadline = facts.deadline;
    });
    DispatchedJob job({store_, *source_, options_.scratch_directory, slot.stop, options_.coordinator},
                      std::move(entry), std::move(facts));
    return job.run(executor);
  }

  // Gives what to run it with. Another instance may be newer, and ask for what this one cannot honour.
  Executor read_spec(const std::string& text, TaskSpec& spec) const {
    try {
      const Json json = parse_json(text);
      spec = TaskSpec::read(Field(json));
      return [this](Job& job) { return executor_(job); };
    } catch (const InvalidInput& error) {
      return [failure = Failure{reason::kRefusedByHost, error.what()}](Job&) {
        return Outcome{.state = State::failed, .failure = failure};
      };
    }
  }

  template <class Call>
  std::invoke_result_t<Call> in_session(const Call& call) {
    try {
      return call();
    } catch (const http::Error& refusal) {
      if (refusal.code() != protocol::code::kHelloRequired) throw;
    }
    source_->hello({.session = session_,
                    .version = std::string(version()),
                    .profile = {.slots = options_.slots},
                    .boot_id = options_.id.str()});
    return call();
  }

  // Repeats the step until detached. Of a row of failures, it logs the first.
  void keep(std::string_view what, const std::function<void()>& step, bool once = false) {
    Backoff backoff = dispatch_backoff();
    for (bool was_failing = false; !detached_.stop_requested();) {
      try {
        step();
        if (once) return;
        backoff.reset();
        was_failing = false;
      } catch (const std::exception& error) {
        if (!std::exchange(was_failing, true) && !detached_.stop_requested())
          log::warn("{} cannot {}: {}", options_.name, what, printable(error.what()));
        sleep_for(detached_.get_token(), backoff.next());
      }
    }
  }

  void write(const std::function<void(Transaction&)>& job) {
    patiently(detached_.get_token(), [&] {
      store_.write([&](Transaction& db) {
        require_dispatch_duty(db, options_.coordinator);
        job(db);
      });
    });
  }

  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    ++changes_;
    changed_.notify_all();
  }

  // False if it was detached first.
  bool wait_for(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex_);
    return changed_.wait(lock, detached_.get_token(), condition);
  }

  Store& store_;
  const Options options_;
  const std::unique_ptr<WorkSource> source_;
  const Executor executor_;
  const SessionId session_ = SessionId::generate();
  std::stop_source detached_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t changes_ = 0;
  bool has_resumed_ = false;
  // Last, so that the loops are joined first, and then the runs, while all that they use is still there.
  std::map<RunId, Slot> slots_;
  std::vector<std::jthread> loops_;
};

Dispatcher::Dispatcher(Store& store, Options options, std::unique_ptr<WorkSource> source, Executor executor)
    : loops_(std::make_unique<Loops>(store, std::move(options), std::move(source), std::move(executor))) {}

Dispatcher::~Dispatcher() = default;

void Dispatcher::detach() { loops_->detach(); }

void Dispatcher::stop_runs(StopCause cause, Deadline deadline) { loops_->stop_runs(cause, deadline); }

}  // namespace trimus::coordinator
