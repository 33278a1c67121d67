#include "shared/clis/arguments.h"

#include <algorithm>
#include <ranges>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// `--flag`, `--flag=value`, `-f`, `-fvalue` or `-f=value`.
Argument split_word(const std::string& word) {
  if (word.size() < 2 || word.front() != '-' || word == "--") {
    throw InvalidInput(quote(word) + " is not a flag; join a value to its flag, as in --flag=value");
  }
  const std::size_t end = word[1] == '-' ? word.find('=') : 2;
  if (end >= word.size()) return {.name = word};
  return {.name = word.substr(0, end), .value = word.substr(word[end] == '=' ? end + 1 : end)};
}

}  // namespace

bool is_among(std::string_view patterns, std::string_view word) {
  return std::ranges::any_of(patterns | std::views::split(' '), [&](const auto& piece) {
    const std::string_view pattern(piece.begin(), piece.end());
    if (pattern.starts_with('*')) return word.ends_with(pattern.substr(1));
    return pattern.ends_with('*') ? word.starts_with(pattern.substr(0, pattern.size() - 1)) : word == pattern;
  });
}

const Flag* find_flag(std::span<const Flag> table, std::string_view name) {
  const auto flag =
      std::ranges::find_if(table, [&](const Flag& entry) { return is_among(entry.spellings, name); });
  return flag == table.end() ? nullptr : &*flag;
}

std::string Argument::word() const {
  const std::string& flag = spelling.empty() ? name : spelling;
  return value ? flag + "=" + *value : flag;
}

std::vector<Argument> parse_arguments(const ArgumentRules& rules, const std::vector<std::string>& words) {
  using enum Power;
  std::vector<Argument> arguments;
  for (auto next = words.begin(); next != words.end();) {
    Argument argument = split_word(*next++);
    const Flag* flag = find_flag(rules.flags, argument.name);
    if (flag == nullptr) {
      // Short flags can be bundled, so a second could hide in the value of the first.
      if (argument.name[1] != '-')
        throw InvalidInput(quote(argument.name) + " is not known; write the long flag");
      arguments.push_back(std::move(argument));
      continue;
    }
    argument.power = flag->power;
    argument.instead = flag->instead;
    if (flag->power != reserved) argument.name = flag->spellings.substr(0, flag->spellings.find(' '));
    if (flag->takes == Takes::nothing && argument.value && flag->power != bypass)
      throw InvalidInput(argument.name + " takes no value");
    if (flag->takes != Takes::nothing && !argument.value && flag->power != reserved) {
      if (next == words.end()) throw InvalidInput(argument.name + " needs a value");
      argument.value = *next++;
    }
    arguments.push_back(flag->power == unknown && rules.interpret != nullptr ? rules.interpret(argument)
                                                                             : argument);
    if (flag->power == reserved) break;  // It will be refused, whatever follows.
    while (flag->takes == Takes::several && next != words.end() && !next->starts_with('-')) {
      argument.value = *next++;
      arguments.push_back(argument);
    }
  }
  return arguments;
}

}  // namespace trimus
