#include "coordinator/cli/task_file.h"

#include <fmt/core.h>

#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "coordinator/cli/terminal.h"
#include "shared/json/document.h"
#include "shared/json/outline.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

// Each decimal in the text that would not be written the same way again, by its value.
std::map<double, std::string> respelled_decimals(std::string_view text) {
  std::map<double, std::string> found;
  for (std::size_t next = 0; (next = text.find_first_of("0123456789\"'#")) != text.npos;) {
    const std::size_t after = skip_string_or_comment(text, next);
    text.remove_prefix(after);
    if (after != next) continue;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const std::string_view spelling = text.substr(0, static_cast<std::size_t>(end - text.data()));
    if (error == std::errc() && spelling.find_first_of(".eE") != spelling.npos && to_text(value) != spelling)
      found.emplace(value, spelling);
    text.remove_prefix(spelling.size());
  }
  return found;
}

// A number where text is wanted is taken as text, but its spelling is gone by then: Python 3.10 would become
// 3.1, and the commit 12345e6 a long row of digits.
void refuse_respelled_numbers(const Json& task, std::string_view text) {
  std::optional<std::map<double, std::string>> respelled;
  for (const char* path : {"issue", "adapter_config.env", "adapter_config.command", "adapter_config.setup",
                           "adapter_config.extra_args", "adapter_config.headers"}) {
    const Json::json_pointer pointer("/" + join(split(path, '.'), "/"));
    if (!task.contains(pointer)) continue;
    for (const Json& value : task.at(pointer)) {
      if (!value.is_number_float()) continue;
      if (!respelled) respelled = respelled_decimals(text);
      const auto written = respelled->find(std::abs(value.get<double>()));
      if (written == respelled->end()) continue;
      throw InvalidInput(fmt::format("{}: {} would become {}; put it in quotes", path,
                                     written->second.substr(0, 100), to_text(written->first)));
    }
  }
}

}  // namespace

Json read_task_file(const std::string& name) {
  return blame(name == "-" ? "standard input" : printable(name), [&] {
    try {
      const std::string bytes = read_input(name);
      Json task = parse_document(bytes);
      refuse_respelled_numbers(task, normalise_text(bytes));
      return task;
    } catch (const std::system_error& error) {
      throw InvalidInput(error.code().message());
    }
  });
}

}  // namespace trimus::cli
