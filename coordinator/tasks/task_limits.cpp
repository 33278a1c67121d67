#include "coordinator/tasks/task_limits.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace trimus::coordinator {
namespace {

// No more than its text would take.
std::size_t least_size(const Json& json) {
  if (json.is_string()) return json.get_ref<const std::string&>().size() + 2;
  std::size_t size = 1;
  if (!json.is_structured()) return size;
  for (auto item = json.begin(); item != json.end(); ++item)
    size += 1 + (json.is_object() ? item.key().size() : 0) + least_size(*item);
  return size;
}

}  // namespace

void refuse_oversized_fields(const Json& request, const Limits& limits) {
  const auto prompt = request.find("prompt");
  const std::size_t prompt_size = prompt != request.end() && prompt->is_string() ? least_size(*prompt) : 0;
  if (least_size(request) - prompt_size <= limits.task.task_bytes) return;
  throw InvalidInput(fmt::format(
      "adapter_config, issue and the other fields but prompt are over the limit of {} (the coordinator's "
      "limits.task_size)",
      format_size(limits.task.task_bytes)));
}

void refuse_too_many_tags(const TaskSpec& spec, const Limits& limits) {
  if (spec.tags.size() <= limits.tags) return;
  throw InvalidInput(
      fmt::format("tags: more than the limit of {} tags (the coordinator's limits.tags)", limits.tags));
}

}  // namespace trimus::coordinator
