#include "shared/http/error.h"

#include <fmt/core.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "shared/json/json.h"

namespace trimus::http {

std::string Error::body() const {
  return to_text({{"error", {{"code", code_}, {"message", what()}}}}) + '\n';
}

std::string Error::whole_reply() const {
  const std::string text = body();
  return fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      status_, httplib::status_message(status_), text.size(), text);
}

}  // namespace trimus::http
