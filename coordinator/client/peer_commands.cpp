#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/model/tags.h"
#include "shared/model/task_spec.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

struct PeerInviteFlags : CommonFlags {
  std::optional<std::string> name;
  std::vector<std::string> tags;
  std::optional<std::string> expires;
};

struct OnePeerFlags : CommonFlags {
  std::string name;

  std::string path(Api& api) const { return api.company_path("/peers/" + parse_peer_name(name)); }
};

struct PeerAddFlags : OnePeerFlags {
  std::optional<std::string> source;
  std::optional<std::string> url;
  std::optional<std::string> fingerprint;
  std::optional<std::string> invitation;
  std::optional<std::string> own_name;
  std::optional<std::string> secret;
  std::optional<std::string> ca_file;
  std::vector<std::string> tags;
};

struct PeerTagFlags : OnePeerFlags {
  std::vector<std::string> added;
  std::vector<std::string> removed;
};

void invite_peer(const PeerInviteFlags& flags) {
  Json request{{"tags", join(flags.tags, ",")}};
  if (flags.name) request["name"] = *flags.name;
  if (flags.expires)
    request["expires_in_seconds"] =
        blame("--expires", [&] { return parse_duration(*flags.expires).count(); });
  Api api = Api::open(flags.company);
  const Json invitation = api.http().post(api.company_path("/peer-invitations"), request);
  if (flags.json) return print_json(invitation);
  print(align({{"trimus peer add " + shell_word(text_at(invitation, "inviter")) + " --url " +
                shell_word(text_at(invitation, "url")) +
                " --fingerprint sha256:" + certs::parse_fingerprint(text_at(invitation, "fingerprint")) +
                " --invitation " + shell_word(text_at(invitation, "secret"))}}));
  say("an admin of the other instance runs that line, with any name after `add`. It works once, and "
      "expires " +
      relative_time(parse_timestamp(text_at(invitation, "expires_at")), wall_now()));
}

// The line of `peer invite`, or its JSON. No complaint repeats it, since it holds a secret.
Json read_invitation_line(std::string_view bytes) {
  std::string text = blame("standard input", [&] { return normalise_text(bytes); });
  if (trim(text).starts_with('{')) {
    const Json json = parse_json(text);
    const Field made(json);
    return {{"name", made.at("inviter").text()},
            {"url", made.at("url").text()},
            {"fingerprint", made.at("fingerprint").text()},
            {"invitation", made.at("secret").text()}};
  }
  std::ranges::replace_if(
      text, [](char c) { return std::string_view(" \t\r\n\\'\"").find(c) != std::string::npos; }, ',');
  const std::vector<std::string> words = split_list(text);
  Json request;
  for (const auto& [mark, key] : {std::pair("add", "name"),
                                  {"--url", "url"},
                                  {"--fingerprint", "fingerprint"},
                                  {"--invitation", "invitation"}}) {
    const auto found = std::ranges::find(words, mark);
    if (words.end() - found < 2)
      throw InvalidInput("stdin must hold the whole line that `trimus peer invite` printed");
    request[key] = *(found + 1);
  }
  return request;
}

Json addition_request(const PeerAddFlags& flags) {
  if (flags.source && flags.source != "-")
    throw InvalidInput("after the name, give --url, or - to read an invitation from stdin");
  Json request = flags.source || flags.name == "-" ? read_invitation_line(read_hidden_input("Invitation: "))
                                                   : Json::object();
  if (flags.name != "-") request["name"] = flags.name;
  for (const auto& [key, value] : {std::pair("url", flags.url),
                                   {"fingerprint", flags.fingerprint},
                                   {"invitation", flags.invitation},
                                   {"own_name", flags.own_name},
                                   {"secret", flags.secret}}) {
    if (value) request[key] = *value;
  }
  if (!request.contains("url"))
    throw InvalidInput("give the line that `trimus peer invite` printed there, or an A2A agent's --url");
  if (request.contains("invitation") != request.contains("fingerprint"))
    throw InvalidInput(
        "--invitation and --fingerprint go together; use the whole line of `trimus peer invite`");
  if (request.contains("invitation") && (flags.secret || flags.ca_file))
    throw InvalidInput("an invitation needs neither --secret nor --ca-file; leave them out");
  if (flags.ca_file) request["ca"] = read_authority(*flags.ca_file);
  request["tags"] = join(flags.tags, ",");
  return request;
}

void add_peer(const PeerAddFlags& flags) {
  const Json request = addition_request(flags);
  Api api = Api::open(flags.company);
  const Json peer = api.http().post(api.company_path("/peers"), request);
  if (flags.json) return print_json(peer);
  print(align({{text_at(peer, "name"), "added"}}));
  const std::string skills = text_at(peer, "skills");
  say(skills.empty() ? "it has no skills yet; on a Trimus instance, `trimus agent publish` makes one"
                     : "its skills are " + skills + "; run one with `trimus run --peer " +
                           text_at(peer, "name") + " --agent SKILL --prompt TEXT`");
}

void list_peers(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  const Json peers = api.list(api.company_path("/peers"));
  print_list(peers, flags.json,
             {{"NAME", "name"},
              {"KIND", "kind"},
              {"STATE", "state"},
              {"SEEN", "last_seen_at", Column::Style::time},
              {"URL", "url"},
              {"TAGS", "tags"},
              {"SKILLS", "skills"}},
             "no peers. Invite an instance with `trimus peer invite`, or see `trimus peer add --help`");
  if (flags.json) return;
  for (const Json& peer : peers) {
    if (const std::string problem = text_at(peer, "problem"); !problem.empty())
      say(text_at(peer, "name") + ": " + problem);
  }
}

