#include "worker/isolation/native/credential_screen.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr std::string_view kSecretNameEnds[] = {"password",   "passwd",     "passphrase", "_pass",
                                                "dbpass",     "secret",     "token",      "_auth",
                                                "secret_key", "access_key", "api_key",    "apikey"};
// The last is the example in OpenSSL's own openssl.cnf.
constexpr std::string_view kHarmlessValues[] = {"true", "false", "yes",  "no",        "on",
                                                "off",  "none",  "null", "pass:insta"};

std::string without_xml_comments(std::string text) {
  for (std::size_t start = text.find("<!--"); start != text.npos; start = text.find("<!--", start)) {
    const std::size_t end = text.find("-->", start);
    if (end == text.npos) break;
    text.erase(start, end - start);
  }
  return text;
}

bool has_url_with_password(std::string_view line) {
  for (std::size_t at = line.find("://"); at != line.npos; at = line.find("://", at + 1)) {
    const std::string_view rest = line.substr(at + 3);
    const std::string_view authority = rest.substr(0, rest.find_first_of("/ \t\"'"));
    if (const std::size_t end = authority.find('@'); end != authority.npos && authority.find(':') < end)
      return true;
  }
  return false;
}

// `rest` follows a setting's name. Several words are a prompt or prose, and `$` refers to something else.
bool assigns_secret(std::string_view rest) {
  const auto skip = [&](const char* characters) {
    rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
  };
  skip("\"'] \t");
  if (rest.empty() || std::string_view("=:>").find(rest.front()) == rest.npos) return false;
  skip("=:> \t\"'");
  const std::string_view value = trim(rest.substr(0, rest.find_first_of("\"'<#;,")));
  return std::ranges::any_of(value, [](unsigned char c) { return std::isalnum(c) != 0; }) &&
         !value.starts_with('$') && value.find_first_of(" \t") == value.npos &&
         std::ranges::count(kHarmlessValues, value) == 0;
}

bool has_secret_setting(std::string_view line) {
  for (const std::string_view name : kSecretNameEnds) {
    for (std::size_t at = line.find(name); at != line.npos; at = line.find(name, at + 1)) {
      if (assigns_secret(line.substr(at + name.size()))) return true;
    }
  }
  return line.find("authorization: b") != line.npos;  // Basic or Bearer.
}

}  // namespace

bool shows_credential(std::string_view content) {
  if (content.find("PRIVATE KEY-----") != content.npos || content.find("PRIVATE KEY BLOCK") != content.npos)
    return true;
  if (content.find('\0') != content.npos) return false;
  return std::ranges::any_of(split(without_xml_comments(to_lower(content)), '\n'), [](std::string_view line) {
    line = trim(line);
    if (line.starts_with('#') || line.starts_with(';') || line.starts_with("// ")) return false;
    return has_url_with_password(line) || has_secret_setting(line);
  });
}

}  // namespace trimus::worker
