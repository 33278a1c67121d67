#include "shared/log/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <utility>

#include "shared/log/log_subject.h"
#include "shared/os/environment.h"
#include "shared/text/strings.h"

namespace trimus::log {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

thread_local const Subject* current_subject = nullptr;

// `line` is printable, which leaves only these two characters for JSON to escape.
std::string json_fields(std::string_view line, const Subject* subject) {
  std::string fields = R"("message":")";
  for (const char byte : line) {
    if (byte == '"' || byte == '\\') fields += '\\';
    fields += byte;
  }
  fields += '"';
  if (subject == nullptr) return fields;
  if (subject->company) fields += fmt::format(R"(,"company":"{}")", subject->company->str());
  if (subject->task) fields += fmt::format(R"(,"task":"{}")", subject->task->str());
  if (subject->run) fields += fmt::format(R"(,"run":"{}")", subject->run->str());
  return fields;
}

class Log {
 public:
  explicit Log(const Environment& environment) {
    const std::string format = variable(environment, "TRIMUS_LOG_FORMAT").value_or("text");
    is_json_ = to_lower(format) == "json";
    logger_.set_pattern(is_json_ ? kJsonPattern : kTextPattern, spdlog::pattern_time_type::utc);
    if (!is_json_ && to_lower(format) != "text")
      write(spdlog::level::warn, "TRIMUS_LOG_FORMAT is " + quote(format) + "; use text or json");

    const std::string name = variable(environment, "TRIMUS_LOG_LEVEL").value_or("info");
    const auto level = spdlog::level::from_str(to_lower(name));
    if (level == spdlog::level::off) {
      write(spdlog::level::warn, "TRIMUS_LOG_LEVEL is " + quote(name) + "; use debug, info, warn or error");
    } else {
      logger_.set_level(level);
    }
  }

  bool is_json() const { return is_json_; }
  bool wants(spdlog::level::level_enum level) const { return logger_.should_log(level); }

  void write(spdlog::level::level_enum level, std::string_view message) {
    const std::string line = printable(message);
    logger_.log(level, is_json_ ? json_fields(line, current_subject) : line);
  }

 private:
  spdlog::logger logger_{"trimus", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  bool is_json_ = false;
};

Log& the_log() {
  // Never destroyed, so that a thread may still log while the process exits.
  static Log* const log = new Log(current_environment());
  return *log;
}

}  // namespace

bool is_json() { return the_log().is_json(); }

About::About(Subject subject) noexcept
    : subject_(std::move(subject)), outer_(std::exchange(current_subject, &subject_)) {}

About::~About() { current_subject = outer_; }

void write(Level level, fmt::string_view format, fmt::format_args args) noexcept {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  try {
    const auto mapped = kLevels.at(static_cast<std::size_t>(level));
    if (the_log().wants(mapped)) the_log().write(mapped, fmt::vformat(format, args));
  } catch (const std::exception&) {
    // Ignored: there is nowhere left to report it.
  }
}

}  // namespace trimus::log
