#pragma once

#include <cstdint>

#include "worker/egress/stream_check.h"

namespace trimus::worker {

bool is_http_token(std::string_view text);
// Whatever is left that is no hostname, such as `user@`, makes the check fail.
std::string_view without_port(std::string_view authority);

// Follows the HTTP/1 requests of one connection, and holds each head back until its host has been checked.
// It refuses whatever a server could frame differently, since a body could then hide a request.
class HttpCheck {
 public:
  // `already_passed` bytes of the first request line have gone to the server, and are fed only to be read.
  HttpCheck(HostCheck check, std::size_t already_passed) : check_(std::move(check)), skip_(already_passed) {}

  // Consumes `bytes` until they run out or `is_done`, and appends to `passed` what may go to the server.
  void feed(std::string_view& bytes, std::string& passed);
  void end_after_one_request() { takes_one_request_ = true; }
  // The last request was the only one, or asked to switch protocols, so what follows need not be HTTP.
  bool is_done() const {
    return part_ == Part::request_line &&
           (head_.switches_protocol || (takes_one_request_ && has_passed_a_request_));
  }
  bool has_passed_a_request() const { return has_passed_a_request_; }

 private:
  enum class Part { request_line, header, body, chunk_size, chunk, chunk_end, trailer };
  struct Head {
    std::string text;
    bool is_version_1_1 = false;
    bool has_length = false;
    bool is_chunked = false;
    bool switches_protocol = false;
  };

  void read_line(std::string_view line, std::string& passed);
  void read_request_line(std::string_view line);
  void read_header(std::string_view line);
  void end_head(std::string& passed);
  void read_chunk_line(std::string_view line);

  HostCheck check_;
  std::size_t skip_;
  Part part_ = Part::request_line;
  std::string line_;
  Head head_;
  std::uint64_t body_left_ = 0;
  bool has_passed_a_request_ = false;
  bool takes_one_request_ = false;
};

}  // namespace trimus::worker
