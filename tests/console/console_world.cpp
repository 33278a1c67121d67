#include "tests/console/console_world.h"

#include "shared/text/strings.h"
#include "tests/support/expectations.h"

namespace trimus::test {

ConsoleWorld::ConsoleWorld(InstanceOptions options)
    : network_(::geteuid() == 0 ? std::make_unique<OwnNetwork>() : nullptr), instance_(std::move(options)) {}

std::string ConsoleWorld::link_for(const std::string& role, const std::string& company) {
  Command console = instance_.trimus_command({"console"});
  if (role != "operator") {
    console.environment["TRIMUS_TOKEN"] =
        instance_.json({"token", "create", "--role", role, "--name", role, "--company", company})
            .at("secret");
  }
  const CommandResult printed = run_command(console, Clock::now() + kPatience);
  if (printed.status != 0) throw std::runtime_error("trimus console failed: " + printed.err);
  origin_ = printed.out.substr(0, printed.out.find("/sign-in#"));
  return std::string(trim(printed.out));
}

Page ConsoleWorld::sign_in(const std::string& role, const std::string& company) {
  Page page = browser_.open();
  page.visit(link_for(role, company));
  page.role("heading", "Overview").await_visible();
  return page;
}

}  // namespace trimus::test
