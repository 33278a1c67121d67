#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trimus::test {

bool docker_is_usable();

// Which C library an image has.
enum class Libc {
  none,
  glibc,  // With this machine's dash as /bin/sh, and its getent.
  agent,  // glibc as claude needs it, and bash.
  musl,   // With /bin/resolve, which prints the first IPv4 address of a name, or exits with 2.
};

// A tar file made from this machine's own files: a static BusyBox, the users root and app (1000), and
// /data/seed.
void write_test_root(const std::filesystem::path& tar, Libc libc);

// A Docker image of that, so that no registry is needed. It is removed afterwards.
class TestImage {
 public:
  // `changes` are lines of a Dockerfile, such as "USER app".
  explicit TestImage(Libc libc = Libc::none, const std::vector<std::string>& changes = {});
  TestImage(const TestImage&) = delete;
  TestImage& operator=(const TestImage&) = delete;
  ~TestImage();

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// The ids of what has this worker's label. `kind` is container, volume or image.
std::vector<std::string> docker_objects(const std::string& kind, const std::string& worker);

}  // namespace trimus::test
