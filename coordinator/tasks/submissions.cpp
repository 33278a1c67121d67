// The part of Lifecycle that adds tasks.
#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/quotas.h"
#include "coordinator/tasks/grants.h"
#include "coordinator/tasks/lifecycle.h"
#include "coordinator/tasks/peer_layers.h"
#include "coordinator/tasks/untrusted.h"
#include "coordinator/tasks/workspace_files.h"
#include "shared/clis/needs.h"
#include "shared/http/error_about_task.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

std::string summary_of(const TaskSpec& spec) {
  if (is_summarised_by_prompt(spec)) {
    std::string start(trim(spec.prompt).substr(0, kSummaryBytes + 1));
    std::ranges::replace_if(start, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
    return start;
  }
  const AdapterConfig& config = spec.config;
  return config.command.empty() && config.container ? config.container->image : join(config.command, " ");
}

// Each lambda agent has a limit of its own, so its tasks must not share a queue with another's.
std::string requirements_of(const TaskSpec& spec) {
  Requirements needs = Requirements::of(spec);
  needs.cli = agent_needs_of(spec);
  Json requirements = needs.to_json();
  if (spec.adapter == Adapter::lambda && spec.agent) requirements["agent"] = *spec.agent;
  return to_text(requirements);
}

// Of what was asked for, so that a request can be repeated although its agent has changed since.
std::string content_hash(const Task& task, const TaskContent& content,
                         const std::vector<std::string>& agent_defaults) {
  if (!task.agent) return sha256_hex(content.spec + sha256_hex(content.prompt));
  Json asked = parse_json(content.spec);
  for (const char* key : {"adapter", "adapter_config", "secrets"}) asked.erase(key);
  for (const std::string& key : agent_defaults) asked.erase(key);
  TagSet own_tags = task.tags;
  for (const std::string& tag : task.agent_tags) own_tags.erase(tag);
  asked["tags"] = own_tags;
  return sha256_hex(to_text(asked) + sha256_hex(content.prompt));
}

// Refuses a task for a peer unless one of the company's could be meant.
void require_peer_among(const std::vector<std::string>& peers, const TaskSpec& spec) {
  if (const auto& peer = spec.config.peer) {
    if (std::ranges::count(peers, *peer) > 0) return;
    throw InvalidInput(
        fmt::format("adapter_config.peer: the company has no peer {}; {}", quote(*peer),
                    peers.empty() ? "an admin can add one with `trimus peer add`" : suggest(*peer, peers)));
  }
  if (std::ranges::all_of(spec.tags, [](const std::string& tag) { return tag.starts_with('!'); }))
    throw InvalidInput("adapter_config.skill: say whose it is with --peer, or with --tag and a peer's tag");
}

}  // namespace

// All that can be worked out before the write.
struct Lifecycle::NewTask {
  Draft draft;
  Task task;
  TaskContent content;
  std::string source;
  bool hides_values;
};

Lifecycle::Submission Lifecycle::submit(const CompanyId& company, Draft draft, Deadline now,
                                        const std::function<void(Transaction&, const Task&)>& also) {
  NewTask added = prepare(company, std::move(draft));
  return store_.write([&](Transaction& db) {
    Submission submission = add(db, added, 0, now);
    if (also && submission.is_new) also(db, submission.task);
    return submission;
  });
}

std::vector<Lifecycle::Submission> Lifecycle::submit_all(const CompanyId& company, std::vector<Draft> drafts,
                                                         Deadline now,
                                                         const std::function<void(Transaction&)>& also) {
  std::vector<NewTask> all;
  all.reserve(drafts.size());
  for (Draft& draft : drafts)
    all.push_back(for_item(all.size(), [&] { return prepare(company, std::move(draft)); }));
  return store_.write([&](Transaction& db) {
    also(db);
    std::uint64_t bytes = 0;
    for (const NewTask& added : all) bytes += stored_size(added.task, added.content);
    require_disk_room(db, bytes);
    std::size_t new_ones = 0;
    std::vector<Submission> submissions;
    submissions.reserve(all.size());
    for (NewTask& added : all) {
      submissions.push_back(for_item(submissions.size(), [&] { return add(db, added, new_ones, now); }));
      if (submissions.back().is_new) ++new_ones;
    }
    return submissions;
  });
}

