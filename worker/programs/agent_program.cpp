#include "worker/programs/agent_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/egress/egress.h"
#include "worker/programs/catalog.h"
#include "worker/programs/conversation.h"
#include "worker/programs/event_reader.h"
#include "worker/programs/guardrails.h"
#include "worker/programs/installation.h"
#include "worker/programs/question.h"
#include "worker/programs/structured_answer.h"
#include "worker/workspace/workspace.h"

namespace trimus::worker {
namespace {

constexpr const char* kStateMountPoint = "/agent/state";

std::set<std::string> variables_of(const TaskSpec& spec, const RunSecrets& secrets) {
  std::set<std::string> names;
  for (const Environment* variables : {&spec.config.env, &secrets.for_run}) {
    for (const auto& entry : *variables) names.insert(entry.first);
  }
  return names;
}

Failure conversation_lost(AgentCli cli) {
  return {reason::kConversationUnavailable,
          fmt::format("{} no longer has the session that this reply continues; start a new task",
                      to_string(cli))};
}

// A proxy that the task names is for its tools. The CLI would obey it too, and so miss the broker.
void bypass_task_proxy(Environment& variables) {
  const auto names_proxy = [](const auto& entry) {
    return is_among("http_proxy https_proxy all_proxy", to_lower(entry.first));
  };
  if (std::ranges::none_of(variables, names_proxy)) return;
  const std::string direct =
      variable(variables, "no_proxy").value_or(variable(variables, "NO_PROXY").value_or(""));
  if (direct == "*") return;
  for (const char* name : {"no_proxy", "NO_PROXY"})
    variables[name] = fmt::format("{}{}{}", direct, direct.empty() ? "" : ",", kBrokerHost);
}

class AgentProgram final : public Program {
 public:
  AgentProgram(const AgentFacilities& facilities, const AgentTask& task)
      : facilities_(facilities),
        run_(task.run),
        cli_(cli_of(task.spec.adapter).value()),
        confined_(isolation_of(task.spec.adapter) != Adapter::local),
        is_reply_(task.spec.continues.has_value()),
        may_ask_(task.spec.interactive),
        options_(task.spec.config.agent),
        pictures_(task.spec.attachments),
        vetted_(vet(task.spec, variables_of(task.spec, task.secrets), task.clis)),
        installation_(find_installation(cli_, task.clis.of(cli_), facilities.environment)) {
    for (const std::string& line : vetted_.notices) log::warn("run {}: {}", run_.id().str(), printable(line));
    if (may_ask_) options_.instructions = with_how_to_ask(options_.instructions);
    reach_provider(task);
  }

  Environment credentials() const override {
    if (!broker_) return {};
    return {{secret_name(), broker_->credential().value}};
  }

  void keep_from_model(const std::vector<NamedValue>& secrets) override {
    if (broker_) broker_->redact(secrets);
  }

  void screen(Environment& variables) const override {
    for (const std::string& name : vetted_.dropped_variables) variables.erase(name);
    if (confined_) return;
    // A CLI hands its variables on to the commands that the model runs.
    std::set<std::string> keys = facilities_.key_variables;
    for (const AgentCli cli : agent_clis()) keys.emplace(descriptor_of(cli).rules.variables.key);
    for (const std::string& name : keys) {
      if (facilities_.environment.contains(name)) variables.emplace(name, "");
    }
  }

  void prepare(const Workspace* workspace, Launch& launch, std::string& input, RunLog& log) override {
    for (const std::string& line : vetted_.notices) log.notice(line);
    screen(launch.environment);
    notes_directory_ = workspace->private_directory();
    if (is_reply_) earlier_ = Conversation::load(notes_directory_, descriptor_);

    const fs::path state = renew_cli_state(workspace->session_directory(), descriptor_.sessions_directory);
    CliTurn& turn = turn_.emplace(CliTurn{.options = options_,
                                          .vetted = vetted_,
                                          .pictures = std::move(pictures_),
                                          .state_on_host = state,
                                          .state = state});
    turn.project = turn.project_on_host = workspace->directory();
    if (earlier_) turn.session = earlier_->session;
    if (confined_) {
      place_in_sandbox(*workspace, turn, launch);
    } else {
      place_on_host(turn, launch);
    }
    descriptor_.invoke(turn, launch, input, log);
    turn.pictures.clear();  // The run may last for hours.
  }

