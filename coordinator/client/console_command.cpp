#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "coordinator/http/outbound/relay.h"
#include "coordinator/model/machine.h"
#include "shared/http/loopback.h"
#include "shared/http/url.h"
#include "shared/os/signals.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

void show_link(const Context& context, const Json& link) {
  if (context.wants_json()) return print_json(link);
  print(printable(text_at(link, "url")) + "\n");
  say("open this link in a browser. It works once, until " + text_at(link, "expires_at"));
}

void advise_tunnel(const std::string& url) {
  if (!variable(current_environment(), "SSH_CONNECTION")) return;
  const Endpoint address = http::Url::parse(url).endpoint;
  say(fmt::format("for a browser on your own machine, first run there: ssh -N -L {}:{} {}", address.port,
                  address.str(), host_name()));
}

void lead_to(Json& link, const std::string& origin) {
  link["url"] = origin + "/sign-in#" + http::percent_encode(text_at(link, "code"));
}

void relay_until_stopped(Context& context, const Endpoint& listen, Json link) {
  Api& api = context.api();
  const SignalQueue signals{SIGINT, SIGTERM};
  std::vector<http::Url> others = api.profile().urls.all;
  std::erase_if(others, [&](const http::Url& url) { return url.str() == api.http().url().str(); });
  const http::Relay relay(listen, api.http().url(), api.authority_pem(), others);
  lead_to(link, relay.origin());
  link["via"] = "relay";
  show_link(context, link);
  advise_tunnel(relay.origin());
  say("relaying to " + api.http().url().str() + ", whose CA browsers do not know. Ctrl-C stops it");
  signals.next();
}

void console(Context& context) {
  context.refuse_both("--relay", "--no-relay");
  const Endpoint listen = blame("--relay", [&] {
    return http::require_loopback(Endpoint::parse(context.find("--relay").value_or("127.0.0.1:0")));
  });
  Api& api = context.api();
  Json link = request_console_link(api);
  const std::string via = text_at(link, "via");
  if (context.has("--relay") || (via == "private" && !context.has("--no-relay")))
    return relay_until_stopped(context, listen, std::move(link));
  // The profile's address is known to work from here, and the advertised one is not.
  if (via == "private") lead_to(link, api.http().url().str());
  show_link(context, link);
  if (via == "loopback") advise_tunnel(text_at(link, "url"));
}

}  // namespace

Json request_console_link(Api& api) {
  return api.http().post("/v1/console/links", {{"machine", machine_fingerprint().value_or("unknown")}});
}

Subcommand console_command() {
  return command(
      "console", "Print a one-time link that signs a browser in to the console",
      "trimus console --relay 127.0.0.1:8080", console,
      {{"--relay ADDR", "Relay from this loopback address (default: a free port, if a relay is needed)"},
       {"--no-relay", "Never stay to relay: the browser trusts the coordinator's CA"},
       kJson});
}

}  // namespace trimus::cli
