#include "tests/support/test_image.h"

#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/support/agent_clis.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

constexpr const char* kResolver = R"(
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
int main(int argc, char** argv) {
  struct addrinfo hints = {.ai_family = AF_INET}, *found;
  if (argc < 2 || getaddrinfo(argv[1], NULL, &hints, &found) != 0) return 2;
  puts(inet_ntoa(((struct sockaddr_in*)found->ai_addr)->sin_addr));
})";

void copy_into(const fs::path& root, const fs::path& file) {
  const fs::path target = root / file.relative_path();
  fs::create_directories(target.parent_path());
  fs::copy_file(file, target, fs::copy_options::skip_existing);
}

void add_libraries_of(const fs::path& root, const std::string& program) {
  for (const std::string& word : split(must_run({"ldd", program}), ' ')) {
    if (const std::size_t slash = word.find('/'); slash != std::string::npos)
      copy_into(root, word.substr(slash));
  }
}

void add_what_agents_need(const fs::path& root) {
  copy_into(root, "/bin/bash");
  add_libraries_of(root, "/bin/bash");
  add_libraries_of(root, agent_cli(AgentCli::claude));
}

void add_glibc(const fs::path& root) {
  for (const auto& [name, program] : {std::pair{"sh", "/bin/dash"}, {"getent", "/usr/bin/getent"}}) {
    fs::remove(root / "bin" / name);
    fs::copy_file(program, root / "bin" / name);
    add_libraries_of(root, program);
  }
}

void add_musl(const fs::path& root) {
  must_run({"musl-gcc", "-x", "c", "-o", root / "bin/resolve", "-"}, kResolver);
  for (const fs::directory_entry& entry : fs::directory_iterator("/lib")) {
    if (entry.path().filename().native().starts_with("ld-musl-")) copy_into(root, entry);
  }
}

}  // namespace

bool docker_is_usable() {
  try {
    must_run({"docker", "version"});
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void write_test_root(const fs::path& tar, Libc libc) {
  const TemporaryDirectory scratch;
  const fs::path root = scratch.path() / "root";
  for (const char* directory : {"bin", "data", "etc", "tmp"}) fs::create_directories(root / directory);
  fs::permissions(root / "tmp", fs::perms::all | fs::perms::sticky_bit);
  fs::permissions(root / "data", fs::perms::all);
  replace_file(root / "data/seed", "seed\n", 0644);
  replace_file(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n", 0644);
  fs::copy_file("/bin/busybox", root / "bin/busybox");
  for (const std::string& applet : split(trim(must_run({"/bin/busybox", "--list"})), '\n')) {
    if (applet != "busybox") fs::create_symlink("busybox", root / "bin" / applet);
  }
  if (libc == Libc::glibc) add_glibc(root);
  if (libc == Libc::agent) add_what_agents_need(root);
  if (libc == Libc::musl) add_musl(root);
  must_run({"tar", "--create", "--file", tar, "--directory", root, "."});
}

TestImage::TestImage(Libc libc, const std::vector<std::string>& changes)
    : name_("trimus-test/busybox:" + to_hex(random_bytes(6))) {
  const TemporaryDirectory scratch;
  write_test_root(scratch.path() / "root.tar", libc);
  std::vector<std::string> import{"docker", "import"};
  for (const std::string& change : changes) import.insert(import.end(), {"--change", change});
  import.insert(import.end(), {scratch.path() / "root.tar", name_});
  must_run(import);
}

TestImage::~TestImage() {
  try {
    must_run({"docker", "image", "rm", name_});
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

std::vector<std::string> docker_objects(const std::string& kind, const std::string& worker) {
  std::vector<std::string> ids = split(must_run({"docker", kind, "ls", kind == "volume" ? "-q" : "-aq",
                                                 "--filter", "label=trimus.worker=" + worker}),
                                       '\n');
  std::erase(ids, "");
  return ids;
}

}  // namespace trimus::test
