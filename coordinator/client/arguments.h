#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/client/terminal.h"
#include "shared/program/settings_table.h"

namespace trimus::cli {

// What was typed after a subcommand's name. A flag goes by its long name, such as "--file", and a positional
// argument by its own, such as "ID". Errors are InvalidInput, and start with that name.
struct Arguments {
  Flags values;
  std::vector<std::string> command;  // The words after `--`, which the flag parser never sees.
  // The names that any command takes, if they are known. To look up another throws std::logic_error, so that
  // a misspelt name cannot pass for an option that was left out.
  std::set<std::string> declared;

  bool has(const std::string& name) const;
  // Both put commas between the values of an option that was repeated.
  std::optional<std::string> find(const std::string& name) const {
    return has(name) ? flag_text(values, name) : std::nullopt;
  }
  std::string text(const std::string& name) const { return find(name).value_or(""); }
  std::vector<std::string> all(const std::string& name) const;

  // What `parse(text, bounds...)` gives, if the option was typed.
  template <class Parse, class... Bounds>
  auto parsed(const std::string& name, Parse parse, Bounds... bounds) const {
    const auto read = [&] { return parse(text(name), bounds...); };
    return has(name) ? std::optional(blame(name, read)) : std::nullopt;
  }
  // Each word of an option that may be repeated, or list its words with commas.
  std::vector<std::string> parsed_words(const std::string& name,
                                        std::string (*parse)(std::string_view)) const;

  void refuse_both(const std::string& one, const std::string& other) const;
};

}  // namespace trimus::cli
