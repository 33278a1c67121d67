#pragma once

#include "shared/text/strings.h"
#include "tests/e2e/adapter_setting.h"

namespace trimus::test {

// A task that has ended.
struct Ended {
  std::string id;
  std::string state;
  std::string reason;  // Empty, as is the message, if it succeeded.
  std::string message;
  Json exit_code;
  std::string out;
  std::string err;  // With the notices.
};

// A repository with lock.txt and app.txt that ignores deps/, and an instance to send it to.
class SetupProject : public testing::Test {
 protected:
  SetupProject() {
    here("git init -q; echo one >lock.txt; echo app >app.txt; echo deps/ >.gitignore; echo old >old.txt");
  }

  WorkerHost& start_worker(WorkerOptions options = {}) {
    options.config += "\nslots = 3\n";
    return instance_.add_worker(std::move(options));
  }
  std::string here(const std::string& script) const {
    return must_run({"sh", "-ec", "cd \"$0\"; " + script, project_.path()});
  }
  Arguments sent() const { return flags_ + Arguments{"--workspace", project_.path()}; }

  Ended await(const std::string& id) const {
    const Json task = instance_.await_end(id);
    const CommandResult log = instance_.trimus({"logs", id});
    const Json failure = task.at("failure").is_null() ? Json::object() : task.at("failure");
    return {id,
            task.at("state"),
            failure.value("reason", ""),
            failure.value("message", ""),
            task.at("exit_code"),
            log.out,
            log.err};
  }
  Ended run(const std::string& script, const Arguments& flags) const {
    return await(instance_.submit_script(script, flags));
  }
  Ended reply(const Ended& earlier, const std::string& prompt) const {
    return await(std::string(trim(instance_.must({"reply", earlier.id, "--prompt", prompt, "--detach"}))));
  }
  std::string patch_of(const Ended& task) const { return instance_.must({"patch", task.id}); }
  bool await_notice(const std::string& id, const std::string& text) const {
    return eventually([&] { return instance_.trimus({"logs", id}).err.find(text) != std::string::npos; });
  }

  AdapterRig rig_;
  Arguments flags_;
  const TemporaryDirectory project_;
  Instance instance_;
};

class SetupProjectOnAdapter : public SetupProject, public testing::WithParamInterface<AdapterSetting> {
 protected:
  void SetUp() override {
    rig_.prepare(GetParam());
    if (IsSkipped()) return;
    flags_ = rig_.flags;
    start_worker(rig_.worker);
  }
  static bool is_local() { return GetParam().adapter == "local"; }
};

inline auto every_adapter() {
  return testing::Values(AdapterSetting{"Local", "local"},
                         AdapterSetting{"LocalAsOrdinaryUser", "local", Account::ordinary},
                         AdapterSetting{"Native", "sandbox"},
                         AdapterSetting{"NativeAsOrdinaryUser", "sandbox", Account::ordinary},
                         AdapterSetting{"DockerRuntime", "sandbox", Account::own, true},
                         AdapterSetting{"Docker", "docker", Account::own, true});
}

}  // namespace trimus::test
