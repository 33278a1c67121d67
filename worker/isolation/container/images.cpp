#include "worker/isolation/container/images.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/archive/library.h"
#include "shared/http/url.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/isolation/container/registry_login.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::seconds kProgressInterval{3};

std::vector<std::string> strings_at(const Field& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? field->json().get<std::vector<std::string>>() : std::vector<std::string>{};
}

// Boils the engine's many messages about each layer down to a line now and then.
class PullProgress {
 public:
  explicit PullProgress(const Launch& launch) : launch_(launch) {}

  void take(const Json& message) {
    const std::string status = message.value("status", "");
    const bool done = status == "Pull complete" || status == "Already exists";
    if (!done && status != "Downloading" && status != "Pulling fs layer" && status != "Extracting") return;
    Layer& layer = layers_[message.value("id", "")];
    layer.done = done;
    if (status == "Downloading")
      layer.bytes = message.value("/progressDetail/current"_json_pointer, layer.bytes);
    if (Clock::now() >= next_line_) tell();
  }

 private:
  struct Layer {
    std::uint64_t bytes = 0;
    bool done = false;
  };

  void tell() {
    std::uint64_t bytes = 0;
    std::size_t done = 0;
    for (const auto& [id, layer] : layers_) {
      bytes += layer.bytes;
      done += layer.done ? 1 : 0;
    }
    launch_.on_progress(fmt::format("pulling: {} downloaded, {} of {} layers ready", format_size(bytes), done,
                                    layers_.size()));
    next_line_ = Clock::now() + kProgressInterval;
  }

  const Launch& launch_;
  std::map<std::string, Layer> layers_;
  Deadline next_line_ = Clock::now() + kProgressInterval;
};

void pull(const Engine& engine, const std::string& name, const Environment& host, const Launch& launch) {
  http::Query query{{"fromImage", name}};
  // With no tag, the engine would pull them all.
  if (name.find_first_of(":@", name.rfind('/') + 1) == std::string::npos) query["tag"] = "latest";
  EngineStream request{.target = http::with_query("/images/create", query),
                       .stop_fd = launch.stop_fd,
                       .deadline = launch.start_by};
  try {
    if (const auto login = registry_login(name, host)) request.headers["X-Registry-Auth"] = *login;
  } catch (const std::exception& error) {
    // The image may be a public one.
    launch.on_progress(fmt::format("pulling without a login: {}", error.what()));
  }
  PullProgress progress(launch);
  engine.stream(request, [&](const Json& message) { progress.take(message); });
}

std::string tar_of(const std::filesystem::path& path, std::string_view program) {
  const archive::Library& library = archive::library();
  const std::unique_ptr<::archive, int (*)(::archive*)> tar(library.write_new(), library.write_free);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(library.entry_new(),
                                                                       library.entry_free);
  const auto check = [&](auto result) {
    if (result < 0)
      throw std::runtime_error(
          fmt::format("cannot write an archive (error {})", library.error_number(tar.get())));
  };
  const auto add = [&](const std::filesystem::path& name, mode_t type, std::string_view content) {
    library.entry_set_pathname(entry.get(), name.relative_path().c_str());
    library.entry_set_mode(entry.get(), type | 0755U);
    library.entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
    check(library.write_header(tar.get(), entry.get()));
    if (!content.empty()) check(library.write_data(tar.get(), content.data(), content.size()));
  };
  std::string bytes(program.size() + 32 * kKiB, '\0');
  std::size_t used = 0;
  check(library.write_set_format_ustar(tar.get()));
  check(library.write_open_memory(tar.get(), bytes.data(), bytes.size(), &used));
  if (path.parent_path() != "/") add(path.parent_path(), AE_IFDIR, {});
  add(path, AE_IFREG, program);
  check(library.write_close(tar.get()));
  bytes.resize(used);
  return bytes;
}

}  // namespace

std::optional<Image> find_image(const Engine& engine, const std::string& name) {
  const Json reply = engine.call_if_present("GET", "/images/" + parse_image(name) + "/json");
  if (reply.is_null()) return std::nullopt;
  const Field config = Field(reply).section("Config");
  Image image{.id = reply.at("Id"),
              .entrypoint = strings_at(config, "Entrypoint"),
              .command = strings_at(config, "Cmd")};
  if (const auto user = config.find("User")) image.user = user->json().get<std::string>();
  // This is how an image takes its parent's entrypoint away.
  if (image.entrypoint == std::vector<std::string>{""}) image.entrypoint.clear();
  for (const std::string& variable : strings_at(config, "Env")) {
    const std::size_t equals = variable.find('=');
    if (equals != std::string::npos)
      image.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  for (const auto& [path, unused] : config.section("Volumes").json().items()) image.volumes.push_back(path);
  return image;
}

Image obtain_image(const Engine& engine, const std::string& name, const Environment& host,
                   const Launch& launch) {
  const auto unavailable = [&](const std::string& why) {
    return RunRefused(
        {reason::kImageUnavailable, fmt::format("cannot get the image {}: {}", quote(name), why)});
  };
  try {
    if (std::optional<Image> image = find_image(engine, name)) return std::move(*image);
  } catch (const EngineError& error) {
    if (error.status() == 400) throw unavailable(error.what());
    throw;
  }
  launch.on_progress("pulling the image " + name);
  try {
    pull(engine, name, host, launch);
  } catch (const EngineError& error) {
    if (error.status() != 0) {
      throw unavailable(fmt::format(
          "{}; check its name, and that the worker's account has done `docker login`", error.what()));
    }
    if (Clock::now() >= launch.start_by) throw unavailable("the pull took longer than timeout_seconds");
    if (wait_readable({launch.stop_fd}, Deadline::min())) throw unavailable("the pull was stopped");
    throw;
  }
  std::optional<Image> image = find_image(engine, name);
  if (!image) throw unavailable("Docker pulled it, and then did not have it");
  launch.on_progress("pulled the image " + name);
  return std::move(*image);
}

void import_image(const Engine& engine, const std::string& name, const WorkerId& owner,
                  const std::filesystem::path& path, std::string_view program) {
  const http::Query query{
      {"fromSrc", "-"}, {"repo", name}, {"changes", fmt::format("LABEL {}={}", kWorkerLabel, owner.str())}};
  engine.stream({.target = http::with_query("/images/create", query),
                 .headers = {{"Content-Type", "application/x-tar"}},
                 .body = tar_of(path, program)},
                [](const Json&) {});
}

}  // namespace trimus::worker
