#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"

namespace trimus::cli {
namespace {

std::string authority_for(const Arguments& arguments, const Profile& profile) {
  arguments.refuse_both("--ca-file", "--fingerprint");
  if (const auto expected = arguments.parsed("--fingerprint", certs::parse_fingerprint))
    return certs::fetch_authority(profile.urls, *expected, {}).pem;
  if (const auto file = arguments.find("--ca-file")) return read_authority(*file);
  if (!profile.ca_file.empty()) return read_authority(profile.ca_file);
  throw InvalidInput(
      "say how to recognise the coordinator: --ca-file with its ca.pem, or the --fingerprint that "
      "`trimus token create` printed");
}

// A mistake in a spare URL would otherwise show only when it is needed.
void warn_of_silent_coordinators(Profile profile, const std::string& authority) {
  for (const http::Url& url : std::exchange(profile.urls.all, {})) {
    profile.urls.all = {url};
    try {
      Api(profile, authority).http().get("/healthz");
    } catch (const std::exception& error) {
      say(std::string(error.what()) + "; it stays in the profile");
    }
  }
}

void login(Context& context) {
  const Environment environment = current_environment();
  const std::optional<fs::path> destination = own_profile_path(environment);
  if (!destination) throw InvalidInput("there is nowhere to save the profile. Set HOME or XDG_CONFIG_HOME");

  const std::string target = context.text("COORDINATOR");
  const bool from_file = target.ends_with(".toml") || fs::is_regular_file(target);
  Profile profile = from_file ? read_profile(target) : Profile{.urls = http::Urls::parse(target)};
  const std::string authority = authority_for(context, profile);
  if (const auto token = context.find("--token"); token || !from_file)
    profile.token = parse_token(token ? *token : normalise_text(read_hidden_input("Token: ")));
  if (context.has("--company")) profile.company = context.parsed("--company", CompanyId::parse);

  Api api(profile, authority);
  const Json identity = api.http().get("/v1/whoami");
  // Fails unless the token can see the company.
  api.list(api.company_path("/tasks"), {}, 1);

  if (profile.urls.all.size() > 1) warn_of_silent_coordinators(profile, authority);
  const std::string bundle =
      certs::merge_bundles(text_at(api.http().get("/v1/authorities"), "authorities"), authority);
  profile = api.profile();
  // Named by content, so that the old profile stays whole until the new one replaces it.
  profile.ca_file = destination->parent_path() / ("ca-" + sha256_hex(bundle).substr(0, 16) + ".pem");
  make_private_directory(destination->parent_path());
  replace_file(profile.ca_file, bundle);
  replace_file(*destination, profile.to_toml());
  for (const char* name :
       {"TRIMUS_CONFIG", "TRIMUS_URL", "TRIMUS_CA_FILE", "TRIMUS_TOKEN", "TRIMUS_COMPANY"}) {
    if (variable(environment, name)) say(std::string(name) + " is set, and overrides the saved profile");
  }
  const std::string role = text_at(identity, "token.role");
  context.print_row({{"url", profile.urls.str()},
                     {"company", api.company().str()},
                     {"role", role},
                     {"profile", destination->string()}},
                    {"signed in to " + profile.urls.str() + " as " + role + ", company " +
                     api.company().str() + "; saved in " + destination->string()});
}

}  // namespace

Subcommand login_command() {
  return command("login", "Check a token and save it as your profile",
                 "trimus login https://trimus.example:7443 --ca-file ca.pem < token.txt", login,
                 {{"COORDINATOR", "Its URL, several with commas between, or a client.toml to copy"},
                  {"--ca-file FILE", "The coordinator's ca.pem"},
                  {"--fingerprint sha256:HEX", "That certificate's fingerprint"},
                  {"--token TOKEN", "Other users can see a flag. Leave it out to use stdin"},
                  {"--company NAME", "The company to act for (default: the token's)"},
                  kJson});
}

}  // namespace trimus::cli