void show_peer(const OnePeerFlags& flags) {
  Api api = Api::open(flags.company);
  const Json peer = api.http().get(flags.path(api));
  if (flags.json) return print_json(peer);
  std::vector<Row> rows;
  for (const char* key : {"name", "id", "kind", "state", "problem", "url", "secret", "tags", "skills"}) {
    if (const std::string value = text_at(peer, key); !value.empty()) rows.push_back({key, value});
  }
  for (const auto& [label, key] :
       {std::pair("added", "created_at"), {"seen", "last_seen_at"}, {"revoked", "revoked_at"}}) {
    if (const std::string time = text_at(peer, key); !time.empty())
      rows.push_back({label, relative_time(parse_timestamp(time), wall_now())});
  }
  print(align(rows));
}

void tag_peer(const PeerTagFlags& flags) {
  if (flags.added.empty() && flags.removed.empty())
    throw InvalidInput("name a tag to give, or one to --remove");
  Api api = Api::open(flags.company);
  const Json peer = api.http().post(flags.path(api) + "/tags",
                                    {{"add", join(flags.added, ",")}, {"remove", join(flags.removed, ",")}});
  if (flags.json) return print_json(peer);
  const std::string tags = text_at(peer, "tags");
  print(align({{text_at(peer, "name"), tags.empty() ? "no tags" : tags}}));
}

void print_ending(const Json& peer, bool json) {
  if (json) {
    print_json(peer);
  } else if (!peer.is_null()) {
    print(align({{text_at(peer, "name"), text_at(peer, "state")}}));
  }
  if (peer.is_object() && !peer.value("told", true))
    say("its access has ended, but it could not be told; its admin should run `trimus peer revoke` too");
}

void revoke_peer(const OnePeerFlags& flags) {
  Api api = Api::open(flags.company);
  print_ending(api.http().post(flags.path(api) + "/revoke", Json::object()), flags.json);
}

void remove_peer(const OnePeerFlags& flags) {
  Api api = Api::open(flags.company);
  print_ending(api.remove_if_present(api.company_path("/peers"), flags.path(api)), flags.json);
}

template <class Flags>
Flags& takes_peer(const Subcommand& command, void (*action)(const Flags&)) {
  Flags& flags = command.runs(action);
  command.required("NAME", "", flags.name, "What this company calls the peer");
  flags.add_common(command);
  return flags;
}

void add_adding_command(const Subcommand& group) {
  const Subcommand command =
      group.add("add", "Join the instance that invited you, or add any A2A agent",
                "trimus peer add helper --url https://agent.example --secret HELPER_TOKEN");
  PeerAddFlags& flags = takes_peer(command, add_peer);
  command.option("LINE", "", flags.source, "A - reads the line of `trimus peer invite` from stdin");
  command.option("--url", "URL", flags.url, "Where the inviter or the agent is");
  command.option("--fingerprint", "SHA256", flags.fingerprint, "Of the inviter's CA");
  command.option("--invitation", "SECRET", flags.invitation, "From `trimus peer invite`");
  command.option("--as", "NAME", flags.own_name,
                 "Our name there, unless the invitation sets it (default: the host's)");
  command.option("--secret", "NAME", flags.secret, "The secret that holds the agent's bearer token");
  command.option("--ca-file", "FILE", flags.ca_file, "Trust only these CAs for the agent");
  command.repeated("--tag", "TAG", flags.tags, "Send it the remote tasks that ask for this tag");
}

}  // namespace

void add_peer_commands(const Subcommand& root) {
  const Subcommand group =
      root.add_group("peer", "Exchange tasks with other instances and A2A agents", "trimus peer list");
  Subcommand command = group.add("invite", "Print the line that makes another instance a peer",
                                 "trimus peer invite --name lab --tag gpu-lab");
  PeerInviteFlags& flags = command.runs(invite_peer);
  command.option("--name", "NAME", flags.name, "What to call it here (default: it chooses)");
  command.repeated("--tag", "TAG", flags.tags, "Send it the remote tasks that ask for this tag");
  command.option("--expires", "DURATION", flags.expires, "How long it lasts (default: 1h; at most 7d)");
  flags.add_common(command);

  add_adding_command(group);
  command = group.add("list", "List the peers, with their health and skills", "trimus peer list --json");
  command.runs(list_peers).add_common(command);
  takes_peer(group.add("show", "Show one peer", "trimus peer show lab"), show_peer);

  command = group.add("tag", "Give tags to a peer, or take them back",
                      "trimus peer tag lab region=eu --remove canary");
  PeerTagFlags& tag_flags = takes_peer(command, tag_peer);
  command.repeated("TAG", "", tag_flags.added, "NAME, or KEY=VALUE in place of the key's earlier values");
  command.repeated("--remove", "TAG", tag_flags.removed, "Take back this tag, or every value of this key");

  takes_peer(
      group.add("revoke", "End a peer's access, and all work to and from it", "trimus peer revoke lab"),
      revoke_peer);
  takes_peer(group.add("remove", "Revoke a peer, and take it off the list", "trimus peer remove lab"),
             remove_peer);
}

}  // namespace trimus::cli
