#include "worker/isolation/container/container.h"

#include <nlohmann/json.hpp>

#include "shared/http/url.h"
#include "shared/log/log.h"
#include "shared/text/strings.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {
namespace {

constexpr int kConflict = 409;

void refuse_dropped_limits(const Json& reply) {
  if (!reply.contains("Warnings")) return;
  for (const Json& warning : reply["Warnings"]) {
    const std::string text = warning;
    if (text.find("discarded") != std::string::npos || text.find("without swap") != std::string::npos) {
      throw RunRefused({reason::kRefusedByHost, "Docker cannot enforce a limit: " + printable(text)});
    }
  }
}

void remove_container(const Engine& engine, const std::string& name) {
  try {
    engine.call_if_present("DELETE", "/containers/" + name + "?force=1&v=1");
  } catch (const EngineError& error) {
    if (error.status() != kConflict) throw;
    // It has ended, and the engine is removing it already.
    engine.call_if_present("POST", "/containers/" + name + "/wait?condition=removed");
  }
}

std::string filtered(std::string_view path, const Json& filters, http::Query query = {}) {
  query["filters"] = to_text(filters);
  return http::with_query(path, query);
}

}  // namespace

Container::Container(const Engine& engine, std::string name, const Json& request,
                     std::vector<std::string> volumes)
    : engine_(engine), name_(std::move(name)), volumes_(std::move(volumes)) {
  try {
    const Json created = engine_.call("POST", "/containers/create?name=" + name_, request);
    refuse_dropped_limits(created);
    id_ = created.value("Id", "");
  } catch (const std::exception&) {
    remove_or_log();
    throw;
  }
}

void Container::start() const { engine_.call("POST", "/containers/" + name_ + "/start"); }

void Container::update(const Json& request) const {
  refuse_dropped_limits(engine_.call("POST", "/containers/" + name_ + "/update", request));
}

void Container::remove() {
  if (removed_) return;
  remove_container(engine_, name_);
  for (const std::string& volume : volumes_) engine_.call_if_present("DELETE", "/volumes/" + volume);
  removed_ = true;
}

void Container::remove_or_log() noexcept {
  try {
    remove();
  } catch (const std::exception& error) {
    log::warn("cannot remove the container {}, which the worker's next start will: {}", name_, error.what());
  }
}

bool Container::ran_out_of_memory() const {
  const auto now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch());
  const Json filters = {{"container", Json::array({name_})}, {"event", Json::array({"oom"})}};
  bool found = false;
  engine_.stream({.method = "GET",
                  .target = filtered("/events", filters,
                                     {{"since", "1"}, {"until", fmt::format("{:.6f}", now.count())}})},
                 [&](const Json&) { found = true; });
  return found;
}

void remove_all_of(const Engine& engine, const WorkerId& worker) {
  const Json mine = {{"label", Json::array({fmt::format("{}={}", kWorkerLabel, worker.str())})}};
  for (const Json& container : engine.call("GET", filtered("/containers/json", mine, {{"all", "1"}}))) {
    remove_container(engine, container.at("Id"));
  }
  for (const Json& volume : engine.call("GET", filtered("/volumes", mine)).value("Volumes", Json())) {
    engine.call_if_present("DELETE", "/volumes/" + volume.at("Name").get<std::string>());
  }
  // An image that someone has committed from a run has the label too, and is theirs.
  Json images = mine;
  images["reference"] = Json::array({"trimus-init"});
  for (const Json& image : engine.call("GET", filtered("/images/json", images))) {
    engine.call_if_present("DELETE", "/images/" + image.at("Id").get<std::string>());
  }
}

}  // namespace trimus::worker
