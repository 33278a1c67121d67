#include "shared/http/error.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "shared/http/error_about_task.h"
#include "shared/json/json.h"

namespace trimus::http {

std::string Error::body() const {
  Json error{{"code", code_}, {"message", what()}};
  if (const auto* about = dynamic_cast<const ErrorAboutTask*>(this)) error["task"] = about->task();
  return to_text({{"error", error}}) + '\n';
}

std::string Error::whole_reply() const {
  const std::string text = body();
  return fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      status_, httplib::status_message(status_), text.size(), text);
}

}  // namespace trimus::http
