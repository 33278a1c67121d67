#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/model/outcome.h"
#include "shared/model/secrets.h"

namespace trimus {

struct NamedValue {
  std::string name;
  std::string value;
};

// Replaces the values of a run's secrets with "[redacted NAME]", in each spelling that SecretPatterns finds.
// It guards against accidents: a run that wants to reveal a value can. Copies are cheap and share their
// tables, and any thread may call.
class Redactor {
 public:
  // Shorter values and lines would match all over ordinary output, so they are left alone.
  static constexpr std::size_t kShortestValue = 4;

  Redactor() = default;  // It changes nothing.
  explicit Redactor(const RunSecrets& secrets);
  // A name may have several values.
  static Redactor of(const std::vector<NamedValue>& values);
  // One whose mark is "[redacted]", for readers who may not know the secrets' names.
  Redactor without_names() const;

  std::string redact(std::string_view text) const;
  // Cleans the failure's message and every text of the result.
  Outcome redact(Outcome outcome) const;
  // Whether a host name holds a value, in any letter case.
  bool appears_in_name(std::string_view name) const;

 private:
  friend class RedactingStream;
  struct Tables;
  std::shared_ptr<const Tables> tables_;
  bool names_secrets_ = true;
};

// Redacts bytes that arrive in pieces, however they are split. For one thread.
class RedactingStream {
 public:
  explicit RedactingStream(Redactor redactor) : redactor_(std::move(redactor)) {}

  // What can be shown now. Only an ending that could be the start of a value is held back.
  std::string feed(std::string_view bytes);
  // What was held back, once nothing more will come.
  std::string finish();

 private:
  std::string release(bool more_may_come);

  Redactor redactor_;
  std::string held_;
  std::size_t done_ = 0;    // So many bytes at the start of `held_` have been shown or hidden.
  std::size_t hidden_ = 0;  // Where in `held_` the latest mark's text ends.
};

}  // namespace trimus
