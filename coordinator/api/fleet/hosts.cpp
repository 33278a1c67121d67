#include "coordinator/api/fleet/hosts.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_revocation.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMaxGrantedTags = 64;

}  // namespace

std::string parse_worker_name(std::string_view text) {
  std::string name(trim(text));
  if (name.empty() || name.size() > 64 || name.front() == '-' ||
      to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != name.npos) {
    throw InvalidInput(quote(text) + " is not a worker's name; use up to 64 letters, digits, dots, _ and -");
  }
  return name;
}

std::string name_among_peers(const CompanyId& company) {
  std::string name = split(host_name(), '.').front();
  if (company != CompanyId::initial()) name += "-" + company.str();
  return try_parse(parse_peer_name, name).value_or(company.str());
}

bool free_peer_name(Transaction& db, const Services& services, const CompanyId& company,
                    std::string_view name) {
  const auto holder = find_peer(db, company, name);
  if (!holder) return true;
  if (!holder->revoked_at && !holder->is_joining()) return false;
  forget_peer(db, services, *holder);
  return true;
}

Retagging Retagging::read(const Field& body) {
  body.allow_only({"add", "remove"});
  Retagging change{body.find("add") ? read_tags(body.at("add")) : TagSet{},
                   body.find("remove") ? read_wanted_tags(body.at("remove")) : TagSet{}};
  for (const std::string& pattern : change.removed) {
    if (pattern.starts_with('!')) body.at("remove").fail(quote(pattern) + " is not a tag; leave out the !");
  }
  return change;
}

TagSet Retagging::applied_to(TagSet tags) const {
  std::erase_if(tags, [&](const std::string& tag) {
    const auto removes = [&](const std::string& pattern) { return tag_matches(pattern, tag); };
    const auto replaces = [&](const std::string& other) {
      return tag_name(other) != other && tag_name(tag) != tag && tag_name(other) == tag_name(tag);
    };
    return std::ranges::any_of(removed, removes) || std::ranges::any_of(added, replaces);
  });
  tags.insert(added.begin(), added.end());
  if (tags.size() > kMaxGrantedTags) {
    throw InvalidInput(
        fmt::format("add: a worker or peer can be granted at most {} tags; remove some", kMaxGrantedTags));
  }
  return tags;
}

}  // namespace trimus::coordinator
