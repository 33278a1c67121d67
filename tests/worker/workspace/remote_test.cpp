#include "worker/workspace/git/remote.h"

#include <gmock/gmock.h>

#include "shared/base/invalid_input.h"
#include "worker/workspace/git/mirror.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

TEST(GitCredential, IsForTheRepositorysHostAndStaysOneLine) {
  constexpr const char* kUrl = "https://git.example:8443/a/b.git";
  EXPECT_EQ(credential_line(kUrl, "token"), "https://x-access-token:token@git.example:8443\n");
  EXPECT_EQ(credential_line(kUrl, "me@x:p:/\n"), "https://me%40x:p%3A%2F%0A@git.example:8443\n");
}

TEST(SubmoduleUrl, IsResolvedWithinTheServerAndMustBeHttp) {
  constexpr const char* kBase = "https://git.example:8443/team/app.git/";
  EXPECT_EQ(resolve_submodule_url(kBase, "../lib.git"), "https://git.example:8443/team/lib.git");
  EXPECT_EQ(resolve_submodule_url(kBase, "./../../other/lib"), "https://git.example:8443/other/lib");
  EXPECT_EQ(resolve_submodule_url(kBase, "./lib"), "https://git.example:8443/team/app.git/lib");
  EXPECT_EQ(resolve_submodule_url(kBase, "http://other.example/lib"), "http://other.example/lib");
  for (const char* url :
       {"../../../other.example/lib", "git@git.example:lib", "ssh://git.example/lib", "/srv/lib",
        "file:///srv/lib", "ext::sh", "-u", "https://me:pw@git.example/lib", "../a\nb", ""}) {
    EXPECT_THROW(resolve_submodule_url(kBase, url), InvalidInput) << url;
  }
}

TEST(GitNames, CannotBreakOutOfAPathOrASetting) {
  for (const char* name : {"main", "fix/a.b", "refs/tags/v1\"x", "caf\xC3\xA9"})
    EXPECT_TRUE(is_ref_name(name)) << name;
  for (const char* name :
       {"", "../config", "a/.b", "/a", "a/", "a b", "a\nb", "a.lock", "a@{1}", "a:b", "a\\b"})
    EXPECT_FALSE(is_ref_name(name)) << name;
  EXPECT_EQ(quote_setting(R"(a"]\b)"), R"("a\"]\\b")");
  EXPECT_THROW(quote_setting("a\n[core]"), InvalidInput);
}

}  // namespace
}  // namespace trimus::worker
