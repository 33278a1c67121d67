#pragma once

#include <optional>
#include <ostream>
#include <string>

#include "tests/support/egress_subnet.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/test_image.h"

namespace trimus::test {

// One way in which a command can run, as a test's parameter.
struct AdapterSetting {
  std::string name;
  std::string adapter;
  Account account = Account::own;
  bool has_containers = false;
};

inline std::ostream& operator<<(std::ostream& stream, const AdapterSetting& setting) {
  return stream << setting.name;
}

// What a worker and a task need for a setting. It must outlive the worker.
class AdapterRig {
 public:
  // Skips the test on a machine that lacks something. `runtime_toml` is for a sandbox in a container.
  void prepare(const AdapterSetting& setting, const std::string& runtime_toml = {}) {
    worker = {.environment = {{"TRIMUS_LOCAL_ADAPTERS", "allow"}}, .account = setting.account};
    flags = {"--adapter", setting.adapter};
    if (!setting.has_containers) return;
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS(docker_is_usable(), "needs Docker");
    const std::string image = image_.emplace(Libc::none, Arguments{"USER app"}).name();
    if (setting.adapter == "docker") {
      worker.config = "docker = { images = ['trimus-test/*'], networks = ['none'] }";
      flags = {"--image", image};
    } else {
      worker.config = subnet_.emplace().toml() + "sandbox.runtime = 'docker'\nsandbox.image = '" + image +
                      "'\n" + runtime_toml;
    }
  }

  WorkerOptions worker;
  Arguments flags;

 private:
  std::optional<TestImage> image_;
  std::optional<EgressSubnet> subnet_;
};

}  // namespace trimus::test
