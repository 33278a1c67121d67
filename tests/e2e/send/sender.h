#pragma once

#include "tests/e2e/send/project.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {

// What came of one `trimus run --workspace`.
struct Sent {
  std::string id;
  std::string out;
  std::string err;
  Json layers;
  Json history;
  std::uint64_t new_bytes = 0;  // By which the uploads grew.
};

class Sending : public testing::Test {
 protected:
  Sending() { instance.add_worker(); }

  Sent send(const fs::path& directory, const std::string& script, const Arguments& flags = {}) const {
    const std::uint64_t before = uploaded_bytes();
    const CommandResult run = instance.run_script(script, Arguments{"--workspace", directory} + flags);
    if (run.status != 0) throw std::runtime_error("the run failed: " + run.out + run.err);
    const std::string id = run.err.substr(run.err.find("trimus: task ") + 13, 32);
    const Json workspace = instance.json({"show", id}).at("spec").at("workspace");
    return {id,
            run.out,
            run.err,
            workspace.at("layers"),
            workspace.value("history", Json::array()),
            uploaded_bytes() - before};
  }

  std::string refusal(const fs::path& directory, const Arguments& flags) const {
    const CommandResult run = instance.run_script("true", Arguments{"--workspace", directory} + flags);
    EXPECT_EQ(run.status, 125) << run.err;
    return run.err;
  }

  std::uint64_t uploaded_bytes() const {
    std::uint64_t bytes = 0;
    for (const Json& upload : instance.json({"upload", "list"}))
      bytes += upload.at("size").get<std::uint64_t>();
    return bytes;
  }

  fs::path cache() const { return instance.directory() / ".local/state/trimus/client/sent"; }

  Instance instance;
};

}  // namespace trimus::test
