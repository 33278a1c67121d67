#include "shared/program/description.h"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

namespace trimus {
namespace {

// An empty group hides an option or a command.
Json describe_command(const CLI::App& command) {
  Json options = Json::array();
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty() || option == command.get_help_ptr()) continue;
    options.push_back({{"names", option->get_name(option->get_positional(), true)},
                       {"value", option->get_type_name()},
                       {"required", option->get_required()},
                       {"repeats", option->get_items_expected_max() > 1},
                       {"help", option->get_description()}});
  }
  Json commands = Json::array();
  for (const CLI::App* child : command.get_subcommands({})) {
    if (!child->get_group().empty()) commands.push_back(describe_command(*child));
  }
  return {{"name", command.get_name()},
          {"help", command.get_description()},
          {"footer", command.get_footer()},
          {"options", options},
          {"commands", commands}};
}

}  // namespace

std::string describe_program(const CLI::App& app, const std::vector<SettingInfo>& settings) {
  Json program = describe_command(app);
  for (const auto& [names, default_text, help] : settings)
    program["settings"].push_back({names.key, names.flag, names.variable, default_text, help});
  return program.dump();
}

}  // namespace trimus
