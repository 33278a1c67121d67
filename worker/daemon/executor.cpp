#include "worker/daemon/executor.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "shared/base/version.h"
#include "shared/text/strings.h"
#include "shared/time/sleep.h"
#include "worker/daemon/outcome_size.h"
#include "worker/daemon/steps.h"
#include "worker/daemon/supervisor.h"
#include "worker/images/agent_image.h"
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
    return finish(std::move(outcome));
  }

  Outcome recover(CutOffRun& cut_off) {
    Outcome outcome = lost_to_restart();
    try {
      collect_cut_off(cut_off, outcome);
    } catch (const std::exception& error) {
      // The error may name a path of the host, or a secret.
      log_.notice(fmt::format("the worker cannot collect what the run left: {}", error.what()));
      for (Omission& omission : work_left_behind("it could not collect the run's work; the log says why"))
        log_.omit(std::move(omission));
    }
    return finish(std::move(outcome));
  }

 private:
  Outcome finish(Outcome outcome) {
    outcome = log_.redactor().redact(std::move(outcome));
    fit_to_journal(outcome, log_);
    log_.finish(outcome);
    return outcome;
  }

  void collect_cut_off(CutOffRun& cut_off, Outcome& outcome) {
    auto [spec, guardrails] = read_spec(assignment_.spec);
    const AdmittedRun terms = worker_.admission.admit(run_.journal().company(), spec, guardrails);
    if (!spec.workspace) spec.workspace.emplace();
    if (const auto cli = cli_of(spec.adapter)) secrets_.add_workers_own(lent_key(*cli));
    const std::unique_ptr<Workspace> workspace =
        worker_.workspaces.open_cut_off({.run = run_,
                                         .task = assignment_.task,
                                         .submitter = assignment_.submitter,
                                         .spec = spec,
                                         .isolation = terms.isolation,
                                         .secrets = assignment_.secrets.for_worker,
                                         .conversation_secrets = secrets_,
                                         .notice = announce_,
                                         .cut_off = &cut_off});
    log_.set_redactor(secrets_.redactor());
    workspace->collect(outcome, log_);
    settle_conversation(outcome, *workspace, false, log_);
  }

  // The worker's own key for the CLI's provider, if it lends that to the run's company.
  Environment lent_key(AgentCli cli) const {
    const Brokers& brokers = worker_.agents.brokers;
    const CompanyId& company = run_.journal().company();
    const ProviderApi& api = api_of(provider_of(cli));
    if (brokers.missing_credential(api, company, {})) return {};
    return {{provider_of(cli).secret_names.front(),
             brokers.open({.api = &api, .company = company})->credential().value}};
  }

  // What all launches of a run share.
  struct Admitted {
    const TaskSpec& spec;
    const AdmittedRun& terms;
    Isolation& isolation;  // That of the terms, or the same on the task's image.
    Equipment& equipment;
    const Program& program;
    Deadline began;
  };

  Outcome run_program() {
    // The text holds a second copy of the prompt, and the run may last for hours.
    auto [spec, guardrails] = read_spec(std::exchange(assignment_.spec, {}));
    const AdmittedRun terms = worker_.admission.admit(run_.journal().company(), spec, guardrails);
    check_secrets(spec, assignment_.secrets);
    if (!spec.workspace && needs_files(spec)) spec.workspace.emplace();
    Equipment equipment(worker_.admission.devices(), run_, spec, announce_);
    RunPlan plan{.launch = launch_of(spec, terms),
                 .input = std::move(spec.prompt),
                 .timeout = spec.timeout,
                 .settings = worker_.settings,
                 .denials = denials_};
    equipment.add_volumes(plan.launch);
    const std::unique_ptr<Program> program = make_program(spec, terms.clis, plan.launch.environment);
    if (const Environment held = program->credentials(); !held.empty()) {
      secrets_.add_workers_own(held);
      log_.set_redactor(secrets_.redactor());
    }
    for (const std::string& line : terms.notices) log_.notice(line);
    const std::unique_ptr<ImageSandbox> on_image = sandbox_on_image(spec, terms);

    const Deadline began = Clock::now();
    const Admitted task{spec, terms, on_image ? *on_image : terms.isolation, equipment, *program, began};
    const std::unique_ptr<Workspace> workspace = open_workspace(task);
    if (secrets_.has_earlier_values()) log_.set_redactor(secrets_.redactor());
    // A model that edits a file must see what belongs in it, or it would write the mark there.
    program->keep_from_model(secrets_.kept_from_files());
    program->prepare(workspace.get(), plan.launch, plan.input, log_);
    if (workspace) enter(*workspace, plan.launch);
    equipment.add_gpus(plan.launch, began + spec.timeout);
    plan.has_output = !terms.notices.empty() || workspace != nullptr;
    plan.time_spent = Clock::now() - began;

    Outcome outcome = failed_setup_
                          ? *failed_setup_
                          : supervise(run_, task.isolation, *program, log_, std::move(plan), on_output_);
    program->conclude(outcome, log_);
    check(task, workspace.get(), outcome);
    equipment.give_back();
    worker_.disks.note_if_full(outcome);
    if (!workspace) return outcome;
    workspace->collect(outcome, log_);
    program->review(outcome, workspace->changed_files());
    workspace->push(outcome, log_);
    settle_conversation(outcome, *workspace, program->can_continue(outcome), log_);
    return outcome;
  }

  // Null if the task names no image. Fetching one may take a whole timeout of its own, as a pull may.
  std::unique_ptr<ImageSandbox> sandbox_on_image(const TaskSpec& spec, const AdmittedRun& terms) const {
    if (!spec.config.image) return nullptr;
    const Environment& host = worker_.agents.environment;
    auto sandbox =
        std::make_unique<ImageSandbox>(terms.isolation,
                                       worker_.images.obtain({.name = *spec.config.image,
                                                              .company = run_.journal().company(),
                                                              .on_progress = announce_,
                                                              .stop_fd = run_.stop_fd(),
                                                              .deadline = Clock::now() + spec.timeout}),
                                       worker_.admission.config(), host);
    if (const auto cli = cli_of(spec.adapter))
      ready_for_agent(*sandbox, *cli, find_installation(*cli, terms.clis.of(*cli), host),
                      launch_of(spec, terms));
    return sandbox;
  }

  // Nothing else passes from one sandbox to the next. A docker task would lose its image's WORKDIR and USER.
  bool needs_files(const TaskSpec& spec) const {
    if (spec.interactive || !spec.config.cache_setup.empty()) return true;
    if (spec.continues)
      return worker_.workspaces.has_files(run_.journal().company(), spec.continues->conversation);
    return !spec.config.check.empty() && isolation_of(spec.adapter) == Adapter::sandbox;
  }

  // Confined as the program is, but with nothing of an agent's: no CLI, session or broker.
  Launch step_launch(const Admitted& task, const Workspace* workspace,
                     const std::vector<std::string>& command) {
    Launch launch = launch_of(task.spec, task.terms);
    launch.setup.clear();
    launch.command = command;
    launch.uses_entrypoint = false;
    task.equipment.add_volumes(launch);
    task.program.screen(launch.environment);
    if (workspace != nullptr) enter(*workspace, launch);
    task.equipment.add_gpus(launch, task.began + task.spec.timeout);
    return launch;
  }

  Outcome run_step(const Admitted& task, const Step& step, Launch launch) {
    const std::string first_word = launch.command.front();
    CommandProgram plain(task.spec);
    RunPlan plan{.launch = std::move(launch),
                 .timeout = task.spec.timeout,
                 .time_spent = Clock::now() - task.began,
                 .has_output = true,
                 .settings = worker_.settings,
                 .denials = denials_};
    return blame(step, first_word, supervise(run_, task.isolation, plain, log_, std::move(plan), on_output_));
  }

  bool run_cached_setup(const Admitted& task, const Workspace& workspace) {
    Launch launch = step_launch(task, &workspace, task.spec.config.setup);
    // It serves other tasks too, so it must not learn which this is, or leave a result.
    const std::string outbox = launch.environment.at("TRIMUS_OUTBOX");
    std::erase_if(launch.mounts, [&](const Mount& mount) { return mount.target == outbox; });
    std::erase_if(launch.environment, [](const auto& entry) {
      const std::string& name = entry.first;
      return name.starts_with("TRIMUS_ISSUE_") || name == "TRIMUS_TASK_ID" || name == "TRIMUS_OUTBOX";
    });
    Outcome outcome = run_step(task, kSetupStep, std::move(launch));
    if (outcome.state != State::succeeded) failed_setup_ = std::move(outcome);
    return !failed_setup_;
  }

  void check(const Admitted& task, const Workspace* workspace, Outcome& outcome) {
    const std::vector<std::string>& command = task.spec.config.check;
    if (command.empty() || outcome.state != State::succeeded) return;
    if ((outcome.result && outcome.result->question) || (workspace != nullptr && workspace->holds_question()))
      return log_.notice("the run asks a question, so the check is skipped");
    log_.notice("running the check: " + quote(join(command, " ")));
    Outcome verdict;
    // The program's work is still to be collected.
    try {
      verdict = run_step(task, kCheckStep, step_launch(task, workspace, command));
    } catch (const std::exception& error) {
      const auto* refusal = dynamic_cast<const RunRefused*>(&error);
      const Failure cause =
          refusal != nullptr ? refusal->failure() : Failure{reason::kWorkerError, error.what()};
      verdict = blame(kCheckStep, command.front(), outcome_of({.failure = cause}, run_.stop_cause()));
    }
    if (verdict.state == State::succeeded) return log_.notice("the check passed");
    verdict.result = std::move(outcome.result);
    outcome = std::move(verdict);
  }

  std::uint64_t log_limit() const {
    const std::uint64_t own_limit = worker_.settings.max_log_size;
    return std::min(own_limit, assignment_.max_log_size.value_or(own_limit));
  }

  // The task as it is written, with the variables that every run gets.
  Launch launch_of(const TaskSpec& spec, const AdmittedRun& terms) const {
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
            // A reply finds what `setup` left in the first turn, and a cached one has its own launch.
            .setup = spec.continues || !spec.config.cache_setup.empty() ? std::vector<std::string>()
                                                                        : spec.config.setup,
            .command = spec.config.command,
            .environment = std::move(environment),
            .limits = terms.limits,
            .watched_memory = terms.watched_memory,
            .processors = terms.processors ? std::optional(*terms.processors) : std::nullopt,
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

  std::unique_ptr<Workspace> open_workspace(const Admitted& task) {
    const TaskSpec& spec = task.spec;
    const SetupRequest setup{
        .secrets = assignment_.secrets.for_run,
        .tools =
            [this, &task] {
              Launch launch = launch_of(task.spec, task.terms);
              launch.start_by = task.began + task.spec.timeout;
              return task.isolation.tools(launch);
            },
        .run = [this, &task](const Workspace& workspace) { return run_cached_setup(task, workspace); }};
    const std::jthread watch = spec.workspace ? timeout_watch(run_, spec.timeout) : std::jthread();
    return worker_.workspaces.open(
        {.run = run_,
         .task = assignment_.task,
         .submitter = assignment_.submitter,
         .spec = spec,
         .isolation = task.isolation,
         .secrets = assignment_.secrets.for_worker,
         .conversation_secrets = secrets_,
         .setup = setup,
         .notice = announce_,
         .download = [this](const std::string& upload, int fd, const Checkpoint& check) {
           if (!download_upload(worker_.link, run_, upload, fd, check))
             throw std::runtime_error("the download was stopped");
         }});
  }

  static void enter(const Workspace& workspace, Launch& launch) {
    workspace.renew_tmp();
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
  DenialCounter denials_{worker_.settings.max_denied_names, worker_.agents.brokers.hosts()};
  std::optional<Outcome> failed_setup_;  // Of a cached one.
  // For a notice that the submitter should see at once.
  const std::function<void(const std::string&)> announce_ = [this](const std::string& line) {
    log_.notice(line);
    on_output_();
  };
};

}  // namespace

Assignment Assignment::of(TaskId task, protocol::Assignment reply) {
  return {std::move(task),         std::move(reply.spec), std::move(reply.secrets),
          std::move(reply.prices), reply.max_log_size,    std::move(reply.submitter)};
}

std::vector<Omission> work_left_behind(const std::string& why) {
  const auto missing = [&](Omission::Part part, const char* what) {
    return Omission{part, Omission::kInterrupted, fmt::format("{}: the worker restarted, and {}", what, why)};
  };
  return {missing(Omission::Part::patch, "the patch may be missing"),
          missing(Omission::Part::artifacts, "artifacts may be missing")};
}

Outcome Executor::recover(Run& run, Assignment assignment, CutOffRun& cut_off) const {
  const std::function<void()> deliver_at_the_end = [] {};
  return RunStages(*this, run, std::move(assignment), deliver_at_the_end).recover(cut_off);
}

Outcome Executor::execute(Run& run, Assignment assignment, const std::function<void()>& on_output) const {
  return RunStages(*this, run, std::move(assignment), on_output).run_to_end();
}

}  // namespace trimus::worker
