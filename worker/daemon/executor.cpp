#include "worker/daemon/executor.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "shared/base/version.h"
#include "shared/time/sleep.h"
#include "worker/daemon/outcome_size.h"
#include "worker/daemon/supervisor.h"
#include "worker/link/transfers.h"
#include "worker/programs/command.h"
#include "worker/workspace/conversation_secrets.h"

namespace trimus::worker {
namespace {

// The task, and the coordinator's guardrails that came with it.
std::pair<TaskSpec, Guardrails> read_spec(const std::string& text) {
  try {
    Json document = parse_json(text);
    Guardrails guardrails = Guardrails::read(Field(document).section("guardrails"));
    document.erase("guardrails");
    return {TaskSpec::read(Field(document)), std::move(guardrails)};
  } catch (const InvalidInput& error) {
    throw RunRefused(
        {reason::kRefusedByHost,
         fmt::format("this worker (version {}) does not understand the task: {}", version(), error.what())});
  }
}

void check_secrets(const TaskSpec& spec, const RunSecrets& secrets) {
  for (const std::string& name : spec.secrets) {
    if (secrets.for_run.contains(name) || secrets.for_worker.contains(name)) continue;
    throw RunRefused(
        {reason::kSecretUnavailable,
         fmt::format("the secret {0} has been removed, or is no longer granted to this task; set it "
                     "with `trimus secret set {0}`, and submit the task again",
                     name)});
  }
}

// A question counts only if the run went well, and a reply can reach it.
void settle_conversation(Outcome& outcome, Workspace& workspace, bool can_continue, RunLog& log) {
  if (outcome.result && outcome.result->question && outcome.state != State::succeeded) {
    outcome.result->question.reset();
    log.notice("the run did not succeed, so its question is not asked");
  }
  const bool asks = outcome.result && outcome.result->question;
  if (can_continue && workspace.keep()) {
    if (!outcome.result) outcome.result.emplace();
    outcome.result->resumable = true;
  } else if (asks) {
    outcome.state = State::failed;
    outcome.failure = {reason::kConversationUnavailable,
                       "it asked a question, but the worker cannot keep its conversation for the answer (see "
                       "workspaces.keep_for and workspaces.max_kept_size in worker.toml): " +
                           *std::exchange(outcome.result->question, {})};
  }
}

// Stops the run at its timeout, unless it is destroyed first.
std::jthread timeout_watch(Run& run, std::chrono::seconds timeout) {
  return std::jthread([&run, timeout](const std::stop_token& stop) {
    if (sleep_for(stop, timeout)) run.request_stop(timeout_of(timeout));
  });
}

}  // namespace

class Executor::Stages {
 public:
  Stages(const Executor& worker, Run& run, Assignment assignment, const std::function<void()>& on_output)
      : worker_(worker),
        run_(run),
        assignment_(std::move(assignment)),
        secrets_(assignment_.secrets),
        on_output_(on_output),
        log_(run.journal(), log_limit(), secrets_.redactor()) {}

  Outcome run_to_end() {
    Outcome outcome;
    try {
      outcome = run_program();
    } catch (const RunRefused& refusal) {
      outcome = outcome_of({.failure = refusal.failure()}, run_.stop_cause());
    } catch (const std::exception& error) {
      outcome = outcome_of({.failure = Failure{reason::kWorkerError, error.what()}}, run_.stop_cause());
    }
    name_full_disk(outcome);
    outcome = log_.redactor().redact(std::move(outcome));
    fit_to_journal(outcome, log_);
    log_.finish(outcome);
    return outcome;
  }

