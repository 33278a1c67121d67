#pragma once

#include "coordinator/http/server/server.h"
#include "coordinator/http/server/server_stream.h"

namespace trimus::http {

// Writes responses. The library could do that only while it is reading their request, which a parked one
// outlasts.
class ReplyWriter {
 public:
  struct Terms {
    bool omits_body = false;
    bool closes = false;
  };

  explicit ReplyWriter(const std::map<std::string, std::string>& default_headers);

  // False if it was cut short.
  bool write(ServerStream& stream, const Response& response, Terms terms) const;

 private:
  std::string head_of(const Response& response, bool closes) const;

  httplib::Headers defaults_;
  std::string default_lines_;
};

}  // namespace trimus::http
