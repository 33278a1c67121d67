#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/wire/objects.h"

namespace trimus::coordinator {

// The text parts that are not files, one after another.
std::string text_of(const std::vector<a2a::Part>& parts);
// The same for a message, whose parts are paragraphs rather than chunks.
std::string text_of(const a2a::Message& message);

// Another agent's task, put together from its events and snapshots. What is new in them goes to the run's
// log, once: artifacts' text to stdout, and messages to stderr, or to stdout if they are the answer.
class MirroredTask {
 public:
  explicit MirroredTask(Delegation& delegation);

  // The first event saves the task's id. Throws PeerError for one that cannot be used.
  void apply(std::vector<a2a::StreamEvent> events);
  // Ends the log's last line.
  void finish();

  // It has ended, or asks a question.
  bool is_settled() const;
  // A direct Message is shown as a completed task with that message and no id.
  const a2a::Task& task() const { return task_; }
  // Grows whenever the log does.
  std::size_t progress() const { return progress_; }

 private:
  void take(a2a::Task snapshot);
  void take(a2a::Message message);
  void take(a2a::StatusUpdate update);
  void take(a2a::ArtifactUpdate update);

  void identify(const std::string& task_id, const std::string& context_id);
  bool is_answered_question(const a2a::Status& status) const;
  void set_status(a2a::Status status);
  void put_artifact(a2a::Artifact artifact, bool append);

  void log_history(const std::vector<a2a::Message>& history, const a2a::Status& status);
  void log_message(const a2a::Message& message, Stream stream);
  void remember(const a2a::Message& message);
  void log_artifact_text(const std::string& artifact_id, std::string_view text, bool append);
  void end_line();
  void write(Stream stream, std::string_view text);
  void flush();

  Delegation& delegation_;
  DelegationState& state_;
  a2a::Task task_;
  std::size_t held_bytes_ = 0;
  std::size_t progress_ = 0;
  LoggedProgress logged_;  // With `unwritten_`.
  Stream unwritten_stream_ = Stream::out;
  std::string unwritten_;
};

}  // namespace trimus::coordinator
