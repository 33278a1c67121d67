#include <nlohmann/json.hpp>
#include <utility>

#include "coordinator/model/task.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr char kBeforeAttachment = '\xff';

}  // namespace

TaskContent TaskContent::taking_prompt_of(TaskSpec& spec) {
  TaskContent content{.prompt = std::exchange(spec.prompt, {})};
  for (const Picture& picture : std::exchange(spec.attachments, {}))
    content.prompt.append(1, kBeforeAttachment).append(picture.base64);
  content.spec = to_text(spec.to_json());
  return content;
}

void TaskContent::move_prompt_to(Json& task) {
  if (const std::size_t end = prompt.find(kBeforeAttachment); end != std::string::npos) {
    for (std::string& picture : split(std::string_view(prompt).substr(end + 1), kBeforeAttachment))
      task["attachments"].push_back({{"data", std::move(picture)}});
    prompt.resize(end);
  }
  task["prompt"] = std::move(prompt);
}

}  // namespace trimus::coordinator
