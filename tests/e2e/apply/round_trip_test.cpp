// To send a tree, edit it in a run and apply the result gives what the same edits give locally.
#include <fmt/core.h>

#include "tests/e2e/apply/laptop.h"
#include "tests/support/seeded_dice.h"

namespace trimus::test {
namespace {

// Writes shell commands, any of which may fail. Each changes only what is beneath its directory.
class RandomEdits {
 public:
  explicit RandomEdits(std::uint64_t seed) : dice_(seed) {}

  std::string script(int count) {
    std::string text = "set +e; umask 022; exec 2>/dev/null\n";
    while (count-- > 0) text += edit() + "\n";
    return text + "true";
  }
  bool one_in(std::size_t count) { return dice_.one_in(count); }

 private:
  std::string name() {
    return dice_.pick<std::string>({"a", "b", "A", "a.b", "a b", "-rf", "é", "\"$(printf 'new\\nline')\"",
                                    "\"$(printf '\\377')\"", "*", "a\\b", ".hidden", std::string(200, 'n')});
  }

  // Most are ones that were used before, so that edits meet.
  std::string path() {
    if (!paths_.empty() && dice_.chance(55)) return dice_.among(paths_);
    std::string text = paths_.empty() || dice_.one_in(2) ? "." : dice_.among(paths_);
    const std::string next = name();
    text += "/" + (next.starts_with('"') ? next : "'" + next + "'");
    if (std::ranges::count(text, '/') < 4) paths_.push_back(text);
    return text;
  }

  // A link leads nowhere, since one that is moved could otherwise lead out.
  std::string edit() {
    const std::string at = path();
    const std::string parent = at.substr(0, at.rfind('/'));
    const int number = dice_.from(1, 400);
    switch (dice_.below(12)) {
      case 0:
        return "rm -rf " + at;
      case 1:
        return fmt::format("mv -T {} {}", at, path());
      case 2:
        return fmt::format("test -f {0} && chmod {1} {0}", at, dice_.pick({"755", "644"}));
      case 3:
        return fmt::format("rm -rf {0}; ln -s /absent/{1} {0}", at, number);
      case 4:
        return fmt::format("rm -f {0}; mkdir -p {0}", at);
      case 5:
        return fmt::format("rm -rf {0}; touch {0}", at);
      case 6:
        return fmt::format("printf '\\0\\r\\n{}' >>{}", number, at);
      case 7:
        return fmt::format("test -f {0} && sed -i '{1}s/.*/edit {2}/' {0}", at, number % 9 + 1, number);
      case 8:
        return fmt::format("cp -PRT {} {}", at, fmt::format("./copy{}", number % 3));
      default:
        return fmt::format("mkdir -p {}; seq {} {} >>{}", parent, number, number + 20, at);
    }
  }

  SeededDice dice_;
  std::vector<std::string> paths_;
};

class ApplyRoundTrip : public Laptop, public testing::WithParamInterface<int> {};

TEST_P(ApplyRoundTrip, GivesTheSameTreeAsEditingLocally) {
  RandomEdits edits(static_cast<std::uint64_t>(GetParam()));
  const auto in_both = [&](const std::string& script) {
    sh("sh", script);
    sh("cd ../model; sh", script);
  };
  sh(GetParam() % 2 == 0 ? "mkdir ../model" : "mkdir ../model; git init -q");
  in_both(edits.script(60));
  std::string id;
  // The first round finds the client and the worker cold, and the others warm.
  for (int round = 0; round < 8; ++round) {
    const bool sends = round == 0 || edits.one_in(2);
    if (sends && round > 0) in_both(edits.script(5));
    const std::string script = edits.script(15);
    SCOPED_TRACE(fmt::format("round {}:\n{}", round, script));
    const std::string source = sends ? "--workspace ." : "--from " + id;
    id = !sends && edits.one_in(2) ? reply(id, script) : task(script, source);
    sh("cd ../model; sh", script);
    ASSERT_THAT(attempt("umask 022; trimus apply " + id), Ends(0, testing::_));
    ASSERT_EQ(sh("snapshot"), sh("cd ../model; snapshot"));
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, ApplyRoundTrip, testing::Range(0, 6));

}  // namespace
}  // namespace trimus::test
