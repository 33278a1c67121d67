#include "tests/faults/load.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "shared/archive/reader.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/faults/stored_results.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;

// More would only wait in the queue, out of the faults' reach.
constexpr std::size_t kMostOpen = 150;
constexpr auto kLookInterval = 250ms;

std::string path_of(const std::string& task) { return kTasksPath + "/" + task; }

Ending ending_of(const Json& object) {
  Ending ending{.state = object.at("state")};
  if (!object.at("exit_code").is_null()) ending.exit_code = object["exit_code"].get<int>();
  if (!object.at("failure").is_null()) ending.reason = object["failure"].at("reason");
  return ending;
}

std::set<std::string> list_ids(http::Client& api, http::Query query) {
  std::set<std::string> ids;
  for (query["limit"] = "1000";;) {
    const Json page = api.get(kTasksPath, query);
    for (const Json& task : page.at("items")) ids.insert(task.at("id").get<std::string>());
    if (page.at("next_cursor").is_null()) return ids;
    query["cursor"] = page["next_cursor"];
  }
}

std::optional<std::string> read_artifact(http::Client& api, const std::string& task, const Json& run) {
  const auto is_artifacts = [](const Json& file) { return file.at("kind") == "artifacts"; };
  if (std::ranges::none_of(run.at("files"), is_artifacts)) return std::nullopt;
  std::string packed;
  api.download(path_of(task) + "/artifacts?attempt=" + to_text(run.at("attempt")),
               [&](std::string_view piece) { packed += piece; });
  archive::Reader reader([&] { return std::exchange(packed, {}); }, {.bytes = kKiB});
  if (!reader.next()) return std::nullopt;
  std::string content(kKiB, '\0');
  content.resize(reader.read(content));
  return content;
}

StoredRun read_run(http::Client& api, const std::string& task, const Json& run,
                   const std::optional<WorkspacePlan>& workspace) {
  std::map<std::string, std::string> streams;
  http::Query query{{"attempt", to_text(run.at("attempt"))}};
  for (;;) {
    const Json page = api.get(path_of(task) + "/log", query);
    for (const Json& chunk : page.at("chunks"))
      streams[chunk.at("stream")] += from_base64(chunk.at("data").get_ref<const std::string&>());
    if (page.at("next_offset") >= page.at("size")) break;
    query["offset"] = to_text(page["next_offset"]);
  }
  const auto digest = [](const std::string& bytes) { return Digest{bytes.size(), sha256_hex(bytes)}; };
  const auto time = [](const Json& at) {
    return at.is_null() ? wall_now() : parse_timestamp(at.get<std::string>());
  };
  return {.id = run.at("id"),
          .worker = run.at("worker"),
          .ending = ending_of(run),
          .span = {time(run.at("started_at")), time(run.at("ended_at"))},
          .out = digest(streams["stdout"]),
          .err = digest(streams["stderr"]),
          .artifact = workspace ? std::nullopt : read_artifact(api, task, run),
          .results = workspace ? read_results(api, path_of(task), run, *workspace) : StoredResults()};
}

}  // namespace

Load::Load(const Fleet& fleet, const std::vector<TaskPlan>& plans)
    : fleet_(fleet), plans_(plans), thread_(std::async(std::launch::async, [this] {
        fleet_.run_client([this](Submitters& submitters) { run(submitters); });
      })) {}

bool Load::is_done() const { return thread_.wait_for(0s) == std::future_status::ready; }

void Load::record_in(History& history) {
  stopping_ = true;
  thread_.get();
  history.submissions = std::move(submissions_);
  history.refusals = std::move(refusals_);
  history.uploads = uploader_.record();
}

