#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// How Trimus describes a CLI's flags. No list can be complete, so what is not listed is refused unless
// worker.toml allows it.
namespace trimus {

enum class Power {
  harmless,
  bypass,    // Another spelling of dangerously_skip_permissions.
  mode,      // Its value is a permission or sandbox mode.
  grant,     // Widens permissions, by no more than a task can ask for outright.
  escape,    // Can run commands or load settings. Needs worker.toml's leave.
  reserved,  // Trimus sets it, or the run would not work with it.
  unknown,
};

struct Argument {
  std::string name;  // As allowed_args names it: the long flag, or a flag and a key, as in "-c KEY".
  std::optional<std::string> value;
  Power power = Power::unknown;
  std::string_view instead;  // For a reserved one, the key of adapter_config that does its job, if any.
  std::string spelling;      // What the CLI is given in place of `name`, if anything.

  std::string word() const;
};

enum class Takes { nothing, one, several };

struct Flag {
  std::string_view spellings;  // Separated by spaces. The first is the one that is passed on.
  Takes takes;
  Power power;
  std::string_view instead = {};
};

// A permission or sandbox mode.
struct Mode {
  std::string_view name;
  Power power;
};

struct ArgumentRules {
  std::span<const Flag> flags;
  std::span<const Mode> modes;
  // For a flag that is listed as `unknown`, because its power depends on its value. Throws InvalidInput.
  Argument (*interpret)(const Argument& flag) = nullptr;
};

// `patterns` are separated by spaces. Each may start or end with a `*`, which stands for any text.
bool is_among(std::string_view patterns, std::string_view word);
// Null if the table lacks it.
const Flag* find_flag(std::span<const Flag> table, std::string_view name);

// Reads them as the CLI would. Throws InvalidInput for a word that is neither a flag nor a known flag's
// value.
std::vector<Argument> parse_arguments(const ArgumentRules& rules, const std::vector<std::string>& words);

}  // namespace trimus
