#include "coordinator/client/arguments.h"

#include <stdexcept>

#include "shared/text/strings.h"

namespace trimus::cli {

bool Arguments::has(const std::string& name) const {
  if (!declared.empty() && !declared.contains(name)) throw std::logic_error("no command takes " + name);
  return values.contains(name);
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  if (!has(name)) return {};
  std::vector<std::string> texts;
  for (auto [next, end] = values.equal_range(name); next != end; ++next) texts.push_back(next->second);
  return texts;
}

std::vector<std::string> Arguments::parsed_words(const std::string& name,
                                                 std::string (*parse)(std::string_view)) const {
  std::vector<std::string> words = has(name) ? split(text(name), ',') : std::vector<std::string>{};
  for (std::string& word : words) word = blame(name, [&] { return parse(word); });
  return words;
}

void Arguments::refuse_both(const std::string& one, const std::string& other) const {
  if (has(one) && has(other)) throw InvalidInput("give " + one + " or " + other + ", not both");
}

}  // namespace trimus::cli
