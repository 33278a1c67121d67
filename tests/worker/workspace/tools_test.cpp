#include "worker/settings/sandbox_config.h"

#include "shared/os/files.h"
#include "tests/support/background_process.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using Names = std::vector<std::string>;
using testing::HasSubstr;

// A home in which programs have been installed in the usual ways.
constexpr const char* kHome = R"sh(cd "$0"
program() { mkdir -p "$(dirname "$1")"; printf '%s\n' "${2:-binary}" >"$1"; chmod +x "$1"; }
node=.nvm/versions/node/v22 python=.pyenv/versions/3.12
mkdir -p lib .local/lib $python/lib conda/lib venv/lib venv/bin copied/lib
program $node/bin/node
program $node/lib/node_modules/npm/bin/npm-cli.js '#!/usr/bin/env node'
ln -s ../lib/node_modules/npm/bin/npm-cli.js $node/bin/npm
program project/node_modules/tsc/bin/tsc '#!/usr/bin/env -S node --flag'
program $python/bin/python3
program .pyenv/shims/python3 '#!/bin/sh'
program .pyenv/shims/gone '#!/bin/sh'
program .pyenv/bin/pyenv "#!/bin/sh
echo $PWD/$python/bin/\$2"
program conda/bin/python3
ln -s "$PWD/conda/bin/python3" venv/bin/python
program venv/bin/black "#!$PWD/venv/bin/python"
program copied/bin/python
echo "home = $PWD/conda/bin" >copied/pyvenv.cfg
program bin/lone
program .local/bin/uv
program .cargo/bin/rg
ln -s ../../venv/bin/black .local/bin/black
ln -s lone bin/alias
)sh";

class Tools : public testing::Test {
 protected:
  Tools() { test::must_run({"sh", "-ec", kHome, home_}); }

  SandboxConfig with(const std::string& tool) const {
    const std::string path = home_ / ".nvm/versions/node/v22/bin:" += home_ / ".pyenv/shims:/usr/bin:/bin";
    SandboxConfig sandbox;
    add_tool(sandbox, tool.find('/') == std::string::npos ? tool : (home_ / tool).native(),
             {{"HOME", home_}, {"PATH", path}});
    return sandbox;
  }

  Names in_home(const std::vector<fs::path>& paths) const {
    Names names;
    for (const fs::path& path : paths) names.push_back(path.lexically_relative(home_));
    return names;
  }

 private:
  const TemporaryDirectory directory_;
  const fs::path home_ = fs::canonical(directory_.path());
};

TEST_F(Tools, BringTheirInstallationAndNeverAHome) {
  const std::string node = ".nvm/versions/node/v22";
  const struct {
    const char* tool;
    Names mounted;
    Names path;
  } cases[] = {
      {"sh", {}, {}},
      {"node", {node}, {node + "/bin"}},
      {"npm", {node}, {node + "/bin"}},
      {"project/node_modules/tsc/bin/tsc",
       {"project/node_modules", node},
       {"project/node_modules/tsc/bin", node + "/bin"}},
      {"python3", {".pyenv/versions/3.12"}, {".pyenv/versions/3.12/bin"}},
      {"venv/bin/python", {"venv", "conda"}, {"venv/bin"}},
      {"copied/bin/python", {"copied", "conda"}, {"copied/bin"}},
      {".local/bin/black", {"venv", "conda"}, {"venv/bin"}},
      {"bin/lone", {"bin/lone"}, {"bin"}},
      {"bin/alias", {"bin/lone", "bin/alias"}, {"bin"}},
      {".local/bin/uv", {".local/bin/uv"}, {".local/bin"}},
      {".cargo/bin/rg", {".cargo/bin/rg"}, {".cargo/bin"}},
  };
  for (const auto& c : cases) {
    const SandboxConfig sandbox = with(c.tool);
    EXPECT_EQ(in_home(sandbox.read_only_paths), c.mounted) << c.tool;
    EXPECT_EQ(in_home(sandbox.path), c.path) << c.tool;
  }
}

TEST_F(Tools, ThatCannotBeFoundAreRefused) {
  EXPECT_THAT(test::complaint_of([&] { with("absent"); }), HasSubstr("--tool \"absent\": there is no such"));
  EXPECT_THAT(test::complaint_of([&] { with("./conda"); }), HasSubstr("there is no such"));
  EXPECT_THAT(test::complaint_of([&] { with("gone"); }), HasSubstr("`pyenv which gone`"));
}

}  // namespace
}  // namespace trimus::worker
