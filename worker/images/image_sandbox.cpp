#include "worker/images/image_sandbox.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/os/files.h"
#include "worker/images/driver_files.h"
#include "worker/images/image_root.h"
#include "worker/isolation/sandbox_policy.h"
#include "worker/isolation/tools.h"

namespace trimus::worker {
namespace {

struct HeldRoot : ImageRoot {
  std::shared_ptr<const UnpackedImage> image;
};

void append_directory(std::string& search_path, const char* directory) {
  if (!search_path.empty()) search_path += ':';
  search_path += directory;
}

}  // namespace

ImageSandbox::ImageSandbox(Isolation& sandbox, std::shared_ptr<const UnpackedImage> image,
                           const WorkerConfig& config, const Environment& worker)
    : sandbox_(sandbox),
      image_(std::move(image)),
      config_(config),
      worker_(worker),
      variables_(image_->environment) {
  // The first two describe the image's USER, which a run is not.
  leave_out([](const std::string& name) {
    return name == "HOME" || name == "USER" || name.starts_with("TRIMUS_");
  });
}

std::vector<std::string> ImageSandbox::leave_out(const std::function<bool(const std::string&)>& test) {
  std::vector<std::string> names;
  for (const auto& [name, value] : variables_) {
    if (test(name)) names.push_back(name);
  }
  for (const std::string& name : names) variables_.erase(name);
  return names;
}

std::string ImageSandbox::tools(const Launch& /*launch*/) {
  std::vector<fs::path> added = config_.sandbox.path;
  added.insert(added.end(), config_.sandbox.read_only_paths.begin(), config_.sandbox.read_only_paths.end());
  return image_->digest + (added.empty() ? "" : describe_tools(added));
}

void ImageSandbox::add_variables(Environment& variables) const {
  if (const auto path = variable(variables_, "PATH"))
    variables.emplace("PATH", path_prefix(config_.sandbox.path, variables) + *path);
  variables.insert(variables_.begin(), variables_.end());
}

// After the image's own directories, which may hold a newer libcuda for an older driver.
void ImageSandbox::add_driver(Launch& launch) const {
  const std::vector<Mount> files = find_driver_files(config_.gpus, worker_);
  const auto is_cuda = [](const Mount& file) { return file.target.filename() == "libcuda.so.1"; };
  if (std::ranges::none_of(files, is_cuda) && launch.gpus.libraries.empty()) {
    launch.on_progress(
        "the host's `ldconfig -p` lists no libcuda.so.1, so the image gets none; its owner can run "
        "`ldconfig`, or set gpus.library_paths");
  }
  launch.gpus.descriptions.insert(launch.gpus.descriptions.end(), files.begin(), files.end());
  Environment& variables = launch.environment;
  variables.emplace("PATH", sandbox_environment(config_.sandbox.path, variables).at("PATH"));
  append_directory(variables["PATH"], kDriverPrograms);
  append_directory(variables["LD_LIBRARY_PATH"], kDriverLibraries);
}

std::unique_ptr<Execution> ImageSandbox::start(Launch launch) {
  try {
    add_variables(launch.environment);
    if (!launch.gpus.uuids.empty()) add_driver(launch);
    std::vector<Mount> accounts;
    // Java and ssh look for their home there, not in HOME.
    if (has_workspace_home(launch.environment))
      accounts.push_back({image_->workspace_passwd(), "/etc/passwd"});

    std::vector<Mount> others = accounts;
    for (const fs::path& path : config_.sandbox.read_only_paths) others.push_back({path, path});
    for (const auto* mounts :
         {&launch.gpus.descriptions, &launch.gpus.libraries, &launch.mounts, &launch.volumes})
      others.insert(others.end(), mounts->begin(), mounts->end());
    HeldRoot root{lay_out_image(image_->root(), others), image_};
    root.shell = image_->shell;
    root.mounts.insert(root.mounts.end(), accounts.begin(), accounts.end());
    launch.root = std::make_shared<const HeldRoot>(std::move(root));
  } catch (const std::exception& error) {
    throw RunRefused({reason::kImageUnavailable, fmt::format("cannot run on the image: {}", error.what())});
  }
  return sandbox_.start(std::move(launch));
}

}  // namespace trimus::worker
