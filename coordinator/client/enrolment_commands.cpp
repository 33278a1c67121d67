#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/model/tags.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

struct InviteFlags : CommonFlags {
  std::vector<std::string> companies;
  std::vector<std::string> tags;
  std::optional<std::string> name;
  std::optional<std::string> uses;
  std::optional<std::string> expires;
};

struct TargetFlags : CommonFlags {
  std::string target;
};

Json invitation_request(const InviteFlags& flags) {
  Json request{{"tags", Json::array()}};
  for (const std::string& tag : flags.tags) {
    for (const std::string& piece : split(tag, ','))
      request["tags"].push_back(blame("--tag", [&] { return parse_tag(piece); }));
  }
  if (flags.name) request["name"] = *flags.name;
  if (flags.uses) request["uses"] = blame("--uses", [&] { return parse_integer(*flags.uses, 1, 10'000); });
  if (flags.expires)
    request["expires_in_seconds"] =
        blame("--expires", [&] { return parse_duration(*flags.expires).count(); });
  return request;
}

void invite_worker(const InviteFlags& flags) {
  Json request = invitation_request(flags);
  Api api = Api::open({});
  request["companies"] =
      flags.companies.empty() ? std::vector{api.company().str()} : split_list(join(flags.companies, ","));
  const Json invitation = api.http().post("/v1/invitations", request);
  if (flags.json) return print_json(invitation);
  print(align({{"trimus-worker join " + shell_word(join(Field(invitation).at("urls").words(), ",")) +
                " --fingerprint sha256:" + certs::parse_fingerprint(text_at(invitation, "fingerprint")) +
                " --secret " + shell_word(text_at(invitation, "secret"))}}));
  const std::string uses = text_at(invitation, "uses");
  say("run that line on the new host, then `trimus-worker run`. It works " +
      (uses == "1" ? "once" : "on " + uses + " hosts") + ", and expires " +
      relative_time(parse_timestamp(text_at(invitation, "expires_at")), wall_now()));
  if (!flags.tags.empty())
    say("from now on, a tag named like " + text_at(invitation, "tags") +
        " counts only on a worker that was granted it; `trimus worker unprotect` undoes that");
}

void list_invitations(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  const auto filter = flags.company ? http::Query{{"company", api.company().str()}} : http::Query{};
  print_list(api.list("/v1/invitations", filter), flags.json,
             {{"ID", "id", Column::Style::short_ids},
              {"FOR", "for"},
              {"COMPANIES", "companies"},
              {"USED", "used"},
              {"USES", "uses"},
              {"EXPIRES", "expires_at", Column::Style::time},
              {"NAME", "name"},
              {"TAGS", "tags"}},
             "no open invitations. Make one with: trimus worker invite");
}

void withdraw_invitation(const TargetFlags& flags) {
  // The complaint must not repeat what may be a secret, pasted by mistake.
  if (trim(flags.target).size() > 32)
    throw InvalidInput("give the invitation's id, which `trimus worker invitations` shows");
  const Json invitation = Api::open({}).http().remove("/v1/invitations/" + parse_short_id(flags.target));
  if (flags.json) return print_json(invitation);
  print(align({{text_at(invitation, "id"), "withdrawn"}}));
}

void revoke_worker(const TargetFlags& flags) {
  const std::string_view name = trim(flags.target);
  if (name.empty()) throw InvalidInput("give a worker's name or id, which `trimus worker list` shows");
  const Json worker =
      Api::open({}).http().post("/v1/workers/" + http::percent_encode(name) + "/revoke", Json::object());
  if (flags.json) return print_json(worker);
  print(align({{text_at(worker, "name"), "revoked"}}));
}

void list_protected_tags(const CommonFlags& flags) {
  Api api = Api::open(flags.company);
  print_list(api.list(api.company_path("/protected-tags")), flags.json, {{"NAME", "name"}},
             "no tag is protected. An invitation protects those that it grants");
}

void unprotect_tag(const TargetFlags& flags) {
  const std::string name(tag_name(parse_tag(flags.target)));
  Api api = Api::open(flags.company);
  const std::string tags = api.company_path("/protected-tags");
  const Json removed = api.remove_if_present(tags, tags + "/" + http::percent_encode(name));
  if (flags.json) return print_json(removed);
  if (!removed.is_null()) print(align({{name, "unprotected"}}));
}

void add_protection_commands(const Subcommand& group) {
  Subcommand command = group.add("protected", "List the tags that count only where they were granted",
                                 "trimus worker protected --company research");
  CommonFlags& list_flags = command.runs(list_protected_tags);
  list_flags.add_company(command);
  list_flags.add_json(command);

  command = group.add("unprotect", "Let any host give itself a tag again", "trimus worker unprotect gpu");
  TargetFlags& flags = command.runs(unprotect_tag);
  command.required("TAG", "", flags.target, "The tag's name");
  flags.add_company(command);
  flags.add_json(command);
}

void add_targeted(const Subcommand& command, void (*action)(const TargetFlags&), const char* name,
                  const char* help) {
  TargetFlags& flags = command.runs(action);
  command.required(name, "", flags.target, help);
  flags.add_json(command);
}

}  // namespace

void add_enrolment_commands(const Subcommand& group) {
  Subcommand command = group.add("invite", "Print the line that enrols a new host",
                                 "trimus worker invite --company research --tag trusted --uses 30");
  InviteFlags& flags = command.runs(invite_worker);
  command.repeated("--company", "NAME", flags.companies, "A company that it serves (default: the profile's)");
  command.repeated("--tag", "TAG", flags.tags, "Grant this tag. No worker can then give it to itself");
  command.option("--name", "NAME", flags.name, "The worker's name (default: the host chooses)");
  command.option("--uses", "N", flags.uses, "How many hosts may join with it (default: 1)");
  command.option("--expires", "DURATION", flags.expires, "How long it lasts (default: 1h; at most 7d)");
  flags.add_json(command);

  command = group.add("invitations", "List the invitations that are still open",
                      "trimus worker invitations --json");
  CommonFlags& list_flags = command.runs(list_invitations);
  command.option("--company", "NAME", list_flags.company, "Only this company's");
  list_flags.add_json(command);

  add_targeted(
      group.add("withdraw", "Let no more hosts join with an invitation", "trimus worker withdraw 81c2"),
      withdraw_invitation, "ID", "The invitation's id, or its start");
  add_targeted(
      group.add("revoke", "Shut a worker out at once, and give up its runs", "trimus worker revoke gpu-1"),
      revoke_worker, "WORKER", "Its name, its id, or the start of its id");
  add_protection_commands(group);
}

}  // namespace trimus::cli