  void take_output(Stream stream, std::string_view bytes, RunLog& log) override {
    pass_on_notices(log);
    events_.take(stream, bytes, log);
    if (has_started_afresh()) run_.request_stop(conversation_lost(cli_));
  }

  bool pass_on_notices(RunLog& log) override {
    std::unique_lock lock(notices_mutex_);
    const std::vector<std::string> lines = std::exchange(notices_, {});
    lock.unlock();
    for (const std::string& line : lines) log.notice(line);
    return !lines.empty();
  }

  void conclude(Outcome& outcome, RunLog& log) override {
    if (broker_) broker_->close();
    events_.finish(log);
    pass_on_notices(log);
    if (broker_ && broker_->has_dropped_notices()) {
      log.omit({Omission::Part::log, Omission::kSizeLimit,
                "the log lacks some notices of model requests that the worker refused or changed"});
    }
    judge(outcome);
    const CliSummary& report = events_.report();
    outcome.result = RunResult{.text = report.text, .usage = usage(), .denied_tools = report.denied_tools};
    explain_unknown_cost(outcome.result->usage, log);
    if (!report.denied_tools.empty()) {
      log.notice(fmt::format("{} was denied the use of {}, so the work may be unfinished; see {}",
                             to_string(cli_), join(report.denied_tools, ", "),
                             vetted_.bypass ? "the repository's permission settings and hooks"
                                            : "allowed_tools and dangerously_skip_permissions"));
    }
    name_missing_tools(log);
    const bool is_lost = outcome.failure && outcome.failure->reason == reason::kConversationUnavailable;
    has_session_ = !is_lost && note_conversation(log);
    if (may_ask_ && outcome.state == State::succeeded) separate_question(*outcome.result);
    if (outcome.state == State::succeeded && !outcome.result->question) take_answer(outcome);
  }

  // A CLI reports success for a turn in which it could do nothing. One that asks has not finished.
  void review(Outcome& outcome, std::optional<bool> changed_files) const override {
    if (outcome.state != State::succeeded || !turn_ || !outcome.result || outcome.result->question) return;
    if (changed_files.value_or(false) || descriptor_.denied_edits == nullptr) return;
    const std::vector<std::string> tools = descriptor_.denied_edits(
        *turn_, events_.report(), changed_files.has_value(), facilities_.environment);
    if (tools.empty()) return;
    std::vector<std::string>& listed = outcome.result->denied_tools;
    for (const std::string& tool : tools) {
      if (std::ranges::count(listed, tool) == 0) listed.push_back(tool);
    }
    outcome.state = State::failed;
    outcome.failure = {reason::kAgentError,
                       fmt::format("{} was denied every edit or command that it tried ({}); {}",
                                   to_string(cli_), join(tools, ", "), descriptor_.how_to_allow_edits)};
  }

  bool can_continue(const Outcome& /*outcome*/) const override { return has_session_; }

 private:
  void reach_provider(const AgentTask& task) {
    const CompanyId& company = run_.journal().company();
    const ProviderApi& api = api_of(provider_of(cli_));
    auto missing = facilities_.brokers.missing_credential(api, company, task.secrets.for_worker);
    if (missing && !confined_ && descriptor_.has_login != nullptr) {
      if (descriptor_.has_login(facilities_.environment)) return check_for_host_login();
      missing->message += fmt::format("; or log in to {} as the worker's user", to_string(cli_));
    }
    if (missing) throw RunRefused(*missing);

    BrokerRequest request{.api = &api,
                          .company = company,
                          .secrets = task.secrets.for_worker,
                          .prices = PriceList::parse(task.prices),
                          .max_turns = options_.max_turns,
                          .max_budget_usd = options_.max_budget_usd};
    Environment variables = task.environment;
    if (!confined_) variables.insert(facilities_.environment.begin(), facilities_.environment.end());
    descriptor_.set_limits(options_, vetted_, variables, request);
    request.stop_run = [this](const Failure& cause) { run_.request_stop(cause); };
    request.on_notice = [this](const std::string& line) {
      const std::lock_guard lock(notices_mutex_);
      notices_.push_back(line);
    };
    broker_ = facilities_.brokers.open(std::move(request));
  }