Lifecycle::NewTask Lifecycle::prepare(const CompanyId& company, Draft draft) const {
  TaskSpec& spec = draft.spec;
  if (spec.tags.size() > limits_.tags) {
    throw InvalidInput(
        fmt::format("tags: more than the limit of {} tags (the coordinator's limits.tags)", limits_.tags));
  }
  spec.check_size(limits_.task);
  if (isolation_of(spec.adapter) == Adapter::local && guardrails_.local_adapters == LocalAdapters::deny) {
    throw forbidden(
        fmt::format("adapter: the coordinator has {}=deny, so no worker runs {}; use a sandbox adapter",
                    Guardrails::kLocalAdapters, to_string(spec.adapter)));
  }
  if (spec.config.agent.project_config && guardrails_.forbids_bypass) {
    throw forbidden(
        fmt::format("adapter_config.project_config: the coordinator has {} set, so no worker loads a "
                    "repository's hooks and MCP servers; leave --project-config out",
                    Guardrails::kForbidBypass));
  }
  std::string summary = sanitized(summary_of(spec), kSummaryBytes);
  const bool hides_values = has_hidden_values(spec);
  TaskContent content = TaskContent::taking_prompt_of(spec);
  Task task{.company = company,
            .id = TaskId::generate(),
            .adapter = spec.adapter,
            .tags = spec.tags,
            .priority = spec.priority,
            .summary = std::move(summary),
            .requirements = requirements_of(spec),
            .max_attempts = spec.max_attempts,
            .retry_of = draft.retry_of,
            .submitted_by = draft.submitted_by,
            .author = draft.author,
            .idempotency_key = spec.idempotency_key,
            .created_at = wall_now(),
            .agent = spec.agent,
            .agent_tags = draft.agent_tags,
            .runs_agent_cli = runs_agent_cli(spec),
            .reply_to = draft.reply_to,
            .queue_timeout = spec.queue_timeout};
  std::string source = source_key(task, content.spec);
  if (task.idempotency_key) task.content_hash = content_hash(task, content, draft.agent_defaults);
  if (task.adapter == Adapter::lambda && before_lambda_task_) before_lambda_task_(company);
  return {std::move(draft), std::move(task), std::move(content), std::move(source), hides_values};
}

Lifecycle::Submission Lifecycle::add(Transaction& db, NewTask& added, std::size_t earlier, Deadline now) {
  auto& [draft, task, content, source, hides_values] = added;
  const TaskSpec& spec = draft.spec;
  const CompanyId& company = task.company;
  if (auto same =
          task.idempotency_key ? find_task_by_key(db, company, *task.idempotency_key) : std::nullopt) {
    // Or repeating another's key would test a guess at the values that are hidden in that task.
    const bool may_compare = same->author == task.author || !hides_values || is_admin(db, task.submitted_by);
    if (may_compare && same->content_hash == task.content_hash) return {std::move(*same), false};
    throw http::ErrorAboutTask(
        conflict(
            fmt::format("idempotency_key: {} was used for task {}, which has other content or is another's; "
                        "use a new key",
                        quote(*task.idempotency_key), same->id.str())),
        same->id.str());
  }
  // The conversation may have been deleted since this was drafted.
  if (task.reply_to) existing_task(db, company, task.retry_of.value_or(*task.reply_to));
  if (task.reply_to) require_latest_turn(db, company, *task.reply_to);
  if (spec.is_for_peer()) require_peer_among(scheduler_.peer_names(company), spec);
  require_grants(db, task, spec);
  if (scheduler_.queued_count(company) + earlier >= limits_.queued_tasks) {
    throw limit_reached(fmt::format(
        "the company has {} queued tasks (limits.queued_tasks); wait, or cancel some", limits_.queued_tasks));
  }
  require_room(db, company, task.submitted_by, stored_size(task, content));
  insert_task(db, task, content);
  require_allowed_clone(db, task, spec);
  if (spec.workspace) link_workspace_files(db, task, *spec.workspace, draft.inherited_files);
  require_layers_known_to_peers(db, task, spec);
  event_bus_.publish(db, events::TaskSubmitted{task, source}, now);
  if (spec.continues && is_removed(db, spec.continues->worker)) end_stranded_reply(db, task, now);
  return {std::move(task), true, std::move(content.spec)};
}

}  // namespace trimus::coordinator
