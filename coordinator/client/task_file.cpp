#include "coordinator/client/task_file.h"

#include <nlohmann/json.hpp>

#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/json/written_number.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

// A number where text is wanted is taken as it was written. JSON has no way to send TOML's 0o755 or 2024_01
// but as text.
void quote_written_numbers(Json& task) {
  for (const char* path : {"/issue", "/idempotency_key", "/adapter_config/env", "/adapter_config/command",
                           "/adapter_config/setup", "/adapter_config/extra_args", "/adapter_config/headers",
                           "/adapter_config/instructions"}) {
    const Json::json_pointer pointer(path);
    if (!task.contains(pointer)) continue;
    for (Json& value : task.at(pointer)) {
      if (is_written_number(value)) value = spelling_of(value);
    }
  }
}

}  // namespace

Json read_task_file(const std::string& name) {
  return blame(name == "-" ? "standard input" : printable(name), [&] {
    try {
      Json task = parse_document(read_input(name), name);
      quote_written_numbers(task);
      return task;
    } catch (const std::system_error& error) {
      throw InvalidInput(error.code().message());
    }
  });
}

}  // namespace trimus::cli
