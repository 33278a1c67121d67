#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/isolation/container/engine.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// What a run needs to know of an image.
struct Image {
  std::string id;  // Unlike a tag, it cannot pass to another image before the container is made.
  std::vector<std::string> entrypoint;
  std::vector<std::string> command;
  Environment environment;
  std::vector<std::string> volumes;
  std::string user;  // Its USER, as written.
};

// Nothing if the engine lacks it. Throws EngineError.
std::optional<Image> find_image(const Engine& engine, const std::string& name);

// Pulls it first if the engine lacks it, with the registry logins of `host`, and tells `launch` how that
// goes. Throws RunRefused if it cannot be had, and EngineError.
Image obtain_image(const Engine& engine, const std::string& name, const Environment& host,
                   const Launch& launch);

// Makes an image that holds one executable file, at an absolute `path`. Throws std::runtime_error.
void import_image(const Engine& engine, const std::string& name, const WorkerId& owner,
                  const std::filesystem::path& path, std::string_view program);

}  // namespace trimus::worker
