#pragma once

#include "worker/egress/stream_check.h"

namespace trimus::worker {

inline bool is_tls_record_type(char byte) { return byte >= 20 && byte <= 24; }
// Whether a server's first bytes are a ServerHello.
bool starts_server_hello(std::string_view bytes);

// Tells TLS from a protocol whose first bytes only look like a record, by whether a ClientHello starts in
// them. Like the most lenient servers, it ignores a record's version, and skips empty records and those of
// other types.
class TlsOpening {
 public:
  enum class Verdict { unknown_yet, hello, other };

  // Consumes `bytes` until they run out or there is a verdict.
  Verdict feed(std::string_view& bytes);

 private:
  std::string header_;
  std::size_t record_left_ = 0;
  bool in_handshake_record_ = false;
  std::string message_;
};

// Follows a client's TLS records, and holds each ClientHello back until all of it has been checked: the
// first, and the one that answers a HelloRetryRequest.
class TlsCheck {
 public:
  // `already_passed` bytes of the first hello's records have gone to the server, and are fed only to be read.
  TlsCheck(HostCheck check, std::size_t already_passed) : check_(std::move(check)), skip_(already_passed) {}

  // Consumes `bytes` until they run out or `is_done`, and appends to `passed` what may go to the server.
  void feed(std::string_view& bytes, std::string& passed);
  // The first bytes that the server sent. If they are too few to judge, the records are followed to the end.
  void note_answer(std::string_view bytes);
  // No further hello can follow in the clear.
  bool is_done() const { return is_done_; }

 private:
  void start_record(std::string& passed);
  void end_handshake_record(std::string& passed);

  HostCheck check_;
  std::size_t skip_;
  std::string header_;
  std::size_t record_left_ = 0;
  bool in_handshake_record_ = false;
  std::string held_;     // Records as they came.
  std::string message_;  // Their contents.
  int hellos_ = 0;
  bool is_accepted_ = false;  // The server has taken a hello, and has not asked for another.
  bool is_done_ = false;
};

}  // namespace trimus::worker
