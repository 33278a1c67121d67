#pragma once

#include <string>

#include "shared/base/invalid_input.h"
#include "shared/net/address_class.h"
#include "shared/net/endpoint.h"

// Plain HTTP is served on loopback alone, where browsers trust it as they do TLS.
namespace trimus::http {

// Judged by its text, never by DNS, which an attacker's name can be made to answer with 127.0.0.1.
inline bool is_loopback(const std::string& host) {
  const auto address = IpAddress::try_parse(host);
  return address ? trimus::is_loopback(*address) : host == "localhost";
}

// The address to bind. Throws InvalidInput unless it is on loopback.
inline Endpoint require_loopback(const Endpoint& listen) {
  if (!is_loopback(listen.host)) {
    throw InvalidInput("plain HTTP is served only on loopback, which " + listen.str() +
                       " is not; use 127.0.0.1:PORT, or a public certificate for other hosts");
  }
  return {listen.host == "localhost" ? "127.0.0.1" : listen.host, listen.port};
}

}  // namespace trimus::http
