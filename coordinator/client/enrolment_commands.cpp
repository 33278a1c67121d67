#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/model/tags.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

void invite_worker(Context& context) {
  Json request = credential_request(context);
  request["tags"] = context.parsed_words("--tag", parse_tag);
  if (const auto uses = context.parsed("--uses", parse_integer, 1, 10'000)) request["uses"] = *uses;
  Api api(load_profile(current_environment()));  // Here --company is a list, and not the company to act for.
  const std::optional<std::string> companies = context.find("--company");
  request["companies"] = companies ? split_list(*companies) : std::vector{api.company().str()};
  const Json invitation = api.http().post("/v1/invitations", request);
  if (context.wants_json()) return print_json(invitation);
  print(align({{"trimus-worker join " + shell_word(join(Field(invitation).at("urls").words(), ",")) +
                " --fingerprint sha256:" + certs::parse_fingerprint(text_at(invitation, "fingerprint")) +
                " --secret " + shell_word(text_at(invitation, "secret"))}}));
  const std::string uses = text_at(invitation, "uses");
  say("run that line on the new host, then `trimus-worker run`. It works " +
      (uses == "1" ? "once" : "on " + uses + " hosts") + ", and expires " +
      relative_time_at(invitation, "expires_at"));
  if (context.has("--tag"))
    say("from now on, a tag named like " + text_at(invitation, "tags") +
        " counts only on a worker that was granted it; `trimus worker unprotect` undoes that");
}

void list_invitations(Context& context) {
  context.print_table(context.list("/v1/invitations"),
                      {"id", "for", "companies", "used", "uses", "expires_at", "name", "tags"},
                      "no open invitations. Make one with: trimus worker invite");
}

void withdraw_invitation(Context& context) {
  const std::string id =
      credential_id(context, "give the invitation's id, which `trimus worker invitations` shows");
  const Json invitation = context.api().http().remove("/v1/invitations/" + id);
  context.print_row(invitation, {text_at(invitation, "id"), "withdrawn"});
}

}  // namespace

Subcommands enrolment_commands() {
  return {command("invite", "Print the line that enrols a new host",
                  "trimus worker invite --company research --tag trusted --uses 30", invite_worker,
                  {{"--company NAME...", "A company that it serves (default: the profile's)"},
                   {"--tag TAG...", "Grant this tag. No worker can then give it to itself"},
                   {"--name NAME", "The worker's name (default: the host chooses)"},
                   {"--uses N", "How many hosts may join with it (default: 1)"},
                   kExpires,
                   kJson}),
          command("invitations", "List the invitations that are still open",
                  "trimus worker invitations --json", list_invitations, {kOnlyCompany, kJson}),
          command("withdraw", "Let no more hosts join with an invitation", "trimus worker withdraw 81c2",
                  withdraw_invitation, {{"ID", "The invitation's id, or its start"}, kJson})};
}

}  // namespace trimus::cli
