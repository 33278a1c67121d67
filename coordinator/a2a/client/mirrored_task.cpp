#include "coordinator/a2a/client/mirrored_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kRememberedMessages = 32;
constexpr std::size_t kMaxArtifacts = 1000;
constexpr std::size_t kMaxHeldBytes = 128 * kMiB;

bool is_plain_text(const a2a::Part& part) {
  return part.kind == a2a::Part::Kind::text && part.filename.empty();
}

// With the text, since some agents give every message one id.
std::uint64_t mark_of(const a2a::Message& message) {
  return TextMark::of(message.message_id).add(text_of(message)).hash;
}

std::string time_of(const a2a::Status& status) {
  return status.timestamp ? format_timestamp(*status.timestamp) : "";
}

std::size_t weight_of(const a2a::Artifact& artifact) {
  const std::size_t labels = artifact.artifact_id.size() + artifact.name.size();
  return std::accumulate(artifact.parts.begin(), artifact.parts.end(), labels,
                         [](std::size_t sum, const a2a::Part& part) {
                           return sum + sizeof(part) + part.content.size() + part.filename.size() +
                                  part.media_type.size() + to_text(part.data).size();
                         });
}

}  // namespace

std::string text_of(const std::vector<a2a::Part>& parts) {
  std::string text;
  for (const a2a::Part& part : parts) {
    if (is_plain_text(part)) text += part.content;
  }
  return text;
}

std::string text_of(const a2a::Message& message) {
  std::vector<std::string> paragraphs;
  for (const a2a::Part& part : message.parts) {
    if (is_plain_text(part)) paragraphs.push_back(part.content);
  }
  return join(paragraphs, "\n");
}

MirroredTask::MirroredTask(Delegation& delegation)
    : delegation_(delegation), state_(delegation.state()), logged_(state_.logged) {}

bool MirroredTask::is_settled() const {
  return a2a::is_terminal(task_.status.state) || task_.status.state == a2a::State::input_required;
}

void MirroredTask::apply(std::vector<a2a::StreamEvent> events) {
  for (a2a::StreamEvent& event : events) {
    if (is_settled()) break;
    std::visit([this](auto& held) { take(std::move(held)); }, event);
  }
  flush();
}

void MirroredTask::finish() {
  end_line();
  flush();
  state_.asks = task_.status.state == a2a::State::input_required;
  if (!state_.asks) return;
  state_.question_time = time_of(task_.status);
  state_.question_mark = task_.status.message ? mark_of(*task_.status.message) : 0;
  delegation_.save();
}

void MirroredTask::identify(const std::string& task_id, const std::string& context_id) {
  if (task_id.empty()) throw bad_reply("it names no task");
  if (!state_.accepted) {
    delegation_.record_acceptance(task_id, context_id);
    delegation_.notice("running there as task " + task_id);
  }
  if (task_id != state_.task_id) throw bad_reply("it is about another task");
}

// An agent that has been given its answer may go on showing the question until it has something else to say.
bool MirroredTask::is_answered_question(const a2a::Status& status) const {
  if (status.state != a2a::State::input_required || state_.asks) return false;
  if (state_.question_time.empty() && state_.question_mark == 0) return false;
  return time_of(status) == state_.question_time &&
         (!status.message || mark_of(*status.message) == state_.question_mark);
}

void MirroredTask::take(a2a::Task snapshot) {
  identify(snapshot.id, snapshot.context_id);
  log_history(snapshot.history, snapshot.status);
  for (a2a::Artifact& artifact : snapshot.artifacts) put_artifact(std::move(artifact), false);
  if (!is_answered_question(snapshot.status)) set_status(std::move(snapshot.status));
}

void MirroredTask::take(a2a::Message message) {
  if (state_.accepted) return log_message(message, Stream::err);
  delegation_.record_acceptance("", message.context_id);
  set_status({.state = a2a::State::completed, .message = std::move(message)});
}

void MirroredTask::take(a2a::StatusUpdate update) {
  identify(update.task_id, update.context_id);
  set_status(std::move(update.status));
}

void MirroredTask::take(a2a::ArtifactUpdate update) {
  identify(update.task_id, update.context_id);
  put_artifact(std::move(update.artifact), update.append);
}