 private:
  Outcome run_program() {
    // The text holds a second copy of the prompt, and the run may last for hours.
    auto [spec, guardrails] = read_spec(std::exchange(assignment_.spec, {}));
    const RunTerms terms = worker_.admission_.admit(run_.journal().company(), spec, guardrails);
    check_secrets(spec, assignment_.secrets);
    if (spec.interactive && !spec.workspace) spec.workspace.emplace();
    Equipment equipment(worker_.admission_.devices(), run_, spec, [this](const std::string& line) {
      log_.notice(line);
      on_output_();
    });
    const std::unique_ptr<Program> program = make_program(spec, terms, equipment);
    if (const Environment held = program->credentials(); !held.empty()) {
      secrets_.add_workers_own(held);
      log_.set_redactor(secrets_.redactor());
    }
    for (const std::string& line : terms.notices) log_.notice(line);

    const Deadline began = Clock::now();
    const std::unique_ptr<Workspace> workspace = open_workspace(spec);
    if (secrets_.has_earlier_values()) log_.set_redactor(secrets_.redactor());
    RunPlan plan{.invocation = program->prepare(workspace.get(), log_),
                 .limits = terms.limits,
                 .container = spec.config.container,
                 .timeout = spec.timeout,
                 .has_output = !terms.notices.empty() || workspace != nullptr,
                 .settings = worker_.settings_};
    if (workspace) enter(*workspace, plan.invocation);
    equipment.add_gpus(plan.invocation, began + spec.timeout);
    plan.time_spent = Clock::now() - began;

    Outcome outcome = supervise(run_, terms.isolation, *program, log_, std::move(plan), on_output_);
    equipment.give_back();
    program->conclude(outcome, log_);
    worker_.disks_.note_if_full(outcome);
    if (!workspace) return outcome;
    workspace->collect(outcome, log_);
    program->review(outcome, workspace->changed_files());
    settle_conversation(outcome, *workspace, program->can_continue(outcome), log_);
    return outcome;
  }

  std::uint64_t log_limit() const {
    const std::uint64_t own_limit = worker_.settings_.max_log_size;
    return std::min(own_limit, assignment_.max_log_size.value_or(own_limit));
  }

  std::unique_ptr<Program> make_program(TaskSpec& spec, const RunTerms& terms,
                                        const Equipment& equipment) const {
    Invocation invocation = invocation_of(
        spec, {.company = run_.journal().company(), .task = assignment_.task, .run = run_.id()});
    invocation.environment.insert(assignment_.secrets.for_run.begin(), assignment_.secrets.for_run.end());
    equipment.add_volumes(invocation);
    if (!cli_of(spec.adapter)) return std::make_unique<CommandProgram>(spec, std::move(invocation));
    return make_agent_program(worker_.agents_, run_, spec, assignment_.secrets, assignment_.prices,
                              terms.forbids_bypass, std::move(invocation));
  }

  std::unique_ptr<Workspace> open_workspace(const TaskSpec& spec) {
    const std::jthread watch = spec.workspace ? timeout_watch(run_, spec.timeout) : std::jthread();
    return worker_.workspaces_.open({.run = run_,
                                     .task = assignment_.task,
                                     .spec = spec,
                                     .secrets = assignment_.secrets.for_worker,
                                     .conversation_secrets = secrets_,
                                     .notice =
                                         [this](const std::string& line) {
                                           log_.notice(line);
                                           on_output_();
                                         },
                                     .download =
                                         [this](const std::string& upload, int fd) {
                                           if (!download_upload(worker_.link_, run_, upload, fd))
                                             throw std::runtime_error("the download was stopped");
                                         }});
  }

  static void enter(const Workspace& workspace, Invocation& invocation) {
    const std::vector<Mount> mounts = workspace.mounts();
    invocation.mounts.insert(invocation.mounts.begin(), mounts.begin(), mounts.end());
    invocation.directory = workspace.directory();
    invocation.environment.merge(workspace.environment());
  }

  const Executor& worker_;
  Run& run_;
  Assignment assignment_;
  ConversationSecrets secrets_;
  const std::function<void()>& on_output_;
  RunLog log_;
};

Executor::Executor(const WorkerConfig& config, const HostContext& host, std::size_t companies_served,
                   const Admission& admission, Workspaces& workspaces, Link& link)
    : settings_(config.runs),
      disks_(config.disk, host.home),
      agents_{.clis = config.clis,
              .brokers = Brokers(config.providers, host.environment, companies_served),
              .key_variables = config.providers.key_variables(),
              .environment = host.environment},
      admission_(admission),
      workspaces_(workspaces),
      link_(link) {}

Outcome Executor::execute(Run& run, Assignment assignment, const std::function<void()>& on_output) const {
  return Stages(*this, run, std::move(assignment), on_output).run_to_end();
}

}  // namespace trimus::worker
