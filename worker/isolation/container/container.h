#pragma once

#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "worker/isolation/container/engine.h"

namespace trimus::worker {

// One container, and the volumes that are its alone. The destructor kills and removes it. The calls throw
// EngineError. `engine` must outlive it.
class Container {
 public:
  // Throws RunRefused if the engine says that it has dropped a limit.
  Container(const Engine& engine, std::string name, const Json& request,
            std::vector<std::string> volumes = {});
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() { remove_or_log(); }

  const std::string& id() const { return id_; }
  UniqueFd attach() const { return engine_.attach(name_); }
  void start() const;
  void update(const Json& request) const;
  // It is gone when this returns.
  void remove();
  // Whether the kernel killed a process of it at the memory limit. The engine still knows after removal.
  bool ran_out_of_memory() const;

 private:
  void remove_or_log() noexcept;

  const Engine& engine_;
  std::string name_;
  std::string id_;
  std::vector<std::string> volumes_;
  bool removed_ = false;
};

// Removes every container, volume and image that has this worker's label. Throws EngineError.
void remove_all_of(const Engine& engine, const WorkerId& worker);

}  // namespace trimus::worker
