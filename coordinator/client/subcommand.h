#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shared/program/command_line.h"

namespace trimus::cli {

// Declares one subcommand. It lets a command's flags stand beside its code while CLI11, which is slow to
// compile, stays in one file. Values arrive as typed, and the command parses them. A name without a dash is
// a positional argument. The CLI::App owns everything; this is a handle.
class Subcommand {
 public:
  explicit Subcommand(CLI::App& app) : app_(&app) {}

  Subcommand add(const std::string& name, const std::string& description, const std::string& example) const;
  // A subcommand that only holds others.
  Subcommand add_group(const std::string& name, const std::string& description,
                       const std::string& example) const;

  void set_example(const std::string& example) const;

  void flag(const std::string& names, bool& target, const std::string& help) const;
  void required(const std::string& names, const std::string& type, std::string& target,
                const std::string& help) const;
  void option(const std::string& names, const std::string& type, std::optional<std::string>& target,
              const std::string& help) const;
  void repeated(const std::string& names, const std::string& type, std::vector<std::string>& target,
                const std::string& help) const;

  // Makes the Flags that `action` will be called with, for the caller to bind options to.
  template <class Flags>
  Flags& runs(void (*action)(const Flags&)) const {
    const auto flags = std::make_shared<Flags>();
    on_parsed([flags, action] { action(*flags); });
    return *flags;
  }

 private:
  void on_parsed(std::function<void()> action) const;

  CLI::App* app_;
};

}  // namespace trimus::cli
