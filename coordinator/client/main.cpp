#include <openssl/crypto.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "coordinator/client/commands.h"
#include "coordinator/client/daemon.h"
#include "coordinator/client/follow.h"
#include "shared/program/command_line.h"

int main(int argc, char** argv) {
  using namespace trimus::cli;
  const std::span<char*> words(argv, static_cast<std::size_t>(argc));
  become_daemon_if_asked(words);
  ::OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);  // Freeing its tables would only delay the exit.

  const std::string_view name = argc > 1 ? words[1] : "";
  Context context;
  if (name == "run" || name == "submit" || name == "agent") {
    // CLI11 would read a word such as `[ -f x ]` as a list and take it apart.
    const auto mark = std::find(words.begin(), words.end(), std::string_view("--"));
    if (mark != words.end()) context.command.assign(mark + 1, words.end());
    argc = static_cast<int>(mark - words.begin());
  }

  const Subcommand root{.example = "trimus run -- uname -a",
                        .members = concat<Subcommands>({{dev_command(), login_command(), console_command()},
                                                        run_commands(),
                                                        task_commands(),
                                                        {apply_command()},
                                                        file_commands(),
                                                        storage_commands(),
                                                        preset_commands(),
                                                        {usage_command(), price_command(), audit_command(),
                                                         egress_command(), peer_command()},
                                                        access_commands(),
                                                        {worker_command()}})};
  const int status = trimus::run_program(
      "trimus", "Runs commands on your hosts without trusting them. Start with `trimus dev`.", argc, argv,
      [&](CLI::App& app) { declare(app, root, context, name); });

  if (context.task_status) return *context.task_status;
  // These exit with the task's code, so 1 and 2 are not theirs to use.
  return status != 0 && (name == "run" || name == "reply" || name == "wait") ? kCouldNotRun : status;
}
