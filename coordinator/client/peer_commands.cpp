#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/model/task_spec.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

std::string peer_path(const Context& context) { return "peers/" + parse_peer_name(context.text("NAME")); }

void invite_peer(Context& context) {
  Json request = credential_request(context);
  request["tags"] = context.text("--tag");
  const Json invitation = context.post("peer-invitations", request);
  if (context.wants_json()) return print_json(invitation);
  print(align({{"trimus peer add " + shell_word(text_at(invitation, "inviter")) + " --url " +
                shell_word(text_at(invitation, "url")) +
                " --fingerprint sha256:" + certs::parse_fingerprint(text_at(invitation, "fingerprint")) +
                " --invitation " + shell_word(text_at(invitation, "secret"))}}));
  say("an admin of the other instance runs that line, with any name after `add`. It works once, and "
      "expires " +
      relative_time_at(invitation, "expires_at"));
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

Json addition_request(const Context& context) {
  const std::string name = context.text("NAME");
  if (context.has("LINE") && context.text("LINE") != "-")
    throw InvalidInput("after the name, give --url, or - to read an invitation from stdin");
  Json request = context.has("LINE") || name == "-" ? read_invitation_line(read_hidden_input("Invitation: "))
                                                    : Json::object();
  if (name != "-") request["name"] = name;
  for (const auto& [key, value] : context.query_of({"--url", "--fingerprint", "--invitation", "--secret"}))
    request[key] = value;
  if (const auto own_name = context.find("--as")) request["own_name"] = *own_name;
  if (!request.contains("url"))
    throw InvalidInput("give the line that `trimus peer invite` printed there, or an A2A agent's --url");
  if (request.contains("invitation") != request.contains("fingerprint"))
    throw InvalidInput(
        "--invitation and --fingerprint go together; use the whole line of `trimus peer invite`");
  if (request.contains("invitation") && (context.has("--secret") || context.has("--ca-file")))
    throw InvalidInput("an invitation needs neither --secret nor --ca-file; leave them out");
  if (const auto file = context.find("--ca-file")) request["ca"] = read_authority(*file);
  request["tags"] = context.text("--tag");
  return request;
}

void add_peer(Context& context) {
  const Json peer = context.post("peers", addition_request(context));
  if (context.wants_json()) return print_json(peer);
  print(align({{text_at(peer, "name"), "added"}}));
  const std::string skills = text_at(peer, "skills");
  say(skills.empty() ? "it has no skills yet; on a Trimus instance, `trimus agent publish` makes one"
                     : "its skills are " + skills + "; run one with `trimus run --peer " +
                           text_at(peer, "name") + " --agent SKILL --prompt TEXT`");
}

void list_peers(Context& context) {
  const Json peers = context.list("peers");
  context.print_table(
      peers, {"name", "kind", "state", {"SEEN", "last_seen_at"}, "url", "tags", "skills"},
      "no peers. Invite an instance with `trimus peer invite`, or see `trimus peer add --help`");
  if (context.wants_json()) return;
  for (const Json& peer : peers) {
    if (const std::string problem = text_at(peer, "problem"); !problem.empty())
      say(text_at(peer, "name") + ": " + problem);
  }
}

void show_peer(Context& context) {
  const Json peer = context.get(peer_path(context));
  Facts facts;
  for (const char* key : {"name", "id", "kind", "state", "problem", "url", "secret", "tags", "skills"})
    facts.add(key, text_at(peer, key));
  facts.add("added", relative_time_at(peer, "created_at"));
  facts.add("seen", relative_time_at(peer, "last_seen_at"));
  facts.add("revoked", relative_time_at(peer, "revoked_at"));
  context.print_text(peer, align(facts.rows));
}

void tag_peer(Context& context) {
  if (!context.has("TAG") && !context.has("--remove"))
    throw InvalidInput("name a tag to give, or one to --remove");
  const Json peer = context.post(peer_path(context) + "/tags",
                                 {{"add", context.text("TAG")}, {"remove", context.text("--remove")}});
  const std::string tags = text_at(peer, "tags");
  context.print_row(peer, {text_at(peer, "name"), tags.empty() ? "no tags" : tags});
}

void print_ending(const Context& context, const Json& peer) {
  context.print_row(peer, {text_at(peer, "name"), text_at(peer, "state")});
  if (peer.is_object() && !peer.value("told", true))
    say("its access has ended, but it could not be told; its admin should run `trimus peer revoke` too");
}

void revoke_peer(Context& context) { print_ending(context, context.post(peer_path(context) + "/revoke")); }

void remove_peer(Context& context) {
  print_ending(context, context.remove_if_present("peers", parse_peer_name(context.text("NAME"))));
}

}  // namespace

Subcommand peer_command() {
  const Option peer{"NAME", "What this company calls the peer"};
  const Option tags{"--tag TAG...", "Send it the remote tasks that ask for this tag"};
  const Subcommands members{
      command(
          "invite", "Print the line that makes another instance a peer",
          "trimus peer invite --name lab --tag gpu-lab", invite_peer,
          {{"--name NAME", "What to call it here (default: it chooses)"}, tags, kExpires, kCompany, kJson}),
      command("add", "Join the instance that invited you, or add any A2A agent",
              "trimus peer add helper --url https://agent.example --secret HELPER_TOKEN", add_peer,
              {peer,
               kCompany,
               kJson,
               {"[LINE]", "A - reads the line of `trimus peer invite` from stdin"},
               {"--url URL", "Where the inviter or the agent is"},
               {"--fingerprint SHA256", "Of the inviter's CA"},
               {"--invitation SECRET", "From `trimus peer invite`"},
               {"--as NAME", "Our name there, unless the invitation sets it (default: the host's)"},
               {"--secret NAME", "The secret that holds the agent's bearer token"},
               {"--ca-file FILE", "Trust only these CAs for the agent"},
               tags}),
      command("list", "List the peers, with their health and skills", "trimus peer list --json", list_peers,
              {kCompany, kJson}),
      command("show", "Show one peer", "trimus peer show lab", show_peer, {peer, kCompany, kJson}),
      command("tag", "Give tags to a peer, or take them back",
              "trimus peer tag lab region=eu --remove canary", tag_peer,
              {peer, kCompany, kJson, kAddedTags, kRemovedTags}),
      command("revoke", "End a peer's access, and all work to and from it", "trimus peer revoke lab",
              revoke_peer, {peer, kCompany, kJson}),
      command("remove", "Revoke a peer, and take it off the list", "trimus peer remove lab", remove_peer,
              {peer, kCompany, kJson})};
  return group("peer", "Exchange tasks with other instances and A2A agents", "trimus peer list", members);
}

}  // namespace trimus::cli
