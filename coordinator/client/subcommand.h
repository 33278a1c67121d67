#pragma once

#include <string>
#include <vector>

#include "coordinator/client/context.h"
#include "shared/program/command_line.h"

// Subcommands are declared as data, beside their code, while CLI11, which is slow to compile, stays in one
// file.
namespace trimus::cli {

struct Option {
  // As in a synopsis: "--json", "-f,--file FILE", "ID" or "[LINE]". With "..." after it, as in "--tag TAG..."
  // or "RULE...", it is given any number of times.
  std::string usage;
  std::string help;
};
using Options = std::vector<Option>;

struct Subcommand {
  std::string name;
  std::string help;
  std::string example;
  void (*run)(Context&) = nullptr;  // Null for a group, which only holds others.
  Options options;
  std::vector<Subcommand> members;
};
using Subcommands = std::vector<Subcommand>;

inline Subcommand command(std::string name, std::string help, std::string example, void (*run)(Context&),
                          Options options) {
  return {std::move(name), std::move(help), std::move(example), run, std::move(options), {}};
}

inline Subcommand group(std::string name, std::string help, std::string example, Subcommands members) {
  return {std::move(name), std::move(help), std::move(example), nullptr, {}, std::move(members)};
}

// Joins lists of options or of subcommands.
template <class List>
List concat(std::initializer_list<List> lists) {
  List all;
  for (const List& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// Gives `app` the example, options and members of `command`. Parsing fills `context`, and runs the one named.
// If `chosen` names a member, the others are left out, since giving them to the parser takes a millisecond.
void declare(CLI::App& app, const Subcommand& command, Context& context, std::string_view chosen = {});

}  // namespace trimus::cli
