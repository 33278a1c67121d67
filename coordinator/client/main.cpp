#include <openssl/crypto.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "coordinator/client/commands.h"
#include "coordinator/client/console_command.h"
#include "coordinator/client/daemon.h"
#include "coordinator/client/file_commands.h"
#include "coordinator/client/follow.h"
#include "shared/program/command_line.h"

int main(int argc, char** argv) {
  using namespace trimus::cli;
  const std::span<char*> words(argv, static_cast<std::size_t>(argc));
  become_daemon_if_asked(words);
  ::OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);  // Freeing its tables would only delay the exit.

  const std::string_view name = argc > 1 ? words[1] : "";
  CommandLine invocation;
  if (name == "run" || name == "submit" || name == "agent") {
    // CLI11 would read a word such as `[ -f x ]` as a list and take it apart.
    const auto mark = std::find(words.begin(), words.end(), std::string_view("--"));
    if (mark != words.end()) invocation.command.assign(mark + 1, words.end());
    argc = static_cast<int>(mark - words.begin());
  }

  const auto define = [&](CLI::App& app) {
    const Subcommand root(app);
    root.set_example("trimus run -- uname -a");
    add_dev_command(root);
    add_login_command(root);
    add_console_command(root);
    add_run_commands(root, invocation);
    add_task_commands(root);
    add_explain_command(root);
    add_file_commands(root);
    add_preset_commands(root, invocation);
    add_usage_command(root);
    add_price_commands(root);
    add_audit_command(root);
    add_egress_commands(root);
    add_peer_commands(root);
    add_access_commands(root);
  };
  const int status = trimus::run_program(
      "trimus", "Runs commands on your hosts without trusting them. Start with `trimus dev`.", argc, argv,
      define);

  if (invocation.task_status) return *invocation.task_status;
  // These exit with the task's code, so 1 and 2 are not theirs to use.
  return status != 0 && (name == "run" || name == "reply" || name == "wait") ? kCouldNotRun : status;
}
