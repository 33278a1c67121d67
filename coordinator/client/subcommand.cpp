#include "coordinator/client/subcommand.h"

#include <CLI/CLI.hpp>
#include <algorithm>

namespace trimus::cli {
namespace {

// With no `app`, only its name is noted.
void declare_option(CLI::App* app, const Option& option, Arguments& arguments) {
  std::string usage = option.usage;
  const bool repeats = usage.ends_with("...");
  const bool is_required = !repeats && !usage.starts_with('-') && !usage.starts_with('[');
  if (repeats) usage.resize(usage.size() - 3);
  if (usage.starts_with('[')) usage = usage.substr(1, usage.size() - 2);
  const std::string names = usage.substr(0, usage.find(' '));
  const std::string type = names == usage ? "" : usage.substr(names.size() + 1);
  const std::string name = names.substr(names.find(',') + 1);
  arguments.declared.insert(name);
  if (app == nullptr) return;

  if (name.starts_with('-') && type.empty()) {
    app->add_flag_callback(names, [&arguments, name] { arguments.values.emplace(name, ""); }, option.help);
    return;
  }
  const CLI::callback_t store = [&arguments, name](const CLI::results_t& texts) {
    for (const std::string& text : texts) arguments.values.emplace(name, text);
    return true;
  };
  CLI::Option* added = app->add_option(names, store, option.help)->type_name(type)->required(is_required);
  // A flag takes one value each time, so that it cannot swallow the words after it.
  if (repeats) added->expected(1, -1)->allow_extra_args(added->get_positional())->take_all();
}

// Code that several commands share asks for the options of them all.
void note_options(const Subcommand& command, Arguments& arguments) {
  for (const Option& option : command.options) declare_option(nullptr, option, arguments);
  for (const Subcommand& member : command.members) note_options(member, arguments);
}

}  // namespace

void declare(CLI::App& app, const Subcommand& command, Context& context, std::string_view chosen) {
  app.footer("Example:\n  " + command.example);
  for (const Option& option : command.options) declare_option(&app, option, context);
  const bool has_chosen = std::ranges::count(command.members, chosen, &Subcommand::name) > 0;
  for (const Subcommand& member : command.members) {
    if (has_chosen && member.name != chosen) {
      note_options(member, context);
    } else {
      declare(*app.add_subcommand(member.name, member.help), member, context);
    }
  }
  if (!command.members.empty()) app.require_subcommand(1);
  if (command.run != nullptr) app.callback([run = command.run, &context] { run(context); });
}

}  // namespace trimus::cli
