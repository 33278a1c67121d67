#include "coordinator/client/send/credentials.h"

#include <algorithm>
#include <cstring>

#include "shared/base/version.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";
constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::size_t kHexLength = 64;     // Of 32 bytes.
constexpr std::size_t kBase64Length = 43;  // The same, without its padding.

// Each is the end of a lowercase path, after a slash.
constexpr std::string_view kCredentialNames[] = {".envrc",
                                                 ".dev.vars",
                                                 ".secrets",
                                                 ".netrc",
                                                 "_netrc",
                                                 ".git-credentials",
                                                 ".pgpass",
                                                 ".my.cnf",
                                                 ".pypirc",
                                                 ".htpasswd",
                                                 ".s3cfg",
                                                 ".boto",
                                                 ".vault-token",
                                                 ".dockercfg",
                                                 ".terraformrc",
                                                 "kubeconfig",
                                                 "credentials.json",
                                                 ".credentials.json",
                                                 "credentials.toml",
                                                 "credentials.tfrc.json",
                                                 "application_default_credentials.json",
                                                 "secrets.json",
                                                 "secrets.toml",
                                                 "secrets.yaml",
                                                 "secrets.yml",
                                                 "id_rsa",
                                                 "id_dsa",
                                                 "id_ecdsa",
                                                 "id_ed25519",
                                                 "secring.gpg",
                                                 ".aws/credentials",
                                                 ".cargo/credentials",
                                                 ".gem/credentials",
                                                 ".codex/auth.json",
                                                 ".composer/auth.json",
                                                 ".docker/config.json",
                                                 ".kube/config",
                                                 "gh/hosts.yml"};
constexpr std::string_view kCredentialEndings[] = {
    ".env",  ".key",    ".p12",        ".pfx",    ".ppk",         ".jks",     ".keystore",
    ".kdbx", ".keytab", ".kubeconfig", ".tfvars", ".tfvars.json", ".tfstate", ".tfstate.backup"};
constexpr std::string_view kCredentialStarts[] = {".env.", ".env-", ".env_", ".envrc.", ".dev.vars."};
constexpr std::string_view kTemplateWords[] = {"example", "examples", "sample",   "template", "tmpl",
                                               "tpl",     "dist",     "defaults", "schema"};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The path of the file of which this is an editor's or a person's copy.
std::string original_of(std::string path) {
  if (const std::size_t name = path.rfind('/') + 1; path.ends_with('#') && path[name] == '#')
    path.erase(name, 1);
  for (const std::string_view ending : {"#", "~", ".swp", ".save", ".bak", ".old", ".orig", ".local"}) {
    if (path.ends_with(ending)) path.erase(path.size() - ending.size());
  }
  return path;
}

bool is_template(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '_'; }, '.');
  return std::ranges::any_of(
      split(name, '.'), [](const std::string& word) { return std::ranges::count(kTemplateWords, word) > 0; });
}

bool starts_with_digits(std::string_view text, std::string_view digits, std::size_t count) {
  return text.size() >= count && text.substr(0, count).find_first_not_of(digits) == text.npos;
}

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// Whether `accepts` holds for what follows some occurrence of `mark`. memmem skips ahead, and find() does
// not.
template <class Accepts>
bool occurs_before(std::string_view bytes, std::string_view mark, Accepts accepts) {
  while (const void* found = ::memmem(bytes.data(), bytes.size(), mark.data(), mark.size())) {
    bytes.remove_prefix(static_cast<std::size_t>(static_cast<const char*>(found) - bytes.data()) +
                        mark.size());
    if (accepts(bytes.substr(0, OwnCredentials::kLongestMatch / 2))) return true;
  }
  return false;
}

bool occurs(std::string_view bytes, std::string_view mark) {
  return occurs_before(bytes, mark, [](std::string_view) { return true; });
}

// What follows `trimus_` in a token, an invitation or either half of a console session.
bool is_rest_of_token(std::string_view rest) {
  constexpr std::string_view kKinds[] = {"token_", "join_", "peer_", "cookie_", "key_"};
  return std::ranges::any_of(kKinds, [&](std::string_view kind) {
    return rest.starts_with(kind) && starts_with_digits(rest.substr(kind.size()), kHexDigits, kHexLength);
  });
}

// What follows `trimus` in base64, as in a Kubernetes Secret.
bool is_rest_of_token_in_base64(std::string_view rest) {
  constexpr std::size_t kDigits = 92;  // Of the shortest kind's, less those that padding may change.
  return starts_with_digits(rest, kBase64Digits, kDigits) &&
         is_rest_of_token(from_base64(rest.substr(0, kDigits)).substr(1) + std::string(kHexLength / 8, '0'));
}

// What follows a variable's name where a shell, a unit, YAML or JSON gives it a key.
bool assigns_key(std::string_view rest) {
  rest = skip_any(rest, " \t\r\n\"'=:");
  if (rest.starts_with("value:")) rest = skip_any(rest.substr(6), " \"'");
  return starts_with_digits(rest, kBase64Digits, kBase64Length);
}

