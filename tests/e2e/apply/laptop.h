#pragma once

#include <string>

#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/mock_internet.h"

namespace trimus::test {

// A user's shell, with `trimus` on its PATH, in the directory `project`.
class Laptop : public testing::Test {
 protected:
  Laptop() {
    instance_.add_worker(
        {.config = "[egress.hosts]\n'allowed.example:80' = '" + internet_.endpoint("http") + "'"});
    fs::create_directory(project());
    replace_file(instance_.directory() / ".gitconfig",
                 "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"
                 "[protocol \"file\"]\nallow = always\n");
  }

  fs::path project() const { return instance_.directory() / "project"; }

  // `snapshot` prints every path's kind, mode, target and content. $SERVED is http://allowed.example/.
  Command shell(const std::string& script) const {
    constexpr const char* kFunctions = R"sh(
      commit() { git add -A; git commit -qm "${1:-one}"; }
      snapshot() {
        find . -name .git -prune -o ! -name . -printf '%p %y %m %l\0' | sort -z | tr '\0' '\n'
        find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r sha256sum
      }
    )sh";
    Command command = instance_.trimus_command({});
    command.environment["PATH"].insert(0, fs::path(command.argv.front()).parent_path().string() + ":");
    command.environment["SERVED"] = internet_.files();
    command.argv = {"sh", "-ec", kFunctions + script};
    command.directory = project();
    return command;
  }
  CommandResult attempt(const std::string& script, std::string_view input = {}) const {
    return run_command(shell(script), Clock::now() + 2 * kPatience, input);
  }
  std::string sh(const std::string& script, std::string_view input = {}) const {
    const CommandResult result = attempt(script, input);
    if (result.status != 0) throw std::runtime_error(script + " failed: " + result.out + result.err);
    return result.out;
  }

  // Each runs the script in a task, and returns its id. The task can be replied to.
  std::string task(const std::string& script, const std::string& flags = "--workspace .") const {
    return finish("trimus submit " + flags + " --set interactive=true --prompt-file - -- sh -e", script);
  }
  std::string reply(const std::string& id, const std::string& script) const {
    return finish("trimus reply " + id + " --detach --prompt-file -", script);
  }
  CommandResult apply(const std::string& words) const { return attempt("trimus apply " + words); }

  MockInternet internet_;
  Instance instance_;

 private:
  std::string finish(const std::string& submission, const std::string& script) const {
    return std::string(
        trim(sh("id=$(" + submission + "); trimus wait $id || { trimus logs $id; false; }; echo $id",
                script + "\n")));
  }
};

MATCHER_P2(Ends, status, out, "") {
  *result_listener << "which ended with " << arg.status << " and said:\n" << arg.out << arg.err;
  return arg.status == status && testing::Matcher<std::string>(out).Matches(arg.out);
}

MATCHER_P2(Says, status, words, "") {
  *result_listener << "which ended with " << arg.status << " and said:\n" << arg.out << arg.err;
  return arg.status == status && arg.err.find(words) != std::string::npos;
}

}  // namespace trimus::test
