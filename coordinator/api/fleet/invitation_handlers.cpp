// Making, listing and withdrawing invitations, and the tags that they protect.
#include <algorithm>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/api/common/parameters.h"
#include "coordinator/api/fleet/hosts.h"
#include "coordinator/api/fleet/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/leases.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kInvitationLifetime = std::chrono::hours(1);
constexpr std::chrono::days kLongestInvitationLifetime{7};
constexpr int kMostUses = 10'000;

std::set<CompanyId> read_companies(const Call& call, const Field& body) {
  const auto field = body.find("companies");
  if (!field) return {call.token().company.value_or(CompanyId::initial())};
  std::set<CompanyId> companies;
  for (const std::string& name : field->words())
    companies.insert(field->blamed([&] { return CompanyId::parse(name); }));
  if (companies.empty()) field->fail("name at least one");
  if (companies.size() > 1 && call.token().role != Role::instance_operator) {
    throw forbidden("companies: only an operator can invite a worker for several");
  }
  for (const CompanyId& company : companies) call.visible_company(company);
  return companies;
}

Invitation read_invitation(const Call& call, const Field& body, std::string_view secret,
                           std::set<CompanyId> companies, bool for_peer) {
  const auto lifetime = body.find("expires_in_seconds");
  Invitation invitation{
      .secret_hash = certs::hash_secret(secret),
      .companies = std::move(companies),
      .created_by = call.token().id,
      .expires_at = wall_now() + (lifetime ? read_duration(*lifetime, 1, kLongestInvitationLifetime)
                                           : kInvitationLifetime),
      .for_peer = for_peer};
  if (const auto name = body.find("name"))
    invitation.worker_name = name->parsed(for_peer ? parse_peer_name : parse_worker_name);
  if (const auto tags = body.find("tags")) invitation.tags = read_tags(*tags);
  if (const auto uses = body.find("uses")) invitation.uses = static_cast<int>(uses->integer(1, kMostUses));
  return invitation;
}

// One for several companies is the operator's alone.
bool is_hidden(const Invitation& invitation, const Token& token) {
  return !std::ranges::all_of(invitation.companies, [&](const CompanyId& id) { return token.can_see(id); });
}

Json invitation_view(const Invitation& invitation) {
  return {{"id", invitation.id()},
          {"companies", json_of(invitation.companies)},
          {"name", json_of(invitation.worker_name)},
          {"tags", invitation.tags},
          {"uses", invitation.uses},
          {"used", invitation.used},
          {"expires_at", format_timestamp(invitation.expires_at)},
          {"withdrawn_at", json_of(invitation.withdrawn_at)}};
}

Json new_invitation_view(const Services& services, const Invitation& invitation, const std::string& secret) {
  Json view = invitation_view(invitation);
  view["url"] = services.advertised_url.str();
  std::vector<std::string> urls{services.advertised_url.str()};
  for (const std::string& other : services.store.read(list_coordinator_urls)) {
    if (other != urls.front()) urls.push_back(other);
  }
  view["urls"] = urls;
  view["fingerprint"] = "sha256:" + certs::fingerprint(services.authority.certificate_pem());
  view["secret"] = secret;
  return view;
}

Change change_to(const Invitation& invitation, const char* action) {
  std::string detail = "uses " + std::to_string(invitation.uses);
  if (invitation.worker_name) detail += ", name " + *invitation.worker_name;
  if (!invitation.tags.empty())
    detail += ", tags " + join({invitation.tags.begin(), invitation.tags.end()}, ",");
  return {action, invitation.id().substr(0, 8), invitation.companies, detail};
}

Json protected_tag_view(const std::string& name) { return {{"name", name}}; }

void announce_protected_tags(Transaction& db, const Services& services) {
  services.event_bus.publish(db, events::TagsProtected{list_protected_tags(db)});
}

