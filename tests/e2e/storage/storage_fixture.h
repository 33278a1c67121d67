#pragma once

#include <gmock/gmock.h>

#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/e2e/access/team.h"
#include "tests/e2e/local_tasks.h"
#include "tests/support/machine.h"

namespace trimus::test {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class StorageFixture : public Team {
 protected:
  static constexpr const char* kAccepted = "(accepted)";
  static constexpr const char* kUploads = "/v1/companies/default/uploads/";
  static constexpr const char* kCallersUploads = "/a2a/trimus/uploads/";

  void set_quota(const std::string& size) const {
    instance_.must({"company", "update", "default", "--storage", size});
  }

  // Sends that many random bytes in one part, and gives the refusal.
  std::string upload(const Person& who, std::size_t size, const std::string& route = kUploads) const {
    const std::string bytes = random_bytes(size);
    return refusal_of([&] {
      client_of(who).send("POST", route + sha256_hex(bytes) + "?size=" + std::to_string(size), bytes);
    });
  }

  std::string try_to_submit(const Person& who, const std::string& company = "default",
                            std::size_t prompt_size = 0) const {
    const Json task{{"adapter_config", {{"command", {"true"}}}},
                    {"tags", "nowhere"},
                    {"prompt", std::string(prompt_size, 'p')}};
    return refusal_of([&] { client_of(who).post("/v1/companies/" + company + "/tasks", task); });
  }

  Person caller() const {
    instance_.must({"agent", "create", "shout", "--", "tr", "a-z", "A-Z"});
    instance_.must({"agent", "publish", "shout"});
    return person("caller");
  }

  std::uint64_t used_by(const std::string& holder) const {
    const Json storage = instance_.json({"storage"});
    std::uint64_t total = 0;
    std::uint64_t own = 0;
    for (const Json& one : storage.at("holders")) {
      total += one.at("used").get<std::uint64_t>();
      if (one.at("id") == holder) own = one.at("used");
    }
    EXPECT_EQ(storage.at("used"), total) << "the holders must add up";
    return own;
  }

  Json run_as(const Person& who, const std::string& script, const Arguments& flags = {}) const {
    return instance_.await_end(submit(who, kLocal + flags + Arguments{"--", "sh", "-c", script}));
  }

  // The flags of a task whose conversation is kept.
  Arguments interactive() const {
    const fs::path file = instance_.directory() / "interactive.toml";
    replace_file(file, "interactive = true\n");
    return {"--file", file};
  }

  // As "PART REASON".
  static std::vector<std::string> omissions_of(const Json& task) {
    std::vector<std::string> found;
    if (task.at("result").is_null()) return found;
    for (const Json& omission : task.at("result").value("incomplete", Json::array()))
      found.push_back(omission.at("part").get<std::string>() + " " +
                      omission.at("reason").get<std::string>());
    return found;
  }

  bool exists(const std::string& task) const { return instance_.trimus({"show", task}).status == 0; }

  const Signals signals_;
  const Person member_ = person("member");
};

}  // namespace trimus::test
