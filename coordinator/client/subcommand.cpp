#include "coordinator/client/subcommand.h"

#include <CLI/CLI.hpp>

namespace trimus::cli {
namespace {

template <class Target>
CLI::Option* add_single(CLI::App& app, const std::string& names, const std::string& type, Target& target,
                        const std::string& help) {
  const CLI::callback_t store = [&target](const CLI::results_t& values) {
    target = values.front();
    return true;
  };
  return app.add_option(names, store, help)->type_name(type);
}

}  // namespace

Subcommand Subcommand::add(const std::string& name, const std::string& description,
                           const std::string& example) const {
  const Subcommand command(*app_->add_subcommand(name, description));
  command.set_example(example);
  return command;
}

void Subcommand::set_example(const std::string& example) const { app_->footer("Example:\n  " + example); }

Subcommand Subcommand::add_group(const std::string& name, const std::string& description,
                                 const std::string& example) const {
  const Subcommand group = add(name, description, example);
  group.app_->require_subcommand(1);
  return group;
}

void Subcommand::flag(const std::string& names, bool& target, const std::string& help) const {
  app_->add_flag_callback(names, [&target] { target = true; }, help);
}

void Subcommand::required(const std::string& names, const std::string& type, std::string& target,
                          const std::string& help) const {
  add_single(*app_, names, type, target, help)->required();
}

void Subcommand::option(const std::string& names, const std::string& type, std::optional<std::string>& target,
                        const std::string& help) const {
  add_single(*app_, names, type, target, help);
}

void Subcommand::repeated(const std::string& names, const std::string& type, std::vector<std::string>& target,
                          const std::string& help) const {
  const CLI::callback_t store = [&target](const CLI::results_t& values) {
    target = values;
    return true;
  };
  CLI::Option* option = app_->add_option(names, store, help)->type_name(type)->expected(1, -1);
  // A flag takes one value each time, so that it cannot swallow the words after it.
  option->allow_extra_args(option->get_positional())->take_all();
}

void Subcommand::on_parsed(std::function<void()> action) const { app_->callback(std::move(action)); }

}  // namespace trimus::cli
