#include "worker/doctor/image_examination.h"

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "worker/images/image_sandbox.h"
#include "worker/images/image_store.h"
#include "worker/images/image_tree.h"

namespace trimus::worker {
namespace {

std::shared_ptr<const UnpackedImage> make_empty_image(const fs::path& directory) {
  make_private_directory(directory);
  unpack_layers({}, UnpackedImage::root_in(directory), 0, [] {});
  return std::make_shared<const UnpackedImage>(UnpackedImage::create({}, directory, {}));
}

Subject moved_to(ImageSandbox& isolation, const Subject& sandbox) {
  return {.adapter = sandbox.adapter,
          .kind = sandbox.kind,
          .isolation = isolation,
          .is_on_image = true,
          .program = sandbox.program,
          .mounts = sandbox.mounts,
          .defaults = sandbox.defaults,
          .read_only_paths = sandbox.read_only_paths,
          .synthetic_range = sandbox.synthetic_range,
          .image_variables = [&isolation] { return isolation.image().environment; }};
}

}  // namespace

std::vector<Finding> examine_on_image(Subject sandbox, const Surroundings& surroundings,
                                      const WorkerConfig& config, const HostContext& host,
                                      const ImageToExamine& image) {
  sandbox.is_on_image = true;
  std::vector<Finding> findings;
  try {
    if (const auto cause = image_obstacle(config.sandbox, host)) throw std::runtime_error(*cause);
    remove_entry(image.directory);
    // Not the worker's store, from which a running worker may evict.
    ImageStore store(config, host, image.directory);
    const ImageRequest request{.name = image.name.value_or(""),
                               .on_progress = [](const std::string& step) { log::info("doctor: {}", step); },
                               .stop_fd = surroundings.stop_fd};
    ImageSandbox isolation(sandbox.isolation,
                           image.name ? store.obtain(request) : make_empty_image(image.directory), config,
                           host.environment);
    findings = examine(moved_to(isolation, sandbox), surroundings);
  } catch (const std::exception& error) {
    findings = {start_finding(sandbox, broken(error.what()))};
  }
  std::error_code ignored;  // The next doctor tries again.
  fs::remove_all(image.directory, ignored);
  return findings;
}

}  // namespace trimus::worker
