#pragma once

#include <string>
#include <vector>

#include "shared/os/files.h"
#include "tests/support/background_process.h"
#include "tests/support/test_image.h"

namespace trimus::test {

// An OCI directory with one image, whose tag is `latest`.
class OciImage {
 public:
  // Its first layer is write_test_root()'s. Each further one is a tar file. `variables` are its ENV.
  explicit OciImage(Libc libc, const std::vector<fs::path>& layers = {},
                    const std::vector<std::string>& variables = {});

  const fs::path& directory() const { return directory_.path(); }

 private:
  TemporaryDirectory directory_{"/var/tmp"};
};

// Debian's docker-registry, on loopback.
class TestRegistry {
 public:
  TestRegistry();

  // HOST:PORT.
  const std::string& address() const { return address_; }
  // Returns the image's whole name.
  std::string push(const OciImage& image, const std::string& name) const;
  void stop() { process_.kill_and_wait(); }

 private:
  Command prepare() const;

  TemporaryDirectory directory_;
  BackgroundProcess process_;
  std::string address_;
};

}  // namespace trimus::test
