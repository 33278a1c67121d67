#pragma once

#include <string>
#include <vector>

#include "tests/console/console_world.h"
#include "tests/support/mock_internet.h"
#include "tests/support/mock_model.h"
#include "tests/support/stand_in_gpus.h"

namespace trimus::test {

// A page of the default company, and text that it shows once it has loaded.
struct View {
  std::string name;
  std::string page;
  std::string shows;
};

// Visits it, and waits for it to load.
void show(const ConsoleWorld& world, const Page& page, const View& view);

// What there is to see before anything has happened.
std::vector<View> empty_views();

// Gives an instance workers, rules, an agent, peers and tasks of every kind. All of it really runs, with
// stand-ins for the model, the GPUs and the internet. Needs the agent CLIs.
class Demo {
 public:
  explicit Demo(Instance& instance);

  // Has the real claude repair a failing test. `effort` scales the tokens that the model reports.
  std::string run_agent(unsigned effort = 1);
  // Submits the next of a cycle of everyday commands, of which some fail and some are denied a name.
  std::string submit_routine();
  // Leaves a task in each state, and returns every page.
  std::vector<View> set_the_scene();

 private:
  void write_project() const;
  void add_workers();
  void lose_a_peer() const;
  std::string submit(const Arguments& arguments) const;

  Instance& instance_;
  TemporaryDirectory project_;
  MockInternet internet_;
  MockModel model_;
  StandInGpus gpus_;
  Instance peer_;
  std::size_t routines_ = 0;
};

}  // namespace trimus::test
