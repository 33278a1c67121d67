// A task in JSON or TOML, from a file's bytes to what a worker reads back.
#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/json/outline.h"
#include "shared/model/task_spec.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

// Long base64 strings take another way through parse_json and to_text. `BULK` keeps such an input short.
std::string with_bulk(std::string_view input) {
  std::string text(input);
  for (int count = 0; count < 2; ++count) {
    if (const std::size_t at = text.find("BULK"); at != text.npos) text.replace(at, 4, 4096, 'A');
  }
  return text;
}

void check_as_saved_on_windows(const Json& document, const std::string& text) {
  // Read a second time, a mark that followed the first would be dropped too.
  if (text.starts_with("\xEF\xBB\xBF")) return;
  const auto saved =
      accepted([&] { return parse_document("\xEF\xBB\xBF" + join(split(text, '\n'), "\r\n")); });
  require(saved && to_text(*saved) == to_text(document), "a BOM and CRLF change nothing");
}

void check_task(const TaskSpec& spec) {
  const std::string sent = to_text(spec.to_json());
  const Json received = parse_json(sent);
  const auto again = accepted([&] { return TaskSpec::read(Field(received)); });
  require(again.has_value(), "a task that was accepted can be read back");
  require(*again == spec && to_text(again->to_json()) == sent, "a worker reads the task that was submitted");

  std::vector<std::string> words = spec.config.command;
  words.insert(words.end(), spec.config.setup.begin(), spec.config.setup.end());
  words.insert(words.end(), spec.config.agent.extra_args.begin(), spec.config.agent.extra_args.end());
  if (const auto& tools = spec.config.agent.allowed_tools)
    words.insert(words.end(), tools->begin(), tools->end());
  Environment variables = spec.config.env;
  for (const auto& [key, value] : spec.issue) variables["TRIMUS_ISSUE_" + key] = value;
  for (const auto& [name, value] : variables) {
    require(name.find('=') == name.npos, "no variable can pose as another");
    words.push_back(name + value);
  }
  for (const std::string& word : words)
    require(word.find('\0') == word.npos, "the kernel cuts no argument or variable short");
}

}  // namespace

void task_file(std::string_view input) {
  const std::string bytes = with_bulk(input);
  const auto document = accepted([&] { return parse_document(bytes); });
  if (!document) return;
  const std::string text = normalise_text(bytes);
  check_as_saved_on_windows(*document, text);
  if (trim(text).starts_with('{')) {
    const std::string written = to_text(*document);
    require(Json::parse(written).dump() == Json::parse(text).dump(),
            "JSON is read and written as the plain library would");
    require(parse_json(written) == *document && parse_json(to_pretty_text(*document)) == *document,
            "a number keeps its spelling");
    require(Outline::of_json(text + std::string(99, '[')).depth >= 99, "the outline ends outside a string");
  } else {
    require(Outline::of_toml(text + "\n" + std::string(99, '.')).depth == 99,
            "the outline ends outside a string");
  }
  if (const auto spec = accepted([&] { return TaskSpec::read(Field(*document)); })) check_task(*spec);
}

}  // namespace trimus::fuzz
