#include "coordinator/api/common/parameters.h"

#include <fmt/core.h>

#include "shared/text/strings.h"

namespace trimus::coordinator {

Task task_in_path(const Call& call) { return find_by_prefix(call, "id", call.request.parameter("id")); }

bool read_flag(const Field& holder, std::string_view key) {
  const auto field = holder.find(key);
  return field && field->boolean();
}

std::string read_one_line(const Field& field, std::size_t max_bytes) {
  std::string text(trim(field.text()));
  if (text.size() > max_bytes || printable(text) != text)
    field.fail(fmt::format("must be one line of at most {} bytes", max_bytes));
  return text;
}

std::chrono::seconds read_lifetime(const Field& field, std::chrono::days longest) {
  const std::chrono::seconds lifetime = field.duration();
  if (lifetime.count() < 1 || lifetime > longest)
    field.fail(fmt::format("must be from 1 s to {} days", longest.count()));
  return lifetime;
}

}  // namespace trimus::coordinator
