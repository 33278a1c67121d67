#pragma once

#include "shared/text/strings.h"
#include "tests/e2e/local_tasks.h"

namespace trimus::test {

[[nodiscard]] inline bool peer_comes_to_be(const Instance& instance, const std::string& peer,
                                           const std::string& state) {
  return eventually([&] { return instance.json({"peer", "show", peer})["state"] == state; });
}

// The inviter then has the peer "lab", and the joiner the peer "hub".
inline void make_peers(const Instance& inviter, const Instance& joiner) {
  joiner.must({"peer", "add", "hub", "-"}, inviter.must({"peer", "invite", "--name", "lab"}));
}

inline void publish(const Instance& instance, const std::string& skill, const std::string& script,
                    const Arguments& flags = kLocal) {
  instance.must(Arguments{"agent", "create", skill, "--set", "accepts_workspaces=true"} + flags +
                Arguments{"--", "sh", "-c", script});
  instance.must({"agent", "publish", skill});
}

inline std::string submit_to(const Instance& instance, const std::string& peer, const std::string& skill,
                             const Arguments& flags = {}) {
  return std::string(
      trim(instance.must(Arguments{"submit", "--peer", peer, "--agent", skill, "--prompt", "go"} + flags)));
}

}  // namespace trimus::test
