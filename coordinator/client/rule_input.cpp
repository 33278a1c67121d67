#include "coordinator/client/rule_input.h"

#include <fmt/core.h>

#include <sstream>

#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
// Far past any real list. They keep a file that was named by mistake from filling memory.
constexpr std::size_t kMaxRulesInFile = 100'000;
constexpr std::size_t kLongestLine = 1U << 20U;

// What a rule must add to the host for a URL that names no port.
std::string port_suffix(std::string_view scheme) {
  if (scheme.starts_with("git+")) scheme.remove_prefix(4);
  if (scheme == "http" || scheme == "https" || scheme == "ws" || scheme == "wss") return "";
  if (scheme == "ssh" || scheme == "sftp") return ":22";
  if (scheme == "git") return ":9418";
  throw InvalidInput("the port of " + quote(scheme) + " is not known. Write the rule as HOST:PORT");
}

std::string_view unquoted(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// In a list that came from a spreadsheet, a bare word is more likely a heading or a remark than a host.
EgressRule parse_entry(std::string_view text) {
  if (text.find('/') == kNone && text.find_first_of(" \t;`[") != kNone)
    throw InvalidInput(quote(text) +
                       " is not one host. Write each alone on a line, and put # before a remark");
  EgressRule rule = parse_rule_or_url(text);
  if (text.find_first_of(".:") != kNone) return rule;
  throw InvalidInput(quote(text) +
                     " has no dot. If it is a heading or a remark, put # in front; if a host, " +
                     "write https://" + rule.str());
}

std::vector<std::string> entries_on(std::string_view line) {
  if (line.size() > kLongestLine) throw InvalidInput("is over the limit of 1 MiB. Write one host to a line");
  line = trim(line.substr(0, line.find('#')));
  if (line.find("// ") != kNone) throw InvalidInput("a remark starts with #, not //");
  if (line.find('/') == kNone) return split_list(line);
  // A comma in a URL's path or query must not turn what follows into a rule, nor a second URL be dropped.
  if (line.find("://", line.find_first_of(",;")) != kNone)
    throw InvalidInput("give each URL a line of its own");
  return {std::string(line)};
}

}  // namespace

EgressRule parse_rule_or_url(std::string_view text) {
  text = trim(text);
  if (text.find_first_of(" \t") != kNone && text.find('/') != kNone) {
    throw InvalidInput("a URL has no spaces. Give each rule separately");
  }
  if (text.find_first_of("/?#\\@") == kNone) return EgressRule::parse(text);
  // A JDBC address is a URL behind a second scheme.
  if (constexpr std::string_view kJdbc = "jdbc:"; text.starts_with(kJdbc) && text.find("://") != kNone)
    text.remove_prefix(kJdbc.size());
  // Browsers end the host at a backslash too, so what follows one must not be taken for it.
  const UrlParts url = UrlParts::parse(text.substr(0, text.find('\\')));
  const std::string& host = url.authority;
  const std::size_t colon = host.find(':');
  if (!url.scheme.empty()) return EgressRule::parse(colon == kNone ? host + port_suffix(url.scheme) : host);
  if (!url.login) return EgressRule::parse(host);
  if (colon == kNone) throw InvalidInput("a rule names a host, with no user in front of it");
  return EgressRule::parse(host.substr(0, colon) + ":22");
}

std::vector<EgressRule> parse_rule_file(std::string_view name, std::string_view bytes) {
  std::vector<EgressRule> rules;
  int number = 0;
  std::istringstream lines(blame(name, [&] { return normalise_text(bytes); }));
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.empty()) continue;
    blame(std::string(name) + ", line " + std::to_string(number), [&] {
      for (const std::string& entry : entries_on(line)) {
        if (unquoted(entry).empty()) continue;
        if (rules.size() == kMaxRulesInFile)
          throw InvalidInput(fmt::format("a file is limited to {} rules. Use wildcards", kMaxRulesInFile));
        rules.push_back(parse_entry(unquoted(entry)));
      }
    });
  }
  if (rules.empty()) throw InvalidInput(std::string(name) + " has no rules. Write one host to a line");
  return rules;
}

}  // namespace trimus::cli
