#include "worker/images/agent_image.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/isolation/sandbox_policy.h"
#include "worker/programs/catalog.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::seconds kTrialTimeout{60};

// Why `CLI --version` fails on the image, if it does.
std::optional<std::string> try_cli(ImageSandbox& sandbox, const Installation& installation, Launch launch) {
  Pipe errors = make_pipe();
  const int stop_fd = launch.stop_fd;
  const auto run = sandbox.start({.run = launch.run,
                                  .company = launch.company,
                                  .command = {installation.mounted_program, "--version"},
                                  .limits = launch.limits,
                                  .mounts = installation.mounts,
                                  .in = open_file("/dev/null", O_RDONLY),
                                  .out = open_file("/dev/null", O_WRONLY),
                                  .err = std::move(errors.write),
                                  .on_denial = [](const Denial&) {}});
  if (wait_readable({run->ended_fd(), stop_fd}, Clock::now() + kTrialTimeout) != run->ended_fd())
    return "`--version` did not end";
  const Exit exit = run->finish();
  if (exit.failure && exit.failure->reason == reason::kCommandNotFound) {
    return "it lacks the dynamic loader or the interpreter of the host's copy. An image that is based on "
           "musl, as Alpine is, has none for a program that was built for glibc";
  }
  // A limit of the task's is no fault of the image.
  if (exit.failure) throw RunRefused(*exit.failure);
  if (exit.code == 0) return std::nullopt;
  set_nonblocking(errors.read.get());
  std::array<char, 600> buffer{};
  const std::string_view said = trim({buffer.data(), read_some(errors.read.get(), buffer).value_or(0)});
  return fmt::format("`--version` exited with {}{}{}", exit.code.value_or(-1), said.empty() ? "" : ": ",
                     printable(join(split(said, '\n'), " ")));
}

}  // namespace

void ready_for_agent(ImageSandbox& sandbox, AgentCli cli, const Installation& installation, Launch launch) {
  const CliVariables& variables = descriptor_of(cli).rules.variables;
  const std::vector<std::string> left_out = sandbox.leave_out([&](const std::string& name) {
    return is_among(variables.reserved, name) || name == variables.state_directory;
  });
  if (!left_out.empty()) {
    launch.on_progress(
        fmt::format("the image's ENV has {}, which only the worker sets for {}, so that is left out",
                    printable(join(left_out, ", ")), to_string(cli)));
  }
  if (sandbox.image().shell == kPlainShell)
    launch.on_progress("the image has no bash, so the agent may be unable to run commands");

  const fs::path& program = installation.program;
  const std::string version = fmt::format("{} {} {}", program.native(), fs::file_size(program),
                                          fs::last_write_time(program).time_since_epoch().count());
  const fs::path proof = sandbox.image().directory / ("runs-" + sha256_hex(version));
  if (fs::exists(proof)) return;
  if (const auto why = try_cli(sandbox, installation, std::move(launch))) {
    throw RunRefused({reason::kCliMissing,
                      fmt::format("{} cannot run on the task's image: {}; use an image with the C library of "
                                  "the worker's host, such as one based on Debian",
                                  to_string(cli), *why)});
  }
  open_file(proof, O_WRONLY | O_CREAT);
}

}  // namespace trimus::worker
