#include "worker/daemon/executor.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "shared/base/version.h"
#include "shared/text/strings.h"
#include "shared/time/sleep.h"
#include "worker/daemon/outcome_size.h"
#include "worker/daemon/supervisor.h"
#include "worker/link/transfers.h"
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

class RunStages {
 public:
  RunStages(const Executor& worker, Run& run, Assignment assignment, const std::function<void()>& on_output)
      : worker_(worker),
        run_(run),
        assignment_(std::move(assignment)),
        secrets_(assignment_.secrets),
        on_output_(on_output),
        log_(run.journal(), log_limit(), secrets_.redactor()) {}
  RunStages(const RunStages&) = delete;
  RunStages& operator=(const RunStages&) = delete;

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
    const AdmittedRun terms = worker_.admission.admit(run_.journal().company(), spec, guardrails);
    check_secrets(spec, assignment_.secrets);
    if (spec.interactive && !spec.workspace) spec.workspace.emplace();
    Equipment equipment(worker_.admission.devices(), run_, spec, announce_);
    RunPlan plan{.launch = launch_of(spec, terms.limits),
                 .input = std::move(spec.prompt),
                 .timeout = spec.timeout,
                 .settings = worker_.settings};
    equipment.add_volumes(plan.launch);
    const std::unique_ptr<Program> program = make_program(spec, terms.clis, plan.launch.environment);
    if (const Environment held = program->credentials(); !held.empty()) {
      secrets_.add_workers_own(held);
      log_.set_redactor(secrets_.redactor());
    }
    for (const std::string& line : terms.notices) log_.notice(line);

    const Deadline began = Clock::now();
    const std::unique_ptr<Workspace> workspace = open_workspace(spec);
    if (secrets_.has_earlier_values()) log_.set_redactor(secrets_.redactor());
    program->prepare(workspace.get(), plan.launch, plan.input, log_);
    if (workspace) enter(*workspace, plan.launch);
    equipment.add_gpus(plan.launch, began + spec.timeout);
    plan.has_output = !terms.notices.empty() || workspace != nullptr;
    plan.time_spent = Clock::now() - began;

    Outcome outcome = supervise(run_, terms.isolation, *program, log_, std::move(plan), on_output_);
    equipment.give_back();
    program->conclude(outcome, log_);
    worker_.disks.note_if_full(outcome);
    if (!workspace) return outcome;
    workspace->collect(outcome, log_);
    program->review(outcome, workspace->changed_files());
    settle_conversation(outcome, *workspace, program->can_continue(outcome), log_);
    return outcome;
  }

  std::uint64_t log_limit() const {
    const std::uint64_t own_limit = worker_.settings.max_log_size;
    return std::min(own_limit, assignment_.max_log_size.value_or(own_limit));
  }

  // The task as it is written, with the variables that every run gets.
  Launch launch_of(const TaskSpec& spec, const ResourceLimits& limits) const {
    // Its origin goes in last, so that a task's `env` cannot pass it off as another's.
    Environment environment = spec.config.env;
    for (const auto& [key, value] : spec.issue) environment["TRIMUS_ISSUE_" + to_upper(key)] = value;
    environment["TRIMUS_AGENT_ID"] = spec.agent.value_or("default");
    environment["TRIMUS_COMPANY_ID"] = run_.journal().company().str();
    environment["TRIMUS_TASK_ID"] = assignment_.task.str();
    environment["TRIMUS_RUN_ID"] = run_.id().str();
    environment.insert(assignment_.secrets.for_run.begin(), assignment_.secrets.for_run.end());
    return {.run = run_.id(),
            .company = run_.journal().company(),
            // A reply finds what `setup` left in the first turn.
            .setup = spec.continues ? std::vector<std::string>() : spec.config.setup,
            .command = spec.config.command,
            .environment = std::move(environment),
            .limits = limits,
            .container = spec.config.container,
            .on_progress = announce_,
            .stop_fd = run_.stop_fd()};
  }

  std::unique_ptr<Program> make_program(const TaskSpec& spec, const ClisConfig& clis,
                                        const Environment& environment) const {
    if (!cli_of(spec.adapter)) return std::make_unique<CommandProgram>(spec);
    return make_agent_program(worker_.agents,
                              {run_, spec, assignment_.secrets, assignment_.prices, clis, environment});
  }

  std::unique_ptr<Workspace> open_workspace(const TaskSpec& spec) {
    const std::jthread watch = spec.workspace ? timeout_watch(run_, spec.timeout) : std::jthread();
    return worker_.workspaces.open({.run = run_,
                                    .task = assignment_.task,
                                    .spec = spec,
                                    .secrets = assignment_.secrets.for_worker,
                                    .conversation_secrets = secrets_,
                                    .notice = announce_,
                                    .download = [this](const std::string& upload, int fd) {
                                      if (!download_upload(worker_.link, run_, upload, fd))
                                        throw std::runtime_error("the download was stopped");
                                    }});
  }

  static void enter(const Workspace& workspace, Launch& launch) {
    const std::vector<Mount> mounts = workspace.mounts();
    launch.mounts.insert(launch.mounts.begin(), mounts.begin(), mounts.end());
    launch.directory = workspace.directory();
    launch.environment.merge(workspace.environment());
  }

  const Executor& worker_;
  Run& run_;
  Assignment assignment_;
  ConversationSecrets secrets_;
  const std::function<void()>& on_output_;
  RunLog log_;
  // For a notice that the submitter should see at once.
  const std::function<void(const std::string&)> announce_ = [this](const std::string& line) {
    log_.notice(line);
    on_output_();
  };
};

}  // namespace

Outcome Executor::execute(Run& run, Assignment assignment, const std::function<void()>& on_output) const {
  return RunStages(*this, run, std::move(assignment), on_output).run_to_end();
}

}  // namespace trimus::worker