void Load::run(Submitters& submitters) {
  for (Deadline next_look = Clock::now(); !stopping_ && (ended_ < plans_.size() || !errands_.empty());) {
    try {
      if (Clock::now() >= next_look) {
        look_for_endings(submitters.front().direct);
        next_look = Clock::now() + kLookInterval;
      } else if (!errands_.empty() && errands_.begin()->first <= Clock::now()) {
        errands_.begin()->second();
        errands_.erase(errands_.begin());
      } else if (submitted_ < allowed_ && open_keys_.size() < kMostOpen) {
        submit_next(submitters);
      } else {
        std::this_thread::sleep_for(10ms);
      }
    } catch (const http::Unreachable&) {
      std::this_thread::sleep_for(50ms);
    } catch (const http::Error& error) {
      if (!error.is_transient()) throw;
      std::this_thread::sleep_for(50ms);
    }
  }
}

Json Load::write(http::Client& client, const std::string& path, const Json& body) {
  const Timestamp sent = wall_now();
  try {
    return client.post(path, body);
  } catch (const http::Error& error) {
    if (error.code() == "unavailable") refusals_.push_back({sent, wall_now()});
    throw;
  }
}

Json Load::request_for(const std::string& key) const {
  Json request = fleet_.request_for(submissions_.at(key).plan);
  request["idempotency_key"] = key;
  if (workspaces_.contains(key)) request["workspace"] = workspaces_.at(key);
  return request;
}

void Load::submit_next(Submitters& submitters) {
  const std::string key = std::to_string(submitted_);
  const TaskPlan& plan = plans_.at(submitted_);
  Submitter& submitter = submitters.at(static_cast<std::size_t>(plan.submitter()));
  http::Client& tapped = submitter.tapped;
  http::Client& direct = submitter.direct;
  if (plan.workspace) workspaces_.insert_or_assign(key, uploader_.send(direct, *plan.workspace));
  Submission& submission = submissions_.try_emplace(key, Submission{plan}).first->second;
  const std::string id = write(tapped, kTasksPath, request_for(key)).at("id");
  submission.acknowledged_ids.push_back(id);
  open_keys_[id] = key;
  ++submitted_;

  if (plan.repeat_after)
    errands_.emplace(Clock::now() + *plan.repeat_after, [this, &tapped, key] { repeat(tapped, key); });
  if (plan.cancel_after) {
    errands_.emplace(Clock::now() + *plan.cancel_after, [this, &direct, &submission, id] {
      const Json task = write(direct, path_of(id) + "/cancel", Json::object());
      submission.cancel_was_acknowledged = task.at("cancel_requested");
    });
  }
}

void Load::repeat(http::Client& tapped, const std::string& key) {
  Submission& submission = submissions_.at(key);
  Json request = request_for(key);
  submission.acknowledged_ids.push_back(write(tapped, kTasksPath, request).at("id"));
  request["prompt"] = "other content";
  try {
    write(tapped, kTasksPath, request);
    submission.other_content_was_accepted = true;
  } catch (const http::Error& error) {
    if (error.code() != "conflict") throw;
  }
}

void Load::look_for_endings(http::Client& direct) {
  std::set<std::string> unended = list_ids(direct, {{"state", "queued"}});
  unended.merge(list_ids(direct, {{"state", "running"}}));
  for (const auto& [id, key] : std::map(open_keys_)) {
    if (unended.contains(id)) continue;
    const Json task = direct.get(path_of(id));
    if (task.at("ended_at").is_null()) continue;  // It went back to the queue between the two lists.
    submissions_.at(key).first_seen_ending = ending_of(task);
    open_keys_.erase(id);
    ++ended_;
  }
}

std::vector<StoredTask> read_store(http::Client& api, const std::set<std::string>& except,
                                   const std::map<std::string, Submission>& submissions) {
  std::vector<StoredTask> tasks;
  for (const std::string& id : list_ids(api, {})) {
    if (except.contains(id)) continue;
    const Json task = api.get(path_of(id));
    StoredTask stored{.id = id,
                      .key = task.at("spec").value("idempotency_key", ""),
                      .ending = ending_of(task),
                      .cancel_requested = task.at("cancel_requested")};
    const TaskPlan plan = submissions.contains(stored.key) ? submissions.at(stored.key).plan : TaskPlan();
    for (const Json& run : task.at("runs")) stored.runs.push_back(read_run(api, id, run, plan.workspace));
    tasks.push_back(std::move(stored));
  }
  return tasks;
}

}  // namespace trimus::faults
