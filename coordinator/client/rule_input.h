#pragma once

#include <string_view>
#include <vector>

#include "shared/net/egress_rule.h"

// Egress rules as people have them to hand. Errors are InvalidInput.
namespace trimus::cli {

// A rule, or a URL or `user@host:path` remote, of which only the host and port count.
EgressRule parse_rule_or_url(std::string_view text);

// One to a line, or several with commas. `#` starts a comment. An error starts with `name` and the line.
std::vector<EgressRule> parse_rule_file(std::string_view name, std::string_view bytes);

}  // namespace trimus::cli
