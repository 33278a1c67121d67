// Which files of a host's /etc and /var a sandbox gets.
#include <fmt/core.h>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"
#include "worker/isolation/native/credential_screen.h"
#include "worker/isolation/native/public_files.h"
#include "worker/isolation/native/system_tree.h"

namespace trimus::worker {
namespace {

class HostFilesTest : public testing::Test {
 protected:
  HostFilesTest() { write("/var/lib/dpkg/status", ""); }

  fs::path on_host(const fs::path& name) const { return host_.path() / name.relative_path(); }

  void write(const fs::path& name, const std::string& content, mode_t mode = 0644) const {
    fs::create_directories(on_host(name).parent_path());
    for (fs::path above = name.parent_path(); above != "/"; above = above.parent_path())
      fs::permissions(on_host(above), fs::perms{0755});
    replace_file(on_host(name), content, mode);
  }

  void ship(const fs::path& name, const std::string& content, mode_t mode = 0644) {
    write(name, content, mode);
    status_ += fmt::format(" {} {}\n", name.native(), test::must_run({"md5sum"}, content).substr(0, 32));
    write("/var/lib/dpkg/status", status_);
  }

  std::vector<std::string> offered() const {
    std::vector<std::string> names;
    read_public_files(host_.path(),
                      {.file = [&](const fs::path& name, auto, bool) { names.push_back(name); },
                       .link = [&](const fs::path& name, const auto&) { names.push_back(name); }});
    std::erase(names, "/var/lib/dpkg/status");
    return names;
  }

  TemporaryDirectory host_;
  std::string status_ = "Package: tool\nConffiles:\n";
};

TEST_F(HostFilesTest, AFileEntersOnlyAsItsPackageShippedItForEveryoneToRead) {
  ship("/etc/tool/shipped.conf", "colour = blue\n");
  ship("/etc/tool/edited.conf", "colour = blue\n");
  write("/etc/tool/edited.conf", "colour = red\n");
  ship("/etc/tool/closed.conf", "colour = blue\n", 0640);
  ship("/etc/closed/inner.conf", "colour = blue\n");
  fs::permissions(on_host("/etc/closed"), fs::perms{0750});
  write("/etc/tool/local.conf", "colour = green\n");
  write("/etc/ld.so.cache", "generated");
  fs::create_symlink("shipped.conf", on_host("/etc/tool/to-shipped"));
  fs::create_symlink("local.conf", on_host("/etc/tool/to-local"));
  EXPECT_THAT(offered(), testing::UnorderedElementsAre("/etc/tool/shipped.conf", "/etc/ld.so.cache",
                                                       "/etc/tool/to-shipped"));
}

TEST_F(HostFilesTest, WhatAPackagesScriptInstalledEntersOnlyIfItIsACopy) {
  std::string recorded;
  for (const auto& [name, content] :
       {std::pair{"/etc/copied", "plain\n"}, {"/etc/answered", "bindpw hunter2\n"}}) {
    write(name, content);
    recorded += fmt::format("{}  {}\n", test::must_run({"md5sum"}, content).substr(0, 32), name);
  }
  write("/var/lib/ucf/hashfile", recorded);
  write("/var/lib/dpkg/info/tool.md5sums", recorded.substr(0, 32) + "  usr/share/tool/template\n");
  EXPECT_THAT(offered(), testing::ElementsAre("/etc/copied"));
}

TEST_F(HostFilesTest, NoCredentialEntersEvenIfAPackageShippedIt) {
  for (const char* name : {"/etc/gitconfig", "/etc/pip.conf", "/etc/npmrc", "/etc/ssl/private/site.pem",
                           "/etc/ssh/ssh_config", "/etc/apt/auth.conf"})
    ship(name, "plain\n");
  ship("/etc/maven/settings.xml", "<server><password>hunter2</password></server>\n");
  write("/etc/ssl/certs/both.pem", "-----BEGIN PRIVATE KEY-----\n");
  EXPECT_THAT(offered(), testing::IsEmpty());
}

TEST(CredentialScreen, TellsAValueFromAnExample) {
  for (const char* text :
       {"index = https://ada:hunter2@mirror.example/", "DB_PASSWORD=hunter2", R"({"api_key": "k1"})",
        "//r.example/:_authToken=k1", "header = Authorization: Bearer k1"})
    EXPECT_TRUE(shows_credential(text)) << text;
  for (const char* text :
       {"# password = hunter2", "<!-- <password>x</password> -->", "password = $SECRET", "ask_password = yes",
        "url = https://mirror.example:8443/a@b", "challengePassword = A challenge password"})
    EXPECT_FALSE(shows_credential(text)) << text;
}

TEST_F(HostFilesTest, ANewPackageReachesLaterRunsAndLeavesEarlierOnesTheirTree) {
  const TemporaryDirectory store;
  SystemTrees trees(host_.path(), {store.path() / "trees"}, {});
  const auto before = trees.current();
  EXPECT_EQ(trees.current(), before);
  ship("/etc/tool/new.conf", "colour = blue\n");
  EXPECT_EQ(read_file(trees.current()->directory() / "etc/tool/new.conf"), "colour = blue\n");
  EXPECT_TRUE(fs::exists(before->directory() / "etc/passwd"));
  EXPECT_FALSE(fs::exists(before->directory() / "etc/tool"));
}

}  // namespace
}  // namespace trimus::worker
