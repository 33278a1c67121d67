#include "shared/program/command_line.h"
#include "shared/json/json.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "shared/base/version.h"
#include "shared/http/error.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"
#include "shared/os/signals.h"
#include "shared/program/completion.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// tests/reference/generate.py makes docs/reference and the man pages from what `PROGRAM __describe` prints.
constexpr std::string_view kDescribeCommand = "__describe";

// A message may have several lines, but nothing else that a terminal would act on.
void print_error(const std::string& program, std::string_view message) {
  std::vector<std::string> lines = split(message, '\n');
  for (std::string& line : lines) line = printable(line);
  std::cerr << program << ": " << join(lines, "\n") << '\n';
}

std::string unknown_word(const CLI::App& command, const std::string& word) {
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::string flag = word.substr(0, word.find('='));
    const auto meant = nearest(flag, known);
    if (meant == flag) return "put " + flag + " after " + quote(command.get_name());
    return "unknown flag " + quote(flag) + (meant ? "; did you mean " + *meant + "?" : "");
  }
  for (const CLI::App* child : command.get_subcommands({})) known.push_back(child->get_name());
  if (known.empty()) return "unexpected argument " + quote(word);
  return "unknown command " + quote(word) + "; " + suggest(word, known);
}

// A newline in these is not ours: it came in a server's words, or in a file's name.
bool repeats_foreign_text(const std::exception& error) {
  return dynamic_cast<const http::Error*>(&error) != nullptr ||
         dynamic_cast<const std::system_error*>(&error) != nullptr;
}

int report_usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string invocation = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    invocation += " " + command->get_name();
  }
  std::vector<std::string> unexpected = app.remaining(true);
  std::erase(unexpected, "--");
  if (unexpected.empty() && !command->get_subcommands({}).empty() && error.get_name() == "RequiredError") {
    std::cerr << command->help(command == &app ? "" : invocation.substr(0, invocation.rfind(' ')));
  } else {
    const std::string fault = unexpected.empty() ? error.what() : unknown_word(*command, unexpected.front());
    print_error(app.get_name(), fault + "\nSee `" + invocation + " --help`.");
  }
  return 2;
}

bool takes_value(const CLI::App& command, const std::string& flag) {
  const CLI::Option* option = flag.starts_with('-') ? command.get_option_no_throw(flag) : nullptr;
  return option != nullptr && option->get_items_expected_min() > 0;
}

// CLI11 takes the word after `--flag=` for its value, so `--flag="$UNSET"` would swallow that word. This
// spells it as `--flag ""`. The result is last word first, as CLI11 wants it.
std::vector<std::string> words_to_parse(const CLI::App& app, int argc, char** argv) {
  std::vector<std::string> words;
  const CLI::App* command = &app;
  int next = 1;
  while (next < argc && std::string_view(argv[next]) != "--") {
    const std::string word = argv[next++];
    words.push_back(word);
    if (word.starts_with("--") && word.ends_with('=') &&
        takes_value(*command, word.substr(0, word.size() - 1))) {
      words.back().pop_back();
      words.emplace_back();
    } else if (takes_value(*command, word) && next < argc) {
      words.emplace_back(argv[next++]);
    } else {
      const auto named =
          command->get_subcommands([&](const CLI::App* child) { return child->check_name(word); });
      if (!named.empty()) command = named.front();
    }
  }
  while (next < argc) words.emplace_back(argv[next++]);
  std::ranges::reverse(words);
  return words;
}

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

// The command tree and the settings, as JSON.
std::string describe_program(const CLI::App& app, const std::vector<SettingInfo>& settings) {
  Json program = describe_command(app);
  for (const auto& [names, default_text, help] : settings)
    program["settings"].push_back({names.key, names.flag, names.variable, default_text, help});
  return to_text(program);
}

}  // namespace

void add_flags(CLI::App& command, const std::vector<SettingInfo>& settings, Flags& flags) {
  for (const SettingInfo& setting : settings) {
    if (setting.names.flag.empty()) continue;
    std::string help = setting.help;
    help.resize(std::min(help.size(), help.find(". ")));
    if (*setting.default_text != '\0') help += std::string(" (default: ") + setting.default_text + ")";
    const CLI::callback_t store = [&flags, name = setting.names.flag](const CLI::results_t& values) {
      for (const std::string& value : values) flags.emplace(name, value);
      return true;
    };
    CLI::Option* option = command.add_option(setting.names.flag, store, help);
    option->type_name(setting.names.value_name);
    if (setting.names.repeats) option->expected(1, -1)->allow_extra_args(false)->take_all();
  }
}

int run_program(const std::string& name, const std::string& description, int argc, char** argv,
                const std::function<void(CLI::App&)>& define, const std::vector<SettingInfo>& settings) {
  CLI::App app(description, name);
  try {
    prepare_process();
    app.set_version_flag("--version", name + " " + std::string(version()));
    define(app);
    if (argc > 1 && argv[1] == kCompleteCommand) {
      std::cout << complete(app, {argv + 2, argv + argc});
      return 0;
    }
    if (argc > 1 && argv[1] == kDescribeCommand) {
      std::cout << describe_program(app, settings);
      return 0;
    }
    app.require_subcommand(1);
    app.parse(words_to_parse(app, argc, argv));
    return 0;
  } catch (const ExitWith& exit) {
    return exit.status;
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return report_usage_error(app, error);
  } catch (const std::exception& error) {
    print_error(name, repeats_foreign_text(error) ? printable(error.what()) : error.what());
    return 1;
  }
}

void run_daemon(const std::function<void()>& serve) {
  try {
    serve();
  } catch (const std::exception& error) {
    if (!log::is_json()) throw;
    log::error("{}", error.what());
    throw ExitWith{1};
  }
}

}  // namespace trimus
