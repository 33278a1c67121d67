#include "coordinator/api/common/parameters.h"

#include <fmt/core.h>

#include "shared/text/strings.h"

namespace trimus::coordinator {

Task task_in_path(const Call& call) { return find_by_prefix(call, "id", call.request.parameter("id")); }

std::string parse_sha256(std::string_view text) {
  if (text.size() != 64 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw InvalidInput("sha256: must be 64 lowercase hex digits");
  return std::string(text);
}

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

std::chrono::seconds read_duration(const Field& field, int least_seconds, std::chrono::days most) {
  const std::chrono::seconds duration = field.duration();
  if (duration.count() < least_seconds || duration > most) {
    field.fail(fmt::format("must be from {}{} to {} days", least_seconds, least_seconds > 0 ? " s" : "",
                           most.count()));
  }
  return duration;
}

}  // namespace trimus::coordinator
