#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/model/denial.h"
#include "worker/egress/first_line.h"
#include "worker/egress/http_check.h"
#include "worker/egress/tls_check.h"

namespace trimus::worker {

// The ports of a rule that names none. Clients speak first on them.
inline bool is_web_port(std::uint16_t port) { return port == 80 || port == 443; }

// Recognises TLS and HTTP in what a client sends, and lets through only what names no host but the one that
// was dialled. Any other protocol passes unchanged and undelayed, except on the web ports, where a lenient
// server could read a request in it. It does no I/O.
class Inspector {
 public:
  enum class Protocol { unknown_yet, tls, http, other };
  struct Objection {
    Denial denial;
    std::string detail;  // What was wrong, if the reason does not say it all.
  };

  Inspector(std::string host, std::uint16_t port) : host_(std::move(host)), port_(port) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  // Appends to `passed` what may go to the server. After an objection nothing more does.
  std::optional<Objection> feed(std::string_view bytes, std::string& passed);

  // The client will send no more, which some servers take for the end of a line.
  std::optional<Objection> finish();

  // Only the first call counts, so later bytes need not be read. It objects if the server answers in HTTP or
  // TLS to what has passed as another protocol, and then the client must not get these bytes.
  std::optional<Objection> note_server_bytes(std::string_view bytes);
  bool has_heard_server() const { return has_heard_server_; }

  Protocol protocol() const { return protocol_; }
  // Whether all that follows would pass unread, so that it need not be fed.
  bool is_done() const {
    return !has_objected_ &&
           (protocol_ == Protocol::other || (protocol_ == Protocol::tls && tls_->is_done()));
  }
  // Whether the server may owe the client a response.
  bool has_passed_a_request() const { return http_ && http_->has_passed_a_request(); }

 private:
  void recognise(std::string_view& bytes, std::string& passed);
  void recognise_tls(std::string_view& bytes, std::string& passed);
  void recognise_http(std::string_view& bytes, std::string& passed);
  void judge_line(std::string_view last_piece, std::string& passed);
  void keep(std::string_view piece);
  void require_fit(bool fits_web_port);
  Objection object(std::string name, const char* reason, std::string detail);
  HostCheck host_check() const;

  std::string host_;
  std::uint16_t port_;
  Protocol protocol_ = Protocol::unknown_yet;
  bool has_objected_ = false;
  bool client_has_spoken_ = false;
  bool has_heard_server_ = false;
  bool server_spoke_first_ = false;
  bool is_http2_ = false;
  // The first line or records, as far as they have come, and up to one byte more than can be held.
  std::string start_;
  bool is_past_method_ = false;
  FirstLine line_;
  std::optional<DoubtfulHead> doubtful_;
  std::optional<TlsOpening> tls_opening_;
  std::optional<TlsCheck> tls_;
  std::optional<HttpCheck> http_;
};

}  // namespace trimus::worker