  void check_for_host_login() const {
    if (descriptor_.check_for_host_login != nullptr) descriptor_.check_for_host_login(options_);
    if (!options_.max_budget_usd) return;
    refuse_setting(
        "max_budget_usd",
        fmt::format("with the host's login the run's requests do not pass the worker, which cannot "
                    "hold them to a budget; leave it out, or give a key with `trimus secret set {}`",
                    secret_name()));
  }

  const std::string& secret_name() const { return provider_of(cli_).secret_names.front(); }

  BrokerAccess access_at(const std::string& host) const {
    return {"http://" + host, broker_->placeholder_key(), broker_->credential().kind,
            broker_->longest_silence()};
  }

  void place_in_sandbox(const Workspace& workspace, CliTurn& turn, Launch& launch) const {
    launch.command = {installation_.mounted_program};
    launch.mounts = installation_.mounts;
    launch.mounts.push_back({turn.state_on_host, kStateMountPoint, true});
    launch.broker_port = broker_->port();
    turn.state = kStateMountPoint;
    turn.broker = access_at(kBrokerHost);
    bypass_task_proxy(launch.environment);
    turn.project_on_host.clear();
    for (const Mount& mount : workspace.mounts()) {
      if (mount.target == workspace.directory()) turn.project_on_host = mount.source;
    }
  }

  void place_on_host(CliTurn& turn, Launch& launch) const {
    launch.command = {installation_.program};
    if (!broker_) return;
    turn.broker = access_at(fmt::format("127.0.0.1:{}", broker_->port()));
    const std::string direct =
        variable(facilities_.environment, "no_proxy")
            .value_or(variable(facilities_.environment, "NO_PROXY").value_or("localhost"));
    for (const char* name : {"no_proxy", "NO_PROXY"})
      launch.environment[name] = direct == "*" ? direct : direct + ",127.0.0.1";
  }

  // Given a name that it does not know, a CLI may just go on without that tool.
  void name_missing_tools(RunLog& log) const {
    const auto& offered = events_.report().tools;
    if (!offered || !options_.allowed_tools) return;
    for (const std::string& rule : *options_.allowed_tools) {
      const std::string name = rule.substr(0, rule.find('('));
      if (std::ranges::find(*offered, name) != offered->end()) continue;
      log.notice(
          fmt::format("allowed_tools names {}, but {} listed no such tool; check its spelling and case",
                      quote(name), to_string(cli_)));
    }
  }

  void take_answer(Outcome& outcome) const {
    const bool can_answer = turn_ && descriptor_.structured_answer != nullptr;
    take_structured_answer(
        can_answer ? descriptor_.structured_answer(*turn_, events_.report()) : std::nullopt,
        options_.json_schema.has_value(), outcome);
  }

  bool has_started_afresh() const {
    const auto& session = events_.report().session;
    return earlier_ && session && *session != earlier_->session;
  }

  // An exit code says little: a CLI can exit with 0 having failed, and exits with 1 for every cause.
  void judge(Outcome& outcome) const {
    const fs::path& program = confined_ ? installation_.mounted_program : installation_.program;
    if (outcome.failure && outcome.failure->reason == reason::kCommandNotFound &&
        outcome.failure->message.find(program.native()) != std::string::npos) {
      outcome.failure = {
          reason::kCliMissing,
          fmt::format("{} cannot be started{}: {}", to_string(cli_),
                      confined_ ? " in the sandbox, which may lack its C library or interpreter" : "",
                      outcome.failure->message)};
    }
    if (outcome.failure && outcome.failure->reason != reason::kExitCode) return;
    if (!outcome.failure && events_.report().succeeded && !has_started_afresh()) return;
    outcome.state = State::failed;
    outcome.failure = cause_of_failure(outcome.exit_code.value_or(0));
  }

