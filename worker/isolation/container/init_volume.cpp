#include "worker/isolation/container/init_volume.h"

#include <nlohmann/json.hpp>

#include "shared/log/log.h"
#include "shared/text/encoding.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/container/container_policy.h"
#include "worker/isolation/container/images.h"
#include "worker/isolation/embedded_program.h"

namespace trimus::worker {

InitVolume::InitVolume(const Engine& engine, const WorkerId& worker) : engine_(engine) {
  // A new name each time, so that no container ever gets the init of another build.
  const std::string suffix = to_hex(random_bytes(8));
  name_ = "trimus-init-" + suffix;
  image_ = "trimus-init:" + suffix;
  const Json labels = {{kWorkerLabel, worker.str()}};
  const Json mount = {{"Type", "volume"},
                      {"Source", name_},
                      {"Target", kInitDirectory},
                      {"VolumeOptions", {{"Labels", labels}}}};
  try {
    import_image(engine, image_, worker, kInitPath, embedded_init().bytes);
    // The engine fills a new volume from the image when it creates a container. This one never starts.
    const Container filler(engine, name_,
                           {{"Image", image_},
                            {"Entrypoint", Json::array({kInitPath})},
                            {"Labels", labels},
                            {"HostConfig", {{"NetworkMode", kNoNetwork}, {"Mounts", Json::array({mount})}}}});
  } catch (const std::exception&) {
    remove();
    throw;
  }
}

bool InitVolume::is_intact() const {
  const Json volume = engine_.call_if_present("GET", "/volumes/" + name_);
  // A run that raced with the volume's removal has made an empty one, with that run's labels.
  return !volume.is_null() && !volume.value("Labels", Json()).contains(kRunLabel) &&
         find_image(engine_, image_);
}

void InitVolume::remove() noexcept {
  for (const bool volume : {true, false}) {
    try {
      engine_.call_if_present("DELETE", volume ? "/volumes/" + name_ : "/images/" + image_);
    } catch (const std::exception& error) {
      log::warn("cannot remove {}, which the worker's next start will: {}", name_, error.what());
    }
  }
}

}  // namespace trimus::worker
