#include "tests/coordinator/cluster/cluster_fixture.h"

namespace trimus::coordinator {

std::function<void(Settings&)> Cluster::member() const {
  return [this](Settings& settings) {
    settings.database_url = database_.url();
    settings.encryption_key = key_;
    settings.terms = terms_;
  };
}

void Cluster::catch_up(TestCoordinator& coordinator) { coordinator.make_token("member"); }

Json Cluster::worker_at(TestCoordinator& coordinator) { return coordinator.list("/v1/workers").at(0); }

}  // namespace trimus::coordinator
