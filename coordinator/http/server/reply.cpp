#include "coordinator/http/server/reply.h"

#include <fmt/core.h>

#include "shared/log/log.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

// A body up to this size is copied behind the head, which saves a packet.
constexpr std::size_t kLargestJoinedBody = 15 * kKiB;

std::string lines_of(const httplib::Headers& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) {
    if (httplib::detail::fields::is_field_name(name) && httplib::detail::fields::is_field_value(value))
      lines.append(name).append(": ").append(value).append("\r\n");
  }
  return lines;
}

bool write_pieces(ServerStream& stream, const Response& response) {
  for (std::uint64_t left = response.stream_size; left > 0;) {
    const std::string piece = response.stream();
    if (piece.empty() || piece.size() > left || !stream.send(piece)) return false;
    left -= piece.size();
  }
  return true;
}

bool write_chunks(ServerStream& stream, const Response& response) {
  while (const std::optional<std::string> piece = response.chunks()) {
    if (piece->empty() ? stream.peer_has_closed()
                       : !stream.send(fmt::format("{:x}\r\n{}\r\n", piece->size(), *piece)))
      return false;
  }
  return stream.send("0\r\n\r\n");
}

}  // namespace

ReplyWriter::ReplyWriter(const std::map<std::string, std::string>& default_headers)
    : defaults_{{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}} {
  defaults_.insert(default_headers.begin(), default_headers.end());
  default_lines_ = lines_of(defaults_);
}

std::string ReplyWriter::head_of(const Response& response, bool closes) const {
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n", response.status,
                                 httplib::status_message(response.status), response.content_type);
  if (response.headers.empty()) {
    head += default_lines_;
  } else {
    httplib::Headers headers = defaults_;
    for (const auto& [name, value] : response.headers) {
      headers.erase(name);
      headers.emplace(name, value);
    }
    head += lines_of(headers);
  }
  if (response.status == 401) head += "WWW-Authenticate: Bearer\r\n";
  if (response.status == 503) head += "Retry-After: 1\r\n";
  if (closes) head += "Connection: close\r\n";
  if (response.chunks) return head + "Transfer-Encoding: chunked\r\n\r\n";
  return head.append(fmt::format("Content-Length: {}\r\n\r\n",
                                 response.stream ? response.stream_size : response.body.size()));
}

bool ReplyWriter::write(ServerStream& stream, const Response& response, Terms terms) const {
  std::string head = head_of(response, terms.closes);
  if (terms.omits_body) return stream.send(head);
  try {
    if (response.chunks) return stream.send(head) && write_chunks(stream, response);
    if (response.stream) return stream.send(head) && write_pieces(stream, response);
  } catch (const std::exception& error) {
    log::error("a reply was cut short: {}", error.what());
    return false;
  }
  if (response.body.size() <= kLargestJoinedBody) return stream.send(head.append(response.body));
  return stream.send(head) && stream.send(response.body);
}

}  // namespace trimus::http