  void explain_unknown_cost(const std::optional<Usage>& usage, RunLog& log) const {
    const std::optional<CostGap> gap = broker_ ? broker_->cost_gap() : std::nullopt;
    if (!gap || !usage || usage->cost_usd) return;
    log.notice(fmt::format("this run's cost is unknown{}, since {}",
                           gap->lacks_tokens ? " and its counts of tokens may be too low" : "", gap->why));
  }

  Failure cause_of_failure(int exit_code) const {
    const CliSummary& report = events_.report();
    const char* words = descriptor_.lost_session_error;
    const bool is_lost = report.failure
                             ? report.failure->reason == reason::kConversationUnavailable
                             : words != nullptr && events_.last_errors().find(words) != std::string::npos;
    if (has_started_afresh() || (earlier_ && is_lost)) return conversation_lost(cli_);
    const bool met_limit = report.failure && report.failure->reason == reason::kTurnLimit;
    if (const auto seen = broker_ ? broker_->failure() : std::nullopt; seen && !met_limit) return *seen;
    if (report.failure) {
      const bool needs_login = !broker_ && report.failure->reason == reason::kProviderAuth;
      return {report.failure->reason,
              fmt::format("{}: {}{}", to_string(cli_), report.failure->message,
                          needs_login
                              ? fmt::format("; log in as the worker's user, or run `trimus secret set {}`",
                                            secret_name())
                              : "")};
    }
    const std::string errors = join(split(trim(events_.last_errors()), '\n'), " ");
    return {reason::kAgentError, fmt::format("{} exited with code {} and no result{}{}", to_string(cli_),
                                             exit_code, errors.empty() ? "" : ": ", errors)};
  }

  // The broker's count comes first: the agent cannot forge it, and it covers a run that was cut short.
  std::optional<Usage> usage() const {
    const CliSummary& report = events_.report();
    std::optional<Usage> reported = report.usage;
    if (!reported && report.totals)
      reported = usage_since(earlier_ ? earlier_->totals : Usage(), *report.totals);
    if (reported && report.may_have_lost_a_reply) reported->cost_usd.reset();
    std::optional<Usage> usage = broker_ ? broker_->usage() : reported;
    if (!usage) return std::nullopt;
    if (usage->model.empty())
      usage->model = report.model.empty() ? options_.model.value_or("") : report.model;
    return usage;
  }

  bool note_conversation(RunLog& log) const {
    const CliSummary& report = events_.report();
    Conversation conversation = earlier_.value_or(Conversation{.session = report.session.value_or("")});
    if (!descriptor_.is_session_id(conversation.session)) return false;
    if (report.totals) conversation.totals = *report.totals;
    try {
      conversation.save(notes_directory_);
      return true;
    } catch (const std::system_error& error) {
      log.notice(std::string("this conversation cannot be kept for a reply: ") + error.what());
      return false;
    }
  }

  const AgentFacilities& facilities_;
  Run& run_;
  AgentCli cli_;
  const CliDescriptor& descriptor_ = descriptor_of(cli_);
  bool confined_;
  bool is_reply_;
  bool may_ask_;
  bool has_session_ = false;
  AgentOptions options_;
  std::vector<Picture> pictures_;
  Vetted vetted_;
  Installation installation_;
  std::optional<CliTurn> turn_;  // Once it is prepared.
  EventReader events_{descriptor_};
  fs::path notes_directory_;
  std::optional<Conversation> earlier_;
  std::mutex notices_mutex_;
  std::vector<std::string> notices_;  // From the broker's threads.
  std::unique_ptr<Broker> broker_;    // Last, since it calls back. Null with the host's login.
};

}  // namespace

std::unique_ptr<Program> make_agent_program(const AgentFacilities& facilities, const AgentTask& task) {
  return std::make_unique<AgentProgram>(facilities, task);
}

}  // namespace trimus::worker
