#include "worker/egress/tls_check.h"

#include <utility>

#include "shared/text/encoding.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kRecordHeaderBytes = 5;
constexpr std::size_t kMessageHeaderBytes = 4;
constexpr char kHandshakeRecord = 22;
constexpr char kDataRecord = 23;
constexpr char kClientHello = 1;
constexpr char kServerHello = 2;
constexpr char kMajorVersion = 3;
constexpr std::size_t kRandomBytes = 32;
constexpr std::size_t kVersionAndRandomBytes = 2 + kRandomBytes;
// A ServerHello with this for its random is a HelloRetryRequest (RFC 8446, 4.1.3).
constexpr std::string_view kRetryRandom = "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c";
constexpr std::size_t kServerNameExtension = 0;

std::string_view take_exactly(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) throw UnreadableRequest("the TLS hello is malformed");
  return take_front(bytes, count);
}

std::size_t number_in(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

// A field that follows its own length.
std::string_view take_field(std::string_view& bytes, std::size_t length_bytes) {
  const std::size_t size = number_in(take_exactly(bytes, length_bytes));
  return take_exactly(bytes, size);
}

// Servers differ over which of several names counts, so all are checked.
void check_server_names(std::string_view hello, const HostCheck& check) {
  take_exactly(hello, kVersionAndRandomBytes);
  take_field(hello, 1);  // Session id.
  take_field(hello, 2);  // Cipher suites.
  take_field(hello, 1);  // Compression methods.
  if (hello.empty()) return;
  for (std::string_view extensions = take_field(hello, 2); !extensions.empty();) {
    const std::size_t type = number_in(take_exactly(extensions, 2));
    std::string_view extension = take_field(extensions, 2);
    if (type != kServerNameExtension) continue;
    for (std::string_view names = take_field(extension, 2); !names.empty();) {
      take_exactly(names, 1);  // The kind of name.
      check(take_field(names, 2));
    }
    if (!extension.empty()) throw UnreadableRequest("the TLS hello has bytes after its server name");
  }
  if (!hello.empty()) throw UnreadableRequest("the TLS hello has bytes after its extensions");
}

}  // namespace

bool starts_server_hello(std::string_view bytes) {
  return bytes.size() > kRecordHeaderBytes && bytes[0] == kHandshakeRecord && bytes[1] == kMajorVersion &&
         bytes[kRecordHeaderBytes] == kServerHello;
}

TlsOpening::Verdict TlsOpening::feed(std::string_view& bytes) {
  while (!bytes.empty()) {
    if (record_left_ == 0) {
      header_ += take_front(bytes, 1);
      if (!is_tls_record_type(header_.front())) return Verdict::other;
      if (header_.size() < kRecordHeaderBytes) continue;
      in_handshake_record_ = header_.front() == kHandshakeRecord;
      record_left_ = number_in(std::string_view(header_).substr(3));
      header_.clear();
    } else if (!in_handshake_record_) {
      record_left_ -= take_front(bytes, record_left_).size();
    } else {
      message_ += take_front(bytes, 1);
      --record_left_;
      if (message_.front() != kClientHello) return Verdict::other;
      if (message_.size() <= kMessageHeaderBytes) continue;
      const bool has_room = number_in(std::string_view(message_).substr(1, 3)) > kVersionAndRandomBytes;
      return has_room && message_.back() == kMajorVersion ? Verdict::hello : Verdict::other;
    }
  }
  return Verdict::unknown_yet;
}

void TlsCheck::feed(std::string_view& bytes, std::string& passed) {
  while (!bytes.empty() && !is_done_) {
    if (record_left_ == 0) {
      header_ += take_front(bytes, kRecordHeaderBytes - header_.size());
      if (header_.size() == kRecordHeaderBytes) start_record(passed);
      continue;
    }
    const std::string_view content = take_front(bytes, record_left_);
    record_left_ -= content.size();
    if (in_handshake_record_) {
      held_ += content;
      message_ += content;
      if (record_left_ == 0) end_handshake_record(passed);
    } else {
      passed += content;
    }
  }
}

void TlsCheck::note_answer(std::string_view bytes) {
  constexpr std::size_t kNeeded = kMessageHeaderBytes + kVersionAndRandomBytes;
  if (hellos_ == 0 || bytes.size() < kRecordHeaderBytes + kNeeded) return;
  const std::string_view message = bytes.substr(kRecordHeaderBytes, kNeeded);
  is_accepted_ = bytes.front() == kHandshakeRecord && number_in(bytes.substr(3, 2)) >= kNeeded &&
                 message.front() == kServerHello &&
                 to_hex(message.substr(kNeeded - kRandomBytes)) != kRetryRandom;
}

void TlsCheck::start_record(std::string& passed) {
  const std::string header = std::exchange(header_, {});
  in_handshake_record_ = header.front() == kHandshakeRecord;
  record_left_ = number_in(std::string_view(header).substr(3));
  if (in_handshake_record_) {
    held_ += header;
    if (held_.size() + record_left_ > kMaxHeldBytes) throw UnreadableRequest("the TLS hello is too large");
  } else if (hellos_ == 0 || !held_.empty()) {
    throw UnreadableRequest("another TLS record comes before the end of the hello");
  } else {
    passed += header;
    // Until the server has accepted, this may be early data, which a second hello can follow.
    is_done_ = is_accepted_ && header.front() == kDataRecord;
  }
}

void TlsCheck::end_handshake_record(std::string& passed) {
  if (message_.size() <= kMessageHeaderBytes) return;
  const std::size_t size = number_in(std::string_view(message_).substr(1, 3));
  // After the first hello the record may be encrypted, and then any one of these could hold by chance.
  const bool is_hello = message_[0] == kClientHello && size <= kMaxHeldBytes && message_[4] == kMajorVersion;
  if (is_hello) {
    if (message_.size() < kMessageHeaderBytes + size) return;
    if (message_.size() > kMessageHeaderBytes + size)
      throw UnreadableRequest("the TLS hello shares its record");
    check_server_names(std::string_view(message_).substr(kMessageHeaderBytes), check_);
    ++hellos_;
  } else if (hellos_ == 0) {
    throw UnreadableRequest("the TLS handshake does not start with a hello");
  }
  is_done_ = !is_hello || hellos_ == 2;
  passed.append(std::exchange(held_, {}), std::exchange(skip_, 0));
  message_ = std::string();
}

}  // namespace trimus::worker