// Code and manuals name the header too, but put no key after it.
bool is_body_of_pem(std::string_view rest) {
  constexpr std::size_t kShortestLine = 40;
  if (rest.starts_with(" BLOCK-----"))
    return rest.substr(11).starts_with('\n') || rest.substr(11).starts_with('\r');
  if (!rest.starts_with("-----")) return false;
  rest = skip_any(rest.substr(5), " \t\r\n\\nr");  // In JSON, a line ends with `\n`.
  return rest.starts_with("Proc-Type:") || starts_with_digits(rest, kBase64Digits, kShortestLine);
}

bool is_store(std::string_view name) {
  // What `migrate` leaves: migrated-20260131T120000.000Z.db, and its -wal and -blobs.
  if (name.starts_with("migrated-") && name.find("Z.db") == 28) return true;
  return name == "trimus.db" || name.starts_with("trimus.db-") || name.starts_with("trimus.db.");
}

}  // namespace

std::string_view store_holding(std::string_view path) {
  if (path.find(".db") == std::string_view::npos) return {};
  for (std::size_t start = 0;;) {
    const std::size_t end = path.find('/', start);
    const std::string_view name = path.substr(start, end - start);
    if (end == std::string_view::npos) return is_store(name) ? path : std::string_view();
    if (name.ends_with(".db-blobs") && is_store(name)) return path.substr(0, end + 1);
    start = end + 1;
  }
}

bool is_named_like_credentials(std::string_view path) {
  const std::string whole = original_of("/" + to_lower(path));
  const std::string_view name = base_name(whole);
  const auto ends_path = [&](std::string_view end) {
    return whole.size() > end.size() && whole.ends_with(end) && whole[whole.size() - end.size() - 1] == '/';
  };
  const bool matches =
      std::ranges::any_of(kCredentialNames, ends_path) ||
      std::ranges::any_of(kCredentialEndings, [&](std::string_view end) { return name.ends_with(end); }) ||
      std::ranges::any_of(kCredentialStarts,
                          [&](std::string_view start) { return name.starts_with(start); }) ||
      (name.starts_with("client_secret") && name.ends_with(".json"));
  if (!matches) return false;
  // `example.key` is more often the real key of a host called example.
  const bool may_be_template = name.find(".env") != name.npos || name.find(".tfvars") != name.npos ||
                               name.starts_with(".dev.vars") || name.starts_with("client_secret");
  return !may_be_template || !is_template(std::string(name));
}

bool holds_credentials(std::string_view path, std::string_view content) {
  if (occurs_before(content, "PRIVATE KEY", is_body_of_pem)) return true;
  const auto is_age_key = [](std::string_view rest) { return starts_with_digits(rest, kBase64Digits, 58); };
  if (occurs_before(content, "AGE-SECRET-KEY-1", is_age_key)) return true;
  const std::string_view name = base_name(path);
  if (name != ".npmrc" && name != ".yarnrc" && name != ".yarnrc.yml") return false;
  // `${NPM_TOKEN}` only names a variable.
  const auto assigns_value = [](std::string_view rest) {
    const std::string_view value = skip_any(rest, " \t\"'=:");
    return value.size() < rest.size() && !trim(value).empty() && !value.starts_with('$');
  };
  constexpr std::string_view kSettings[] = {"_authToken", "_auth", "_password", "npmAuthToken",
                                            "npmAuthIdent"};
  return std::ranges::any_of(
      kSettings, [&](std::string_view key) { return occurs_before(content, key, assigns_value); });
}

bool looks_like_encryption_key(std::string_view text) {
  text = trim(text);
  if (text.size() == kHexLength) return starts_with_digits(text, kHexDigits, kHexLength);
  return text.size() == kBase64Length + 1 && text.ends_with('=') &&
         starts_with_digits(text, kBase64Digits, kBase64Length);
}

void OwnCredentials::add_encryption_key(std::string_view text) {
  if (looks_like_encryption_key(text) && std::ranges::count(keys_, trim(text)) == 0)
    keys_.emplace_back(trim(text));
}

std::string OwnCredentials::fingerprint() const {
  return sha256_hex(std::string(version()) + ' ' + join(keys_, " "));
}

bool OwnCredentials::occur_in(std::string_view bytes) const {
  const auto is_workers_key = [&](std::string_view rest) {
    return skip_any(rest, " \t\r\n:").starts_with("\"-----BEGIN") && occurs(bytes, "\"authorities_pem\"");
  };
  return occurs_before(bytes, "trimus_", is_rest_of_token) ||
         occurs_before(bytes, "dHJpbXVz", is_rest_of_token_in_base64) ||
         occurs_before(bytes, "TRIMUS_ENCRYPTION_KEY", assigns_key) ||
         occurs_before(bytes, "\"key_pem\"", is_workers_key) ||
         std::ranges::any_of(keys_, [&](const std::string& key) { return occurs(bytes, key); });
}

}  // namespace trimus::cli
