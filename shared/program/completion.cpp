#include "shared/program/completion.h"

#include <CLI/CLI.hpp>

#include "shared/text/strings.h"

namespace trimus {
namespace {

// Where the words so far have led.
struct Position {
  const CLI::App* command;
  const CLI::Option* awaits_value = nullptr;
  std::size_t arguments = 0;
  bool past_flags = false;
};

const CLI::Option* flag_with_value(const CLI::App& command, const std::string& word) {
  const CLI::Option* option = command.get_option_no_throw(word);
  return option != nullptr && option->get_items_expected_min() > 0 ? option : nullptr;
}

void advance(Position& position, const std::string& word) {
  if (position.awaits_value != nullptr) {
    // bash makes three words of --flag=value.
    if (word != "=") position.awaits_value = nullptr;
  } else if (word == "--") {
    position.past_flags = true;
  } else if (word.starts_with('-') && word.size() > 1) {
    position.awaits_value = flag_with_value(*position.command, word);
  } else {
    const auto named =
        position.command->get_subcommands([&](const CLI::App* child) { return child->check_name(word); });
    if (named.empty()) {
      ++position.arguments;
    } else {
      position = {.command = named.front()};
    }
  }
}

std::string candidate(const std::string& word, std::string_view typed, const std::string& description) {
  if (!word.starts_with(typed)) return "";
  return word + '\t' + description.substr(0, description.find('\n')) + '\n';
}

// Goes by what --help calls the value.
std::string values_of(const CLI::Option& option, std::string_view typed) {
  std::string type = option.get_type_name();
  if (type.empty()) type = option.get_name();
  if (type == "DIR") return ":directories\n";
  if (type.starts_with("FILE") || type == "TASK" || type == "PROGRAM") return ":files\n";
  std::string lines;
  if (type.find('|') == std::string::npos || type != to_lower(type)) return lines;
  for (const std::string& choice : split(type, '|')) lines += candidate(choice, typed, "");
  return lines;
}

std::string flags_of(const CLI::App& command, std::string_view typed) {
  if (const std::size_t equals = typed.find('='); equals != std::string::npos) {
    const CLI::Option* option = flag_with_value(command, std::string(typed.substr(0, equals)));
    return option != nullptr ? values_of(*option, typed.substr(equals + 1)) : "";
  }
  std::string lines;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;  // Hidden.
    for (const std::string& name : option->get_lnames())
      lines += candidate("--" + name, typed, option->get_description());
  }
  return lines;
}

std::string arguments_of(const Position& position, std::string_view typed) {
  std::string lines;
  for (const CLI::App* child : position.command->get_subcommands({})) {
    if (!child->get_group().empty()) lines += candidate(child->get_name(), typed, child->get_description());
  }
  const auto positionals =
      position.command->get_options([](const CLI::Option* option) { return option->get_positional(); });
  if (position.arguments < positionals.size()) lines += values_of(*positionals[position.arguments], typed);
  return lines;
}

}  // namespace

std::string complete(const CLI::App& app, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::string typed = std::move(words.back());
  words.pop_back();

  Position position{.command = &app};
  for (const std::string& word : words) {
    advance(position, word);
    if (position.past_flags) return ":files\n";
  }
  if (position.awaits_value != nullptr) return values_of(*position.awaits_value, typed);
  return typed.starts_with('-') ? flags_of(*position.command, typed) : arguments_of(position, typed);
}

}  // namespace trimus
