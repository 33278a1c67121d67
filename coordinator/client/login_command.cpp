#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

struct LoginFlags : CommonFlags {
  std::string target;
  std::optional<std::string> ca_file;
  std::optional<std::string> fingerprint;
  std::optional<std::string> token;
};

std::string authority_for(const LoginFlags& flags, const Profile& profile) {
  if (flags.ca_file && flags.fingerprint) throw InvalidInput("give --ca-file or --fingerprint, not both");
  if (flags.fingerprint) {
    const auto expected =
        blame("--fingerprint", [&] { return certs::parse_fingerprint(*flags.fingerprint); });
    return certs::fetch_authority(profile.urls, expected, {}).pem;
  }
  if (flags.ca_file) return read_authority(*flags.ca_file);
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

void login(const LoginFlags& flags) {
  const Environment environment = current_environment();
  const std::optional<fs::path> destination = own_profile_path(environment);
  if (!destination) throw InvalidInput("there is nowhere to save the profile. Set HOME or XDG_CONFIG_HOME");

  const bool from_file = flags.target.ends_with(".toml") || fs::is_regular_file(flags.target);
  Profile profile = from_file ? read_profile(flags.target) : Profile{.urls = http::Urls::parse(flags.target)};
  const std::string authority = authority_for(flags, profile);
  if (flags.token || !from_file)
    profile.token = parse_token(flags.token ? *flags.token : normalise_text(read_hidden_input("Token: ")));
  if (flags.company) profile.company = blame("--company", [&] { return CompanyId::parse(*flags.company); });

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
  if (flags.json) {
    return print_json({{"url", profile.urls.str()},
                       {"company", api.company().str()},
                       {"role", text_at(identity, "token.role")},
                       {"profile", destination->string()}});
  }
  print(align({{"signed in to " + profile.urls.str() + " as " + text_at(identity, "token.role") +
                ", company " + api.company().str() + "; saved in " + destination->string()}}));
}

}  // namespace

void add_login_command(const Subcommand& root) {
  const Subcommand command =
      root.add("login", "Check a token and save it as your profile",
               "trimus login https://trimus.example:7443 --ca-file ca.pem < token.txt");
  LoginFlags& flags = command.runs(login);
  command.required("COORDINATOR", "", flags.target,
                   "Its URL, several with commas between, or a client.toml to copy");
  command.option("--ca-file", "FILE", flags.ca_file, "The coordinator's ca.pem");
  command.option("--fingerprint", "sha256:HEX", flags.fingerprint, "That certificate's fingerprint");
  command.option("--token", "TOKEN", flags.token, "Other users can see a flag. Leave it out to use stdin");
  command.option("--company", "NAME", flags.company, "The company to act for (default: the token's)");
  flags.add_json(command);
}

}  // namespace trimus::cli