http::Response invite(Call& call) {
  const Services& services = call.services;
  const std::string secret = certs::generate_secret("trimus_join_");
  const Field body = call.body();
  body.allow_only({"companies", "name", "expires_in_seconds", "tags", "uses"});
  const Invitation invitation =
      read_invitation(call, body, secret, read_companies(call, body), /*for_peer=*/false);
  services.store.write([&](Transaction& db) {
    insert_invitation(db, invitation);
    audit(db, call, change_to(invitation, "invitation.create"));
    if (invitation.tags.empty()) return;
    protect_tags(db, invitation.companies, invitation.tags);
    announce_protected_tags(db, services);
  });
  return http::json_response(new_invitation_view(services, invitation, secret), 201);
}

http::Response invite_peer(Call& call) {
  const Field body = call.body();
  body.allow_only({"name", "expires_in_seconds", "tags"});
  const std::string secret = certs::generate_secret("trimus_peer_");
  const Invitation invitation = read_invitation(call, body, secret, {call.company()}, /*for_peer=*/true);
  call.services.store.write([&](Transaction& db) {
    const auto holder = find_peer(db, call.company(), invitation.worker_name.value_or(""));
    if (holder && !holder->revoked_at && !holder->is_joining())
      throw conflict("name: the company has a peer " + holder->name + "; choose another name, or revoke it");
    insert_invitation(db, invitation);
    audit(db, call, change_to(invitation, "peer.invite"));
  });
  Json view = new_invitation_view(call.services, invitation, secret);
  view["inviter"] = name_among_peers(call.company());
  return http::json_response(view, 201);
}

http::Response get_invitations(Call& call) {
  const Paging paging(call.query());
  const std::optional<CompanyId> company = call.company_filter();
  auto invitations =
      call.services.store.read([](Snapshot& db) { return list_open_invitations(db, wall_now()); });
  std::erase_if(invitations, [&](const Invitation& invitation) {
    return is_hidden(invitation, call.token()) || (company && !invitation.companies.contains(*company));
  });
  return paging.reply_sorted(std::move(invitations), std::mem_fn(&Invitation::id),
                             [](const Invitation& invitation) {
                               Json view = invitation_view(invitation);
                               view["for"] = invitation.for_peer ? "peer" : "worker";
                               return view;
                             });
}

http::Response withdraw_invitation(Call& call) {
  const std::string prefix = parse_id_prefix("id", call.request.parameter("id"));
  return http::json_response(invitation_view(call.services.store.write([&](Transaction& db) {
    std::vector<Invitation> found = find_invitations_by_prefix(db, prefix);
    std::erase_if(found, [&](const Invitation& invitation) { return is_hidden(invitation, call.token()); });
    Invitation invitation = only_match(std::move(found), prefix, "invitation", "trimus worker invitations");
    if (!invitation.withdrawn_at) {
      invitation.withdrawn_at = wall_now();
      mark_withdrawn(db, invitation, *invitation.withdrawn_at);
      audit(db, call, change_to(invitation, "invitation.withdraw"));
    }
    return invitation;
  })));
}

http::Response get_protected_tags(Call& call) {
  const Paging paging(call.query());
  const std::set<std::string> names = call.services.store.read(list_protected_tags)[call.company()];
  return paging.reply_sorted(std::vector(names.begin(), names.end()), std::identity(), protected_tag_view);
}

http::Response remove_protected_tag(Call& call) {
  const std::string name(tag_name(in_path(call, "name", parse_tag)));
  call.services.store.write([&](Transaction& db) {
    if (!unprotect_tag(db, call.company(), name))
      throw not_found("the tag " + name + " is not protected; see `trimus worker protected`");
    audit(db, call, {"tag.unprotect", name, {call.company()}});
    announce_protected_tags(db, call.services);
  });
  return http::json_response(protected_tag_view(name));
}

}  // namespace

std::vector<Route> invitation_routes() {
  return {
      {"POST", "/v1/invitations", Role::admin, invite},
      {"GET", "/v1/invitations", Role::admin, get_invitations, {"company", "cursor", "limit"}},
      {"DELETE", "/v1/invitations/:id", Role::admin, withdraw_invitation},
      {"POST", kCompanyPath + "/peer-invitations", Role::admin, invite_peer},
      {"GET", kCompanyPath + "/protected-tags", Role::viewer, get_protected_tags, {"cursor", "limit"}},
      {"DELETE", kCompanyPath + "/protected-tags/:name", Role::admin, remove_protected_tag},
  };
}

}  // namespace trimus::coordinator
