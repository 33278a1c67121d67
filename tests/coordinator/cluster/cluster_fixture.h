#pragma once

#include "tests/coordinator/harness.h"

namespace trimus::coordinator {

// Three real coordinators in this process, on one real PostgreSQL.
class Cluster : public testing::Test {
 protected:
  explicit Cluster(LeaseTerms terms = {}) : terms_(terms) {}

  // For one more.
  std::function<void(Settings&)> member() const;
  // Returns once that coordinator has heard all that was committed before, which any write of its own needs.
  static void catch_up(TestCoordinator& coordinator);
  // The first worker of the list, as that coordinator shows it.
  static Json worker_at(TestCoordinator& coordinator);

  const LeaseTerms terms_;
  const std::string key_ = EncryptionKey::generate().hex();
  test::PostgresServer server_;
  const test::Database database_{server_};
  TestCoordinator a_{member()};
  TestCoordinator b_{member()};
  TestCoordinator c_{member()};
};

}  // namespace trimus::coordinator