void MirroredTask::set_status(a2a::Status status) {
  const a2a::State before = task_.status.state;
  task_.status = std::move(status);
  const a2a::State now = task_.status.state;
  if (const auto& message = task_.status.message) {
    if (now == a2a::State::completed) {
      log_message(*message, logged_.artifacts.empty() ? Stream::out : Stream::err);
    } else if (is_settled()) {
      remember(*message);  // It becomes the question or the failure.
    } else {
      log_message(*message, Stream::err);
    }
  }
  if (now == a2a::State::auth_required && before != now) {
    flush();
    delegation_.notice("it waits for a credential or an approval, which Trimus cannot give");
  }
}

void MirroredTask::put_artifact(a2a::Artifact artifact, bool append) {
  // Nothing reads these, so they need no room.
  artifact.metadata = {};
  for (a2a::Part& part : artifact.parts) part.metadata = {};

  const auto held = std::ranges::find(task_.artifacts, artifact.artifact_id, &a2a::Artifact::artifact_id);
  const bool is_new = held == task_.artifacts.end();
  const std::size_t total = held_bytes_ - (is_new || append ? 0 : weight_of(*held)) + weight_of(artifact);
  if (total > kMaxHeldBytes || (is_new && task_.artifacts.size() == kMaxArtifacts)) {
    throw bad_reply(
        fmt::format("it has more than {} artifacts, or more than {} in them; large files should "
                    "come as url parts",
                    kMaxArtifacts, format_size(kMaxHeldBytes)));
  }
  held_bytes_ = total;
  log_artifact_text(artifact.artifact_id, text_of(artifact.parts), append);
  if (is_new) {
    task_.artifacts.push_back(std::move(artifact));
  } else if (append) {
    std::ranges::move(artifact.parts, std::back_inserter(held->parts));
  } else {
    *held = std::move(artifact);
  }
}

// What follows the last message that is known was said while nobody listened.
void MirroredTask::log_history(const std::vector<a2a::Message>& history, const a2a::Status& status) {
  const std::string our_id = delegation_.job().facts().run.str();
  const auto last_known = std::find_if(history.rbegin(), history.rend(), [&](const a2a::Message& message) {
    return message.message_id == our_id || std::ranges::count(logged_.messages, mark_of(message)) > 0;
  });
  for (auto message = last_known.base(); message != history.end(); ++message) {
    const bool is_current = status.message && mark_of(*status.message) == mark_of(*message);
    if (message->role == a2a::Sender::agent && !is_current) log_message(*message, Stream::err);
  }
}

void MirroredTask::remember(const a2a::Message& message) {
  if (logged_.messages.size() == kRememberedMessages) logged_.messages.erase(logged_.messages.begin());
  logged_.messages.push_back(mark_of(message));
}

void MirroredTask::log_message(const a2a::Message& message, Stream stream) {
  std::string text = text_of(message);
  if (text.empty() || std::ranges::count(logged_.messages, mark_of(message)) > 0) return;
  if (!text.ends_with('\n')) text += '\n';
  write(stream, text);
  remember(message);
}

void MirroredTask::log_artifact_text(const std::string& artifact_id, std::string_view text, bool append) {
  if (text.empty()) return;
  const std::uint64_t key = TextMark::of(artifact_id).hash;
  const auto found = logged_.artifacts.find(key);
  TextMark mark = found == logged_.artifacts.end() ? TextMark() : found->second;
  const bool is_rewritten = !append && TextMark::of(text.substr(0, mark.size)) != mark;
  if (is_rewritten) mark = {};
  if (!append) text.remove_prefix(mark.size);
  if (text.empty()) return;
  if (is_rewritten || logged_.open_line != key) end_line();
  write(Stream::out, text);
  logged_.artifacts[key] = mark.add(text);
  logged_.open_line = text.ends_with('\n') ? 0 : key;
}

void MirroredTask::end_line() {
  if (logged_.open_line == 0) return;
  write(Stream::out, "\n");
  logged_.open_line = 0;
}

// Comes before the change to `logged_` that accounts for the text.
void MirroredTask::write(Stream stream, std::string_view text) {
  if (stream != unwritten_stream_) flush();
  unwritten_stream_ = stream;
  unwritten_ += text;
}

void MirroredTask::flush() {
  if (!unwritten_.empty()) {
    state_.being_logged = logged_;
    state_.log_size = delegation_.job().log_size();
    delegation_.save();
    delegation_.job().log(unwritten_stream_, std::exchange(unwritten_, {}));
    ++progress_;
  }
  state_.being_logged.reset();
  state_.logged = logged_;
}

}  // namespace trimus::coordinator
