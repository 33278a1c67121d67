#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "shared/json/json.h"

namespace trimus::test {

using Headers = std::map<std::string, std::string>;

struct Reply {
  int status = 0;   // 0 if none came.
  Headers headers;  // With names in lowercase.
  std::string body;

  Json json() const { return parse_json(body); }
  // A refusal's code, or "ok".
  std::string outcome() const;
};

// Sends what a browser would for a page of one origin, and lets a test change any of it.
class Browser {
 public:
  // `link` may be a bare origin.
  explicit Browser(const std::string& link, std::string trusted_pem = {});

  // A header in `changes` replaces the usual one, and an empty one removes it.
  Reply send(const std::string& method, const std::string& path, const Json& body = {},
             const Headers& changes = {}) const;
  Reply get(const std::string& path, const Headers& changes = {}) const {
    return send("GET", path, {}, changes);
  }
  // Redeems the link's code, and keeps the session if it gets one.
  Reply sign_in(const Headers& changes = {});

  std::string origin;
  std::string code;
  std::string cookie;  // NAME=VALUE
  std::string key;

 private:
  std::string trusted_pem_;
};

}  // namespace trimus::test
